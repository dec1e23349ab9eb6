"""TF Serving's JSON forms of tensors, rows and columns alike."""

import base64
import binascii
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from google.protobuf import json_format

from cnnkit.optional import tf
from cnnkit.serving.refusals import RequestError, require_few_instances

_MOST_DIMENSIONS = 16


def parse(body: bytes) -> tuple[str, dict[str, Any]]:
    """Return a predict request's signature name and its JSON object."""
    if not body.strip():
        raise RequestError("JSON Parse error: The document is empty")
    try:
        request, _ = json.JSONDecoder().raw_decode(body.decode().lstrip())
    except (ValueError, RecursionError) as error:
        raise RequestError(f"JSON Parse error: Invalid value. {error}") from None
    if not isinstance(request, dict):
        raise RequestError("JSON Value: the request is not an object")
    name = request.get("signature_name", "")
    if not isinstance(name, str):
        raise RequestError("'signature_name' key must be a string value.")
    return name or "serving_default", request


def _is_b64(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("b64"), str)


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not _is_b64(value)


def _string(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="replace")
    if not _is_b64(value):
        raise RequestError(f"JSON Value: {value!r:.60} is not of expected type: string")
    try:
        return base64.b64decode(value["b64"] + "=" * (-len(value["b64"]) % 4), validate=True)
    except binascii.Error, ValueError:
        raise RequestError("Unable to base64 decode") from None


def _tensor(value: Any, info: Any) -> np.ndarray:
    shape, leaves = [], [value]
    while leaves and isinstance(leaves[0], list):
        shape.append(len(leaves[0]))
        if len(shape) > _MOST_DIMENSIONS or not all(isinstance(row, list) for row in leaves):
            raise RequestError(f"Expecting shape {shape} in every part of the tensor")
        if any(len(row) != shape[-1] for row in leaves):
            raise RequestError(f"Expecting tensor size: {shape[-1]} in every list of one depth")
        leaves = [item for row in leaves for item in row]
    require_few_instances(shape)
    kinds = set(map(type, leaves))
    if list in kinds:
        raise RequestError(f"Expecting shape {shape} in every part of the tensor")
    dtype = tf.as_dtype(info.dtype)
    if dtype == tf.string:
        return np.array([_string(leaf) for leaf in leaves], object).reshape(shape)
    allowed = {int, float} if dtype.is_floating else {bool} if dtype.is_bool else {int}
    name = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
    try:
        if kinds <= allowed:
            with np.errstate(over="ignore"):
                return np.array(leaves, dtype.as_numpy_dtype).reshape(shape)
    except OverflowError:
        pass
    raise RequestError(f"JSON Value: an element is not of expected type: {name}")


def _columns(instances: Any, names: set[str]) -> dict[str, Any]:
    if not isinstance(instances, list):
        raise RequestError("Expecting 'instances' to be an list/array")
    if not instances:
        raise RequestError("No values in 'instances' array")
    named = _is_named(instances[0])
    for index, instance in enumerate(instances):
        start = f"Failed to process element: {index} of 'instances' list."
        if _is_named(instance) != named:
            wanted, got = ("object", "list") if named else ("value/list", "object")
            raise RequestError(f"{start} Expecting {wanted} but got {got}")
        if (instance.keys() != names) if named else (len(names) != 1):
            raise RequestError(f"{start} Its keys must be {sorted(names)}")
    return {name: [row[name] for row in instances] if named else instances for name in names}


def read_inputs(request: Mapping[str, Any], inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
    if "instances" in request and "inputs" in request:
        raise RequestError("Not formatted correctly: give 'inputs' or 'instances', not both")
    if "instances" in request:
        columns = _columns(request["instances"], set(inputs))
    elif "inputs" not in request:
        raise RequestError("Missing 'inputs' or 'instances' key")
    elif _is_named(request["inputs"]):
        columns = request["inputs"]
    else:
        columns = dict.fromkeys(inputs, request["inputs"]) if len(inputs) == 1 else {}
    for name in inputs.keys() - columns.keys():
        raise RequestError(f"Missing named input: {name} in 'inputs' object.")
    return {name: _tensor(columns[name], info) for name, info in inputs.items()}


def plain(name: str, tensor: Any) -> Any:
    array = np.asarray(tensor, object if isinstance(tensor, bytes) else None)
    if array.dtype != object:
        return array.tolist()
    texts = np.empty(math.prod(array.shape), object)
    texts[:] = [
        {"b64": base64.b64encode(item).decode()}
        if name.endswith("_bytes")
        else item.decode(errors="replace")
        for item in array.flat
    ]
    return texts.reshape(array.shape).tolist()


def write_outputs(outputs: Mapping[str, Any], as_rows: bool) -> dict[str, Any]:
    """Return the reply. As in TF Serving, a lone output loses its name."""
    columns = {name: plain(name, tensor) for name, tensor in outputs.items()}
    lone = next(iter(columns.values())) if len(columns) == 1 else None
    if not as_rows:
        return {"outputs": columns if lone is None else lone}
    if not all(isinstance(column, list) for column in columns.values()):
        raise RequestError("An output tensor has no shape information")
    if len(set(map(len, columns.values()))) != 1:
        raise RequestError("The output tensors have inconsistent batch size")
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return {"predictions": rows if lone is None else lone}


def as_json(message: Any) -> dict[str, Any]:
    """Return a protocol buffer as TF Serving's REST API writes it."""
    return json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
