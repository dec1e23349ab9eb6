"""Draw a digit, and watch LeNet-5's layers light up. The answer comes from the served model."""

import argparse
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import cnnkit
from apps import running

# isort: split
import keras
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

HERE = Path(__file__).parent
SHIPPED = HERE.parents[1] / "saved_models" / "lenet5"
LAYERS = ("C1", "S2", "C3", "S4", "C5", "F6", "RBF")
MOST_BYTES = 2 << 20


def page(model_url: str) -> Starlette:
    model, client = cnnkit.models.lenet5(weights="mnist"), cnnkit.serving.Client(model_url)
    inside = keras.Model(model.input, {name: model.get_layer(name).output for name in LAYERS})
    glyphs = model.get_layer("RBF").centers.numpy().tolist()

    def look(drawing: bytes) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "drawing.png")).write_bytes(drawing)
            pixels, (answer,) = cnnkit.data.read_input(path, model), client.predict([path])
        layers = {"input": pixels, **{k: v[0].numpy() for k, v in inside(pixels[None]).items()}}
        rounded = {name: values.astype(float).round(2).tolist() for name, values in layers.items()}
        return {"answer": answer, "layers": rounded, "glyphs": glyphs}

    async def respond(request: Request) -> JSONResponse:
        if not 0 < int(request.headers.get("content-length", 0)) <= MOST_BYTES:
            return JSONResponse({"error": f"Send a picture of up to {MOST_BYTES >> 20} MB."}, 413)
        try:
            return JSONResponse(await run_in_threadpool(look, await request.body()))
        except cnnkit.CnnkitError as error:
            return JSONResponse({"error": str(error).rpartition("drawing.png ")[2]}, 400)

    return Starlette(
        routes=[
            Route("/look", respond, methods=["POST"]),
            Mount("/", StaticFiles(directory=HERE / "page", html=True)),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    )


@contextmanager
def prepared(port: int, model_url: str | None) -> Iterator[tuple[uvicorn.Server, socket.socket]]:
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
        if model_url is None:
            served = stack.enter_context(cnnkit.serving.serve(SHIPPED, port=0, engine="embedded"))
            model_url = served.urls["lenet5"]
        yield (
            uvicorn.Server(uvicorn.Config(page(model_url), log_config=None, log_level="warning")),
            listener,
        )


def job(given: argparse.Namespace) -> None:
    with prepared(given.port, given.url) as (server, listener), suppress(KeyboardInterrupt):
        print(f"Open http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
        server.run([listener])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one")
    parser.add_argument(
        "--url", help="saved_models/lenet5 on your server; by default it is served here"
    )
    running.run(parser, arguments, job)


if __name__ == "__main__":
    main()
