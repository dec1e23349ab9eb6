"""Calling a model over TF Serving's REST API."""

import base64
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx

from cnnkit.serving.transport import LOCAL_HOSTS, Columns, Refused, Rows, Transport

_JSON = {"Content-Type": "application/json"}


def _message(response: httpx.Response) -> str:
    """Return a server's own words for an error. A proxy's are a page of text."""
    try:
        text = str(response.json()["error"])
    except ValueError, LookupError, TypeError:
        text = re.sub(r"<[^<>]*>", " ", response.text[:10_000])
    return " ".join(text.split())[:300] or response.reason_phrase


class Rest(Transport):
    def __init__(self, url: str, timeout: float) -> None:
        super().__init__(url.removesuffix(":predict"), timeout)
        try:
            parts = httpx.URL(self.url)
        except httpx.InvalidURL:
            parts = httpx.URL()
        if parts.scheme not in ("http", "https") or "/v1/models/" not in parts.path:
            raise self._not_a_url()
        self._http = httpx.Client(timeout=timeout, trust_env=parts.host not in LOCAL_HOSTS)

    def _call(self, action: str, read: Callable[[Any], Any], body: str | None = None) -> Any:
        try:
            response = self._http.request(
                "POST" if body else "GET", self.url + action, content=body, headers=_JSON
            )
        except httpx.TimeoutException as error:
            raise self._silent() from error
        except httpx.HTTPError as error:
            raise self._unreachable(error) from error
        status = f"HTTP {response.status_code}"
        if response.is_success:
            with suppress(ValueError, LookupError, TypeError):
                return read(response.json())
            raise Refused(f"{self.url} answered {status}, and not as TF Serving does.")
        message = _message(response)
        if response.status_code == 504:
            message += ". The server gave up; start it with a longer `--timeout`."
        raise self._failure(status, message, bool(body) and response.status_code in (400, 413))

    def status(self) -> list[dict[str, Any]]:
        return self._call("", lambda reply: reply["model_version_status"])

    def signatures(self) -> dict[str, Any]:
        return self._call(
            "/metadata", lambda reply: reply["metadata"]["signature_def"]["signature_def"]
        )

    def predict(self, signature: str, columns: Columns) -> Rows:
        rows = list(zip(*(values.tolist() for values in columns.values()), strict=True))
        instances = [dict(zip(columns, row, strict=True)) if row[1:] else row[0] for row in rows]
        request = {"signature_name": signature, "instances": instances}
        body = json.dumps(request, default=lambda b: {"b64": base64.b64encode(b).decode()})

        def one_for_each(reply: Any) -> Rows:
            return [row for row, _ in zip(reply["predictions"], rows, strict=True)]

        return self._call(":predict", one_for_each, body)
