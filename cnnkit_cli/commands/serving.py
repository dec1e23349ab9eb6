"""The commands that export and serve models."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cnnkit_cli import output
from cnnkit_cli.options import (
    Encoding,
    Json,
    ModelFolder,
    TenCrop,
)
from cnnkit_cli.process import library, without_native_logs


def _print_version(version: Path, verb: str, as_json: bool) -> None:
    if as_json:
        output.as_json({"path": str(version), "version": int(version.name)})
    else:
        output.line(f"{verb} {version}")


def export(
    run: Annotated[str, Argument(metavar="RUN", help="A run folder or a .keras file.")],
    target: Annotated[
        Path,
        Argument(metavar="DIR|FILE", help="Such as saved_models/NAME, NAME.onnx or NAME.tflite."),
    ],
    ten_crop: TenCrop = False,
    int8: Annotated[
        bool, Option("--int8", help="Give a FILE 8-bit layers, unless that loses over a point.")
    ] = False,
    data: Annotated[
        str | None,
        Option("--data", metavar="DATA", help="For --int8, if the run's own data has moved."),
    ] = None,
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """Add a model to DIR as its next version, for TF Serving; or write it as one portable FILE."""
    os.environ["KERAS_BACKEND"] = "tensorflow"  # Whichever backend trained it.
    with library(), without_native_logs():
        from cnnkit.workflows.export import exported

        result = exported(run, target, ten_crop, int8, data, encoding)
    if result.path.is_dir():
        return _print_version(result.path, "Exported", as_json)
    size = result.path.stat().st_size
    if as_json:
        return output.as_json({"path": str(result.path), "bytes": size, **result.figures})
    output.figures(result.in_words())
    return output.line(f"Exported {result.path} ({size / 1e6:.1f} MB)")


def rollback(
    folder: ModelFolder,
    to: Annotated[int | None, Option(help="The version to go back to.")] = None,
    as_json: Json = False,
) -> None:
    """Withdraw a served model's newest version."""
    with library():
        import cnnkit

        _print_version(cnnkit.serving.rollback(folder, to), "The newest is now", as_json)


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
