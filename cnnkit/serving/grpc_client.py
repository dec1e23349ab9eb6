"""Calling a model over TF Serving's gRPC API, through tensorflow-serving-api's own stubs."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import grpc
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from cnnkit.optional import tf
from cnnkit.serving import rest
from cnnkit.serving.transport import LOCAL_HOSTS, Columns, Rows, Transport

_URL = re.compile(
    r"(?P<scheme>grpcs?)://(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>[0-9]{1,5})"
    r"(?:/v1/models)?/(?P<name>[^/]+)"
    r"(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/]+))?"
)
_ABOUT_THE_INPUTS = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED)


class Grpc(Transport):
    def __init__(self, url: str, timeout: float) -> None:
        super().__init__(url, timeout)
        if not (parts := _URL.fullmatch(url)):
            raise self._not_a_url()
        self._spec: dict[str, Any] = {"name": unquote(parts["name"])}
        if parts["version"]:
            self._spec["version"] = {"value": int(parts["version"])}
        if parts["label"]:
            self._spec["version_label"] = unquote(parts["label"])
        address = f"{parts['host']}:{parts['port']}"
        options = [
            ("grpc.max_receive_message_length", -1),  # A batch of masks is over the default 4 MB.
            ("grpc.enable_http_proxy", int(parts["host"].strip("[]") not in LOCAL_HOSTS)),
        ]
        if parts["scheme"] == "grpcs":
            channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(), options)
        else:
            channel = grpc.insecure_channel(address, options)
        self._models, self._predictions = ModelServiceStub(channel), PredictionServiceStub(channel)

    def _call(self, method: Callable[..., Any], request: Any) -> Any:
        try:
            return method(request, timeout=self.timeout)
        except grpc.RpcError as error:
            code, message = error.code(), " ".join((error.details() or "").split())[:300]
            if code == grpc.StatusCode.DEADLINE_EXCEEDED:
                raise self._silent() from error
            if code == grpc.StatusCode.UNAVAILABLE:
                raise self._unreachable(message.rpartition(": ")[2]) from error
            is_predict = isinstance(request, PredictRequest)
            raise self._failure(
                code.name, message, is_predict and code in _ABOUT_THE_INPUTS
            ) from error

    def status(self) -> list[dict[str, Any]]:
        reply = self._call(
            self._models.GetModelStatus, GetModelStatusRequest(model_spec=self._spec)
        )
        return rest.as_json(reply)["model_version_status"]

    def signatures(self) -> dict[str, Any]:
        request = GetModelMetadataRequest(model_spec=self._spec, metadata_field=["signature_def"])
        reply = self._call(self._predictions.GetModelMetadata, request)
        reply.metadata["signature_def"].Unpack(signatures := SignatureDefMap())
        return rest.as_json(signatures)["signature_def"]

    def predict(self, signature: str, columns: Columns) -> Rows:
        request = PredictRequest(model_spec={**self._spec, "signature_name": signature})
        for name, values in columns.items():
            # JSON has no widths, and gRPC needs the signature's, which are all 32 bits.
            dtype = {"f": "float32", "i": "int32"}.get(values.dtype.kind, values.dtype)
            request.inputs[name].CopyFrom(tf.make_tensor_proto(values.astype(dtype, copy=False)))
        reply = self._call(self._predictions.Predict, request)
        outputs = {name: tf.make_ndarray(reply.outputs[name]) for name in sorted(reply.outputs)}
        return rest.write_outputs(outputs, as_rows=True)["predictions"]
