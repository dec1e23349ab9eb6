"""The commands that ask a model about inputs."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cnnkit_cli import answers, output
from cnnkit_cli.options import (
    Csv,
    Encoding,
    Json,
    Target,
    TenCrop,
    Timeout,
)
from cnnkit_cli.process import library


def predict(
    target: Target,
    inputs: Annotated[
        list[str],
        Argument(metavar="INPUT...", help="Files or folders; or sentences."),
    ],
    ten_crop: TenCrop = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Add them to the JSON.")] = False,
    timeout: Timeout = 60.0,
    encoding: Encoding = "utf-8",
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Answer for pictures, sounds or sentences. Masks and features are printed as JSON.

    An input that cannot be answered is named on standard error, and the exit status is then 1.
    """
    with library():
        from cnnkit.workflows.predict import predictions, written

        given, bar = [*map(answers.as_input, inputs)], not sys.stdout.isatty()
        found = written(predictions(target, given, ten_crop, timeout, encoding, bar), csv)
        if not answers.show(found, as_json, probabilities):
            raise typer.Exit(1)


def similar(
    query: Annotated[Path, Argument(help="A picture.")],
    among: Annotated[Path, Option(metavar="FOLDER", help="The pictures to search.")],
    top: Annotated[int, Option(metavar="K", help="How many to give.")] = 10,
    model: Annotated[
        str | None,
        Option(metavar="TARGET", help="As for `predict` [default: ImageNet's ConvNeXt-T]."),
    ] = None,
    timeout: Timeout = 60.0,
    as_json: Json = False,
) -> None:
    """Find the pictures that are most like QUERY. A second query of a folder is quick."""
    with library():
        import cnnkit

        matches = cnnkit.similar(query, among, top, model, timeout)
    if as_json:
        return output.as_json([*map(asdict, matches)])
    return output.table(("Input", "Score"), [(m.input, f"{m.score:.4f}") for m in matches])


def track(
    target: Target,
    frames: Annotated[list[Path], Argument(metavar="FRAMES...", help="Pictures, or their folder.")],
    box: Annotated[
        tuple[float, float, float, float],
        Option(metavar="X Y WIDTH HEIGHT", help="In the first frame."),
    ],
    timeout: Timeout = 60.0,
    as_json: Json = False,
) -> None:
    """Follow an object through frames, with a tracknet."""
    with library():
        import cnnkit

        boxes = cnnkit.track(target, frames, box, timeout).astype(float).round(1).tolist()
    if as_json:
        return output.as_json(boxes)
    return output.table(("X", "Y", "Width", "Height"), boxes)
