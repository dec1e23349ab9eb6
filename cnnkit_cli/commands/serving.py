"""The commands that export and serve models."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cnnkit_cli import output
from cnnkit_cli.options import (
    Json,
    ModelFolder,
    TenCrop,
    Trained,
)
from cnnkit_cli.process import library


def _print_version(version: Path, verb: str, as_json: bool) -> None:
    if as_json:
        output.as_json({"path": str(version), "version": int(version.name)})
    else:
        output.line(f"{verb} {version}")


def export(
    run: Trained, folder: ModelFolder, ten_crop: TenCrop = False, as_json: Json = False
) -> None:
    """Add a model to DIR as its next version, for TF Serving."""
    with library():
        import cnnkit

        _print_version(cnnkit.export(run, folder, ten_crop), "Exported", as_json)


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
