"""The commands that export and serve models."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from cnnkit_cli import output
from cnnkit_cli.options import (
    Encoding,
    Json,
    ModelFolder,
    TenCrop,
    Timeout,
)
from cnnkit_cli.process import library, without_native_logs

Repository = Annotated[Path, Argument(help="Exported models.")]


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


def check(repository: Repository = Path("saved_models"), as_json: Json = False) -> None:
    """Try each exported model, and list those that load in served.config, for compose.yaml."""
    with library():
        import cnnkit

        left_out = cnnkit.serving.check(repository)
    if as_json:
        output.as_json({"left_out": left_out})
    elif not left_out:
        output.line(f"Every model in {repository} can be served.")
    raise Exit(bool(left_out))


def serve(
    repository: Repository = Path("saved_models"),
    port: Annotated[int, Option(help="The REST port; 0 takes a free one.")] = 8501,
    grpc_port: Annotated[
        int | None, Option(help="[default: 8500 beside 8501, and otherwise a free one]")
    ] = None,
    engine: Annotated[str, Option(help="auto, docker, native or embedded.")] = "auto",
    batching: Annotated[bool, Option("--batching", help="Merge requests into batches.")] = False,
    timeout: Annotated[float, Option(help="Seconds that a REST request may take.")] = 600.0,
    as_json: Json = False,
) -> None:
    """Serve exported models over REST and gRPC until stopped."""
    with library():
        import cnnkit

        with cnnkit.serving.serve(repository, port, engine, batching, grpc_port, timeout) as server:
            if as_json:
                output.as_json(
                    {"engine": server.engine, "urls": server.urls, "grpc_urls": server.grpc_urls}
                )
            else:
                for url in (*server.urls.values(), *server.grpc_urls.values()):
                    output.line(f"Serving {url} ({server.engine})")
            with suppress(KeyboardInterrupt):  # This is how serving ends; it is no failure.
                server.wait()


def status(
    url: Annotated[str, Argument(help="A served model, over REST or gRPC.")],
    timeout: Timeout = 60.0,
    as_json: Json = False,
) -> None:
    """Ask a server for a model's versions, its task and its class names."""
    with library():
        import cnnkit

        client = cnnkit.serving.Client(url, timeout)
        facts = {"versions": client.status()}
        if "AVAILABLE" in facts["versions"].values() and "about" in client.metadata():
            facts |= client.about()
    if as_json:
        return output.as_json(facts)
    output.table(("Version", "State"), facts.pop("versions").items())
    return output.figures((key.capitalize(), output.cell(facts[key])) for key in sorted(facts))
