"""The embedded server's gRPC API, on tensorflow-serving-api's own stubs."""

import functools
import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import numpy as np
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from cnnkit.optional import tf
from cnnkit.serving import refusals, service
from cnnkit.serving.manager import Manager
from cnnkit.serving.refusals import RequestError
from cnnkit.serving.signatures import DEFAULT

_LONGEST_ERROR, _LONGEST_WAIT = 1024, 24 * 3600
# TF Serving answers in a tensor's typed field, and clients read that. The rest have int_val.
_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
    "string": "string_val",
}


def _array(name: str, tensor: Any, dtype: int) -> np.ndarray:
    if tensor.dtype != dtype:
        raise RequestError(f"Expects {name} to be {tf.as_dtype(dtype).name}")
    # A tensor may give one value for all of a huge shape.
    refusals.require_few_instances(shape := [side.size for side in tensor.tensor_shape.dim])
    repeats = math.prod(shape) - len(tensor.string_val)
    last = len(tensor.string_val[-1]) if tensor.string_val else 0
    if (
        repeats * (last + np.dtype(tf.as_dtype(dtype).as_numpy_dtype).itemsize)
        > refusals.MOST_REQUEST_BYTES
    ):
        raise refusals.over_the_limit()
    try:
        return tf.make_ndarray(tensor)
    except ValueError, TypeError:
        raise RequestError(f"tensor parsing error: {name}") from None


def _inputs(given: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, np.ndarray]:
    if len(given) != len(wanted):
        raise RequestError(f"input size does not match signature: {len(given)}!={len(wanted)}")
    for name in given.keys() - wanted.keys():
        raise RequestError(f"input tensor alias not found in signature: {name}")
    return {name: _array(name, given[name], info.dtype) for name, info in wanted.items()}


def _chosen_outputs(request: Any, outputs: Mapping[str, Any]) -> list[str]:
    names = list(request.output_filter or outputs)
    for name in set(names) - outputs.keys():
        raise RequestError(f"output tensor alias not found in signature: {name}")
    if len(set(names)) < len(names):
        raise RequestError("duplicate output tensor alias")
    return names


def _write(values: Any, dtype: int, tensor: Any) -> None:
    array = np.asarray(values, object if isinstance(values, bytes) else None)
    tensor.dtype = dtype
    tensor.tensor_shape.CopyFrom(tf.TensorShape(array.shape).as_proto())
    getattr(tensor, _FIELDS.get(tf.as_dtype(dtype).name, "int_val")).extend(array.ravel().tolist())


def _with_status(call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def answer(self: Any, request: Any, context: grpc.ServicerContext) -> Any:
        try:
            return call(self, request, context)
        except RequestError as error:
            return context.abort(error.code, str(error)[:_LONGEST_ERROR])

    return answer


class _Services(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    """The calls that are not here answer UNIMPLEMENTED."""

    def __init__(self, manager: Manager) -> None:
        self._manager = manager

    @_with_status
    def GetModelStatus(self, request: Any, _: Any) -> Any:
        return service.status(self._manager, request.model_spec)

    @_with_status
    def GetModelMetadata(self, request: Any, _: Any) -> Any:
        if not request.metadata_field:
            raise RequestError("GetModelMetadataRequest must specify at least one metadata_field")
        for field in set(request.metadata_field) - {"signature_def"}:
            raise RequestError(f"Metadata field {field} is not supported")
        number, model = service.servable(self._manager, request.model_spec)
        reply = GetModelMetadataResponse(
            model_spec={"name": request.model_spec.name, "version": {"value": number}}
        )
        reply.metadata["signature_def"].Pack(service.signatures(model))
        return reply

    @_with_status
    def Predict(self, request: Any, context: grpc.ServicerContext) -> Any:
        number, model = service.servable(self._manager, request.model_spec)
        name = request.model_spec.signature_name or DEFAULT
        if not service.has_signature(model, name):
            raise RequestError(
                f'Serving signature key "{name}" not found.', grpc.StatusCode.FAILED_PRECONDITION
            )
        signature = model.signatures[name]
        inputs, wanted = (
            _inputs(request.inputs, signature.inputs),
            _chosen_outputs(request, signature.outputs),
        )
        deadline = time.monotonic() + min(context.time_remaining(), _LONGEST_WAIT)
        outputs = service.predict(model, name, inputs, deadline)
        reply = PredictResponse(
            model_spec={
                "name": request.model_spec.name,
                "version": {"value": number},
                "signature_name": name,
            }
        )
        for key in wanted:
            _write(outputs[key], signature.outputs[key].dtype, reply.outputs[key])
        return reply


def server(manager: Manager, threads: int) -> grpc.Server:
    """Return a server that has no port yet."""
    options = {
        "grpc.max_receive_message_length": refusals.MOST_REQUEST_BYTES,
        "grpc.so_reuseport": 0,  # By default, a second server would share a port unnoticed.
    }
    made, services = (
        grpc.server(ThreadPoolExecutor(threads), options=[*options.items()]),
        _Services(manager),
    )
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(services, made)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(services, made)
    return made
