"""ONNX files. Their notes are the model's metadata, with each value as JSON."""

import json
import logging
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
_QUANTISED_OPS = ["Conv", "Gemm", "MatMul", "Add", "Relu", "MaxPool", "Pad", "Concat"]


def _replace_erfc(onnx: ModuleType, graph: Any) -> None:
    """TensorFlow writes GELU with 1 - erf as one op, which the converter passes on unchanged."""
    for place, node in reversed([*enumerate(graph.node)]):
        if node.op_type == "Erfc":
            one, erf = f"{node.name}/one", f"{node.name}/erf"
            graph.initializer.append(onnx.numpy_helper.from_array(np.ones((), "float32"), one))
            first = onnx.helper.make_node("Erf", node.input, [erf], erf)
            node.op_type, node.input[:] = "Sub", [one, erf]
            graph.node.insert(place, first)


def _quantised_nodes(graph: Any, layers: str) -> Iterator[str]:
    rectified = {node.input[0] for node in graph.node if node.op_type == "Relu"}
    for node in graph.node:
        if node.op_type == "Conv":  # The converter renames these, which are all the network's own.
            is_chosen = all(own.i <= 1 for own in node.attribute if own.name == "group")
        else:
            is_chosen = node.op_type in _QUANTISED_OPS and bool(re.search(layers, node.name))
        if is_chosen and (node.op_type != "Add" or node.output[0] in rectified):
            yield node.name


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
        feeds = ({graph.input[0].name: batch} for batch in batches)
        tools.quantize_static(
            path,
            path,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=_QUANTISED_OPS,
            nodes_to_quantize=[*_quantised_nodes(graph, layers)],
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
