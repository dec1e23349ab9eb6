"""The commands. Each imports cnnkit itself, so that `--help` does not wait for TensorFlow."""

import json
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cnnkit_cli import answers, output
from cnnkit_cli.options import (
    Encoding,
    InputColumn,
    Json,
    LabelColumn,
    ModelFolder,
    Source,
    Target,
    TaskName,
    TenCrop,
    Timeout,
    Trained,
)
from cnnkit_cli.process import library

app = typer.Typer(
    help="Train, export and serve the classic convolutional networks.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def demo(
    out: Annotated[Path | None, Option(help="Keep the run and the export here.")] = None,
    as_json: Json = False,
) -> None:
    """Train, evaluate, export, serve and query LeNet-5."""
    with library():
        from cnnkit.workflows import results
        from cnnkit.workflows.demo import demo

        result = demo(out)
    if as_json:
        return output.as_json(result)
    answer = result["prediction"]
    output.figures([*results.in_words(result)][-1:])
    output.line(f"Sent a picture of a {result['true_label']} over HTTP to {result['url']}")
    return output.line(f"Prediction: {answer['label']} (score {answer['score']:.4f})")


@app.command()
def models(as_json: Json = False) -> None:
    """List the networks."""
    with library():
        import cnnkit

        rows = [
            {
                "name": family.name,
                "year": family.year,
                "input_shape": family.input.shape,
                "parameters": family.parameters,
                "recipes": list(family.recipes),
                "weights": list(family.pretrained),
                "source": family.source,
                "assumptions": family.assumptions,
            }
            for family in map(cnnkit.models.info, cnnkit.models.names())
        ]
        if as_json:
            return output.as_json(rows)
        return output.table(
            ("Model", "Year", "Input", "Parameters", "Recipes", "Weights"),
            (
                (
                    family.name,
                    family.year,
                    "x".join(str(side or "any") for side in family.input.shape),
                    f"{family.parameters:,}",
                    ", ".join(family.recipes),
                    ", ".join(family.pretrained),
                )
                for family in map(cnnkit.models.info, cnnkit.models.names())
            ),
        )


@app.command()
def inspect(
    data: Source,
    input: InputColumn = None,
    label: LabelColumn = None,
    task: TaskName = None,
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """Show how DATA is read, what it holds, and what may be wrong with it."""
    with library():
        from cnnkit.data.layouts.found import Hints
        from cnnkit.data.loading import inventory

        found = inventory(data, encoding, Hints(input, label, task))
        if as_json:
            return output.as_json(found.summary())
        for line in (*found.decisions(), f"This data has {found.task.description}."):
            output.line(line)
        output.counts(found.counts(), [len(split) for split in found.splits.values()])
        for line in found.findings():
            output.line(line)
    return None


@app.command()
def train(
    model: Annotated[str, Argument(help="A name from `cnnkit models`.")],
    data: Source,
    input: InputColumn = None,
    label: LabelColumn = None,
    task: TaskName = None,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="WHAT=HOW",
            help="Such as activation=relu, pooling=max, normalisation=none or LAYER=none.",
        ),
    ] = None,
    recipe: Annotated[
        str, Option(help="One from `cnnkit models`; with weights, head or finetune.")
    ] = "fast",
    epochs: Annotated[int | None, Option(help="For the recipe's last stage.")] = None,
    batch_size: Annotated[int | None, Option(help="Over all devices together.")] = None,
    seed: int = 0,
    weights: Annotated[str | None, Option(help="imagenet, mnist, or an earlier run.")] = None,
    out: Annotated[Path | None, Option(help="The run folder [default: runs/MODEL-DATA].")] = None,
    validation_fraction: Annotated[
        float | None, Option(help="The share held out if DATA has no validation split.")
    ] = None,
    encoding: Encoding = "utf-8",
    vectors: Annotated[
        Path | None, Option(help="For textcnn: a word2vec, GloVe or fastText file.")
    ] = None,
    flip: Annotated[
        bool | None, Option(help="Mirror half of the pictures, or none. By default they decide.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in it.")] = False,
    as_json: Json = False,
) -> None:
    """Train MODEL on DATA. The same command continues an interrupted run."""
    words = filter(None, (model, Path(data).resolve().stem, label, *(vary or ())))
    run = out or Path("runs", re.sub(r"[^\w.-]+", "-", "-".join(words))[:200])
    again = "the same command" + (", without --overwrite" if overwrite else "")
    with library(f"Stopped. To go on from the last finished epoch in {run}, run {again}."):
        import cnnkit
        from cnnkit.training import distribution
        from cnnkit.workflows import results

        changes = dict(change.partition("=")[::2] for change in vary or ())
        if not all(changes.values()) or len(changes) < len(vary or ()):
            raise cnnkit.CnnkitError("Give each `--vary` once, and as in `--vary activation=relu`.")
        cnnkit.train(
            model,
            data,
            recipe,
            epochs,
            batch_size,
            seed,
            weights,
            run,
            overwrite,
            validation_fraction=validation_fraction,
            encoding=encoding,
            vectors=vectors,
            flip=flip,
            input=input,
            label=label,
            task=task,
            vary=changes,
        )
        if not distribution.is_chief(distribution.strategy()):
            return None
        metrics = json.loads((run.expanduser() / "metrics.json").read_bytes())
    if as_json:
        return output.as_json({**metrics, "run": str(run)})
    output.figures(results.in_words(metrics))
    return output.line(f"The model and its report.html are in {run}")


@app.command()
def evaluate(
    run: Trained,
    data: Source,
    split: Annotated[str | None, Option(help="test, validation, train or all.")] = None,
    input: InputColumn = None,
    label: LabelColumn = None,
    task: TaskName = None,
    ten_crop: TenCrop = False,
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """Measure a model on the examples in DATA that it was not trained on."""
    with library():
        import cnnkit
        from cnnkit.tasks import figures

        summary = cnnkit.evaluate(
            run, data, ten_crop, encoding, split, input, label, task
        ).summary()
    if as_json:
        return output.as_json(summary)
    if rows := summary.get("per_class"):
        headings = map(figures.heading, next(iter(rows.values())))
        cells = [(name, *map(figures.formatted, row, row.values())) for name, row in rows.items()]
        output.table(("Class", *headings), cells)
    return output.figures(figures.in_words(summary))


@app.command()
def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders.")],
    plot: Annotated[
        Path | None, Option(help="Draw their curves into this PNG or SVG file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Set runs side by side: what differs, and their results."""
    with library():
        from cnnkit.workflows import results
        from cnnkit.workflows.compare import compare, save_curves

        rows = compare(runs)
        if plot:
            save_curves(runs, plot)
    if as_json:
        return output.as_json(rows)
    cells = [{"Run": row["run"], **row["differ"], **results.in_brief(row)} for row in rows]
    headings = [*dict.fromkeys(heading for row in cells for heading in row)]
    return output.table(headings, [[output.cell(row.get(h)) for h in headings] for row in cells])


def _print_version(version: Path, verb: str, as_json: bool) -> None:
    if as_json:
        output.as_json({"path": str(version), "version": int(version.name)})
    else:
        output.line(f"{verb} {version}")


@app.command()
def export(
    run: Trained, folder: ModelFolder, ten_crop: TenCrop = False, as_json: Json = False
) -> None:
    """Add a model to DIR as its next version, for TF Serving."""
    with library():
        import cnnkit

        _print_version(cnnkit.export(run, folder, ten_crop), "Exported", as_json)


@app.command()
def rollback(
    folder: ModelFolder,
    to: Annotated[int | None, Option(help="The version to go back to.")] = None,
    as_json: Json = False,
) -> None:
    """Withdraw a served model's newest version."""
    with library():
        import cnnkit

        _print_version(cnnkit.serving.rollback(folder, to), "The newest is now", as_json)


@app.command()
def serve(
    repository: Annotated[Path, Argument(help="Exported models.")] = Path("saved_models"),
    port: Annotated[int, Option(help="The REST port; 0 takes a free one.")] = 8501,
    engine: Annotated[str, Option(help="auto, docker, native or embedded.")] = "auto",
    batching: Annotated[bool, Option("--batching", help="Let TF Serving merge requests.")] = False,
    as_json: Json = False,
) -> None:
    """Serve exported models over HTTP until stopped."""
    with library():
        import cnnkit

        with cnnkit.serving.serve(repository, port, engine, batching) as server:
            if as_json:
                output.as_json({"engine": server.engine, "urls": server.urls})
            else:
                for url in server.urls.values():
                    output.line(f"Serving {url} ({server.engine})")
            with suppress(KeyboardInterrupt):  # This is how serving ends; it is no failure.
                server.wait()


@app.command()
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
    as_json: Json = False,
) -> None:
    """Answer for pictures, sounds or sentences. Masks and features are printed as JSON.

    An input that cannot be answered is named on standard error, and the exit status is then 1.
    """
    with library():
        from cnnkit.workflows.predict import predictions

        given, bar = [*map(answers.as_input, inputs)], not sys.stdout.isatty()
        found = predictions(target, given, ten_crop, timeout, encoding, bar)
        if not answers.show(found, as_json, probabilities):
            raise typer.Exit(1)


@app.command()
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


def run() -> None:
    app(prog_name="cnnkit")
