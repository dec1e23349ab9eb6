"""What REST and gRPC share, as ways of calling a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cnnkit.errors import CnnkitError
from cnnkit.inputs import decode

type Row = dict[str, Any]
type Rows = list[Row]
type Columns = Mapping[str, np.ndarray]
# A proxy from the environment could not reach this machine's own server.
LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
URL_FORMS = "http://HOST:PORT/v1/models/NAME or grpc://HOST:PORT/NAME"


class Rejected(CnnkitError):
    """The model could not answer a batch, for a reason that lies in one of its inputs."""


class Refused(CnnkitError):
    """The server answered with an error that no other input would avoid."""


class Transport:
    """Each call gives what TF Serving's REST API does, as plain lists and dicts."""

    def __init__(self, url: str, timeout: float) -> None:
        self.url, self.timeout = url, timeout

    def status(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def signatures(self) -> dict[str, Any]:
        raise NotImplementedError

    def predict(self, signature: str, columns: Columns) -> Rows:
        raise NotImplementedError

    def _not_a_url(self) -> CnnkitError:
        return CnnkitError(f"{self.url} is not a model's URL. Give {URL_FORMS}.")

    def _silent(self) -> CnnkitError:
        return CnnkitError(f"{self.url} did not answer in {self.timeout:g} seconds.")

    def _unreachable(self, cause: object) -> CnnkitError:
        return CnnkitError(f"{self.url} cannot be reached ({cause}). Is it served?")

    def _failure(self, status: str, message: str, may_be_the_inputs: bool) -> CnnkitError:
        if may_be_the_inputs and "version label" not in message and "signature" not in message:
            return Rejected(decode.reason(message, otherwise=message))
        return Refused(f"{self.url} answered {status}: {message}")
