"""A small stand-in for TF Serving's REST API, on loopback only."""

import json
import os
import re
import socket
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import anyio
import uvicorn
from google.protobuf import json_format
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from cnnkit import progress
from cnnkit.errors import CnnkitError
from cnnkit.optional import tf
from cnnkit.serving import rest
from cnnkit.serving.manager import Manager, Versions
from cnnkit.serving.rest import RequestError
from cnnkit.serving.session import ServedModel, first_line

HOST = "127.0.0.1"
MOST_BODY_BYTES = 64 << 20
_POLL_SECONDS = 0.5
_URL = re.compile(
    r"/v1/models(?:/(?P<name>[^/:?]+))?(?:/versions/(?P<version>[0-9]+)|/labels/(?P<label>[^/:?]+))?"
    r"(?P<action>/metadata|:predict|:classify|:regress)?"
)


async def _body(request: Request) -> bytes:
    too_large = RequestError(f"The request is over the limit of {MOST_BODY_BYTES >> 20} MB", 413)
    if int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MOST_BODY_BYTES:
            raise too_large
    if request.headers.get("content-encoding") != "gzip":
        return bytes(body)
    try:
        inflated = zlib.decompressobj(wbits=31).decompress(body, MOST_BODY_BYTES + 1)
    except zlib.error:
        raise RequestError("The request is not valid gzip") from None
    if len(inflated) > MOST_BODY_BYTES:
        raise too_large
    return inflated


def _status(name: str, versions: Versions | None, number: int | None) -> dict[str, Any]:
    if versions is None:
        raise RequestError(f"Could not find any versions of model {name}", 404)
    states = dict.fromkeys(versions.loaded, ("AVAILABLE", ""))
    states |= {version: ("END", error) for version, error in versions.ended.items()}
    if number is not None and number not in states:
        raise RequestError(f"Could not find version {number} of model {name}", 404)
    listed = [
        {
            "version": str(version),
            "state": state,
            "status": {"error_code": "UNKNOWN" if error else "OK", "error_message": error},
        }
        for version, (state, error) in sorted(states.items(), reverse=True)
        if number in (None, version)
    ]
    return {"model_version_status": listed}


def _servable(
    name: str, versions: Versions | None, number: int | None, label: str | None
) -> tuple[int, ServedModel]:
    versions = versions or Versions()
    if label is not None:
        if label not in versions.labels:
            raise RequestError(f"Unrecognized servable version label: {label}")
        number = versions.labels[label]
    chosen = max(versions.loaded, default=-1) if number is None else number
    if chosen not in versions.loaded:
        asked = f"Latest({name})" if number is None else f"Specific({name}, {number})"
        raise RequestError(f"Servable not found for request: {asked}", 404)
    return chosen, versions.loaded[chosen]


def _metadata(name: str, number: int, model: ServedModel) -> dict[str, Any]:
    signatures = {
        key: json_format.MessageToDict(
            definition, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
        for key, definition in model.signatures.items()
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(number)},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }


def _predict(model: ServedModel, signature: str, request: dict[str, Any]) -> dict[str, Any]:
    if signature not in model.signatures or signature.startswith("__"):
        raise RequestError(f'Serving signature name: "{signature}" not found in signature def')
    inputs = rest.read_inputs(request, model.signatures[signature].inputs)
    try:
        outputs = model.run(signature, inputs)
    except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError, ValueError) as error:
        raise RequestError(first_line(error)) from None
    except tf.errors.OpError as error:
        raise RequestError(first_line(error), 500) from None
    return rest.write_outputs(outputs, as_rows="instances" in request)


def _answer(manager: Manager, method: str, path: str, body: bytes) -> dict[str, Any]:
    match = _URL.fullmatch(path)
    if not match or method != ("POST" if (match["action"] or "").startswith(":") else "GET"):
        raise RequestError(f"Malformed request: {method} {path}")
    if match["name"] is None:
        raise RequestError("Missing model name in request.")
    name, label = unquote(match["name"]), match["label"] and unquote(match["label"])
    number = int(match["version"][:30]) if match["version"] else None
    if number is not None and number >= 1 << 63:
        raise RequestError(f"Failed to convert version: {match['version']} to numeric.")
    versions = manager.models.get(name)
    if match["action"] is None:
        return _status(name, versions, number)
    if match["action"] == "/metadata":
        return _metadata(name, *_servable(name, versions, number, label))
    if match["action"] != ":predict":
        raise RequestError("The embedded server has only :predict, which classifiers use too.")
    signature, request = rest.parse(body)
    return _predict(_servable(name, versions, number, label)[1], signature, request)


def application(manager: Manager) -> Starlette:
    # More predictions at once would only take more memory. Status calls do not wait for them.
    limiter = anyio.CapacityLimiter(max(2, os.cpu_count() or 1))

    def reply(method: str, path: str, body: bytes) -> str:
        return json.dumps(_answer(manager, method, path, body))

    async def handle(request: Request) -> Response:
        query = request.scope["query_string"]
        path = (request.scope["raw_path"] + (b"?" + query if query else b"")).decode("latin-1")
        try:
            body = await _body(request)
            text = await anyio.to_thread.run_sync(
                reply, request.method, path, body, limiter=limiter if body else None
            )
        except RequestError as error:
            return Response(
                json.dumps({"error": str(error)}), error.status, None, "application/json"
            )
        except ClientDisconnect:
            return Response(status_code=499)
        return Response(text, media_type="application/json")

    return Starlette(routes=[Route("/v1/{rest:path}", handle, methods=["GET", "POST"])])


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port), backlog=1024)
    except (OSError, OverflowError) as error:
        raise CnnkitError(f"Port {port} cannot be used ({error}). Choose another.") from error


@contextmanager
def running(root: Path, only: str | None, port: int) -> Iterator[int]:
    """Serve a repository from background threads, and yield the port."""
    manager, stopping = Manager(root, only), threading.Event()

    def poll() -> None:
        complaint = ""
        while not stopping.wait(_POLL_SECONDS):
            try:
                manager.refresh()
            except (CnnkitError, OSError) as error:  # Half-edited files must not end the serving.
                if complaint != (complaint := str(error)):
                    progress.note(complaint)

    with listen(port) as listener:
        # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        manager.refresh()
        if not any(versions.loaded for versions in manager.models.values()):
            raise CnnkitError(f"No model in {root} could be loaded.")
        # uvicorn's own logging set-up would close every handler that the program has.
        config = uvicorn.Config(
            application(manager),
            log_config=None,
            log_level="error",
            lifespan="off",
            timeout_graceful_shutdown=10,
        )
        server = uvicorn.Server(config)
        threads = [
            threading.Thread(target=server.run, args=([listener],), daemon=True),
            threading.Thread(target=poll, daemon=True),
        ]
        for thread in threads:
            thread.start()
        try:
            while not server.started and threads[0].is_alive():
                time.sleep(0.01)
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            stopping.set()
            for thread in threads:
                thread.join()
