"""The embedded server's REST API."""

import json
import re
import time
import zlib
from typing import Any
from urllib.parse import unquote

import anyio
from grpc import StatusCode
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from tensorflow_serving.apis.model_pb2 import ModelSpec

from cnnkit.serving import rest, service
from cnnkit.serving.manager import Manager
from cnnkit.serving.refusals import MOST_REQUEST_BYTES, RequestError, over_the_limit

_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 413,
    StatusCode.INTERNAL: 500,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
_URL = re.compile(
    r"/v1/models(?:/(?P<name>[^/:?]+))?(?:/versions/(?P<version>[0-9]+)|/labels/(?P<label>[^/:?]+))?"
    r"(?P<action>/metadata|:predict|:classify|:regress)?"
)


async def _body(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > MOST_REQUEST_BYTES:
        raise over_the_limit()
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MOST_REQUEST_BYTES:
            raise over_the_limit()
    if request.headers.get("content-encoding") != "gzip":
        return bytes(body)
    try:
        inflated = zlib.decompressobj(wbits=31).decompress(body, MOST_REQUEST_BYTES + 1)
    except zlib.error:
        raise RequestError("The request is not valid gzip") from None
    if len(inflated) > MOST_REQUEST_BYTES:
        raise over_the_limit()
    return inflated


def _model_spec(match: re.Match[str]) -> Any:
    spec = ModelSpec(name=unquote(match["name"] or ""))
    if match["label"]:
        spec.version_label = unquote(match["label"])
    if match["version"]:
        if (number := int(match["version"][:30])) >= 1 << 63:
            raise RequestError(f"Failed to convert version: {match['version']} to numeric.")
        spec.version.value = number
    return spec


def _predict(manager: Manager, spec: Any, body: bytes, timeout: float) -> dict[str, Any]:
    signature, request = rest.parse(body)
    _, model = service.servable(manager, spec)
    if not service.has_signature(model, signature):
        raise RequestError(f'Serving signature name: "{signature}" not found in signature def')
    inputs = rest.read_inputs(request, model.signatures[signature].inputs)
    outputs = service.predict(model, signature, inputs, time.monotonic() + timeout)
    return rest.write_outputs(outputs, as_rows="instances" in request)


def _answer(manager: Manager, method: str, path: str, body: bytes, timeout: float) -> Any:
    match = _URL.fullmatch(path)
    if not match or method != ("POST" if (match["action"] or "").startswith(":") else "GET"):
        raise RequestError(f"Malformed request: {method} {path}")
    spec = _model_spec(match)
    if match["action"] is None:
        return rest.as_json(service.status(manager, spec))
    if match["action"] == "/metadata":
        number, model = service.servable(manager, spec)
        return {
            "model_spec": {"name": spec.name, "signature_name": "", "version": str(number)},
            "metadata": {"signature_def": rest.as_json(service.signatures(model))},
        }
    if match["action"] != ":predict":
        raise RequestError("The embedded server has only :predict, which classifiers use too.")
    return _predict(manager, spec, body, timeout)


def application(manager: Manager, threads: int, timeout: float) -> Starlette:
    limiter = anyio.CapacityLimiter(threads)  # Status calls do not wait for predictions.

    def reply(method: str, path: str, body: bytes) -> str:
        return json.dumps(_answer(manager, method, path, body, timeout))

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
                json.dumps({"error": str(error)}),
                _HTTP_STATUS[error.code],
                None,
                "application/json",
            )
        except ClientDisconnect:
            return Response(status_code=499)
        return Response(text, media_type="application/json")

    return Starlette(routes=[Route("/v1/{rest:path}", handle, methods=["GET", "POST"])])
