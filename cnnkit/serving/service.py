"""The embedded server's three calls, with TF Serving's own messages. REST and gRPC share them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse

from cnnkit.optional import tf
from cnnkit.serving.manager import Manager, Servable, Versions
from cnnkit.serving.refusals import RequestError
from cnnkit.serving.session import first_line


def _number(spec: Any) -> int | None:
    if not spec.name:
        raise RequestError("Missing model name in request.")
    return spec.version.value if spec.HasField("version") else None


def status(manager: Manager, spec: Any) -> Any:
    """`spec` is a `ModelSpec`. As in TF Serving, its label is not read here."""
    number, name = _number(spec), spec.name
    if (versions := manager.models.get(name)) is None:
        raise RequestError(f"Could not find any versions of model {name}", StatusCode.NOT_FOUND)
    states = dict.fromkeys(versions.loaded, ("AVAILABLE", ""))
    states |= {version: ("END", error) for version, error in versions.ended.items()}
    if number is not None and number not in states:
        raise RequestError(f"Could not find version {number} of model {name}", StatusCode.NOT_FOUND)
    listed = [
        {
            "version": version,
            "state": state,
            "status": {"error_code": "UNKNOWN" if error else "OK", "error_message": error},
        }
        for version, (state, error) in sorted(states.items(), reverse=True)
        if number in (None, version)
    ]
    return GetModelStatusResponse(model_version_status=listed)


def servable(manager: Manager, spec: Any) -> tuple[int, Servable]:
    number, versions = _number(spec), manager.models.get(spec.name) or Versions()
    if spec.HasField("version_label"):
        if spec.version_label not in versions.labels:
            raise RequestError(f"Unrecognized servable version label: {spec.version_label}")
        number = versions.labels[spec.version_label]
    chosen = max(versions.loaded, default=-1) if number is None else number
    if chosen not in versions.loaded:
        asked = f"Latest({spec.name})" if number is None else f"Specific({spec.name}, {number})"
        raise RequestError(f"Servable not found for request: {asked}", StatusCode.NOT_FOUND)
    return chosen, versions.loaded[chosen]


def signatures(model: Servable) -> Any:
    return SignatureDefMap(signature_def=model.signatures)


def has_signature(model: Servable, name: str) -> bool:
    return name in model.signatures and not name.startswith("__")


def predict(
    model: Servable, signature: str, inputs: Mapping[str, np.ndarray], deadline: float | None
) -> dict[str, Any]:
    try:
        return model.run(signature, inputs, deadline)
    except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError, ValueError) as error:
        raise RequestError(first_line(error)) from None
    except tf.errors.DeadlineExceededError as error:
        raise RequestError(first_line(error), StatusCode.DEADLINE_EXCEEDED) from None
    except tf.errors.OpError as error:
        raise RequestError(first_line(error), StatusCode.INTERNAL) from None
