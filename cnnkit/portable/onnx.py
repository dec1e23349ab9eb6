"""ONNX files. Their notes are the model's metadata, with each value as JSON."""

import json
import logging
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import keras
import numpy as np

from cnnkit.optional import tf
from cnnkit.portable.format import Format, Notes, Run

_OPSET = 17
# A smaller layer would save few bytes, and its rounding costs as much as a large one's.
_FEWEST_WEIGHTS = 40_000
_PRODUCTS = ["Conv", "Gemm", "MatMul"]
_QUANTISED_OPS = [*_PRODUCTS, "Add", "Relu", "MaxPool", "Pad", "Concat"]


def _replace_erfc(onnx: ModuleType, graph: Any) -> None:
    """TensorFlow writes GELU with 1 - erf as one op, which the converter passes on unchanged."""
    for place, node in reversed([*enumerate(graph.node)]):
        if node.op_type == "Erfc":
            one, erf = f"{node.name}/one", f"{node.name}/erf"
            graph.initializer.append(onnx.numpy_helper.from_array(np.ones((), "float32"), one))
            first = onnx.helper.make_node("Erf", node.input, [erf], erf)
            node.op_type, node.input[:] = "Sub", [one, erf]
            graph.node.insert(place, first)


def _quantised_nodes(graph: Any, layers: str) -> list[str]:
    rectified = {node.input[0] for node in graph.node if node.op_type == "Relu"}
    large = {own.name for own in graph.initializer if math.prod(own.dims) >= _FEWEST_WEIGHTS}

    def is_chosen(node: Any) -> bool:
        if node.op_type in _PRODUCTS and large.isdisjoint(node.input):
            return False
        if node.op_type == "Conv":  # The converter renames these, which are all the network's own.
            return all(own.i <= 1 for own in node.attribute if own.name == "group")
        if node.op_type == "Add" and node.output[0] not in rectified:
            return False
        return node.op_type in _QUANTISED_OPS and bool(re.search(layers, node.name))

    chosen = [*filter(is_chosen, graph.node)]
    has_products = any(node.op_type in _PRODUCTS for node in chosen)
    return [node.name for node in chosen] if has_products else []


@contextmanager
def _unlogged() -> Iterator[None]:
    """These tools remark on each layer to the root logger, and would give that a handler."""
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


class Onnx(Format):
    suffix, runtime, extra = ".onnx", "ONNX Runtime", "onnx"
    libraries = ("onnx", "onnxruntime", "tf2onnx")

    @_unlogged()
    def convert(self, model: keras.Model, input_spec: tf.TensorSpec, path: Path) -> None:
        model.export(str(path), "onnx", False, [input_spec], opset_version=_OPSET)
        onnx = self.library("onnx")
        saved = onnx.load(path)
        _replace_erfc(onnx, saved.graph)
        # Programs often take the first output, without its name.
        saved.graph.output.sort(key=lambda output: output.name != model.first_output)
        onnx.save(saved, path)

    @_unlogged()
    def quantise(self, path: Path, batches: Sequence[np.ndarray], layers: str) -> None:
        tools = self.library("onnxruntime.quantization")
        tools.quant_pre_process(path, path, skip_symbolic_shape=True)
        graph = self.library("onnx").load(path).graph
        if not (nodes := _quantised_nodes(graph, layers)):
            return  # The quantiser would take an empty list for all nodes.
        feeds = ({graph.input[0].name: batch} for batch in batches)
        tools.quantize_static(
            path,
            path,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=_QUANTISED_OPS,
            nodes_to_quantize=nodes,
            per_channel=True,
            activation_type=tools.QuantType.QUInt8,
            # Signed weights are faster with VNNI, but overflow on x86-64 processors without it.
            weight_type=tools.QuantType.QUInt8,
        )

    def add_notes(self, path: Path, notes: Notes) -> None:
        onnx = self.library("onnx")
        saved = onnx.load(path)
        onnx.helper.set_model_props(saved, {key: json.dumps(value) for key, value in notes.items()})
        onnx.save(saved, path)

    def open(self, path: Path) -> tuple[Run, Notes]:
        runtime = self.library("onnxruntime")
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # It would print each error as well as raise it.
        session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        name, outputs = session.get_inputs()[0].name, [out.name for out in session.get_outputs()]
        notes = {}
        for key, text in session.get_modelmeta().custom_metadata_map.items():
            with suppress(ValueError):  # Another tool has added it.
                notes[key] = json.loads(text)
        return lambda batch: dict(
            zip(outputs, session.run(outputs, {name: batch}), strict=True)
        ), notes
