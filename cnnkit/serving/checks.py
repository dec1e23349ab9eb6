"""Refusing exports that would load in TF Serving and then fail, or answer wrongly."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cnnkit.errors import CnnkitError
from cnnkit.inputs.base import Signature, Tensors
from cnnkit.models.provenance import layers_of
from cnnkit.optional import tf
from cnnkit.serving.session import ServedModel, first_line

_RANDOM_OP = re.compile(r"Random|TruncatedNormal|Multinomial|RngReadAndSkip|SampleDistorted")
_DECIDED_BY_A_PEAK = ("offset", "score", "box")
_XLA = (
    "needs XLA, which TF Serving has turned off. For groups or channels_first use "
    "cnnkit.layers.Conv2D; for mixed precision, export a float32 copy"
)


def _fault(node: Any) -> str | None:
    compiled = "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b
    if compiled or node.op.startswith("Xla"):
        return _XLA
    if "PyFunc" in node.op:
        return "calls Python, which TF Serving cannot. Write it with keras.ops"
    if _RANDOM_OP.search(node.op):
        return "is random at inference, so equal requests would differ. Make it obey `training`"
    return None


def _faults(nodes: Any, library: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, str]]:
    """Yield each fault with its node's full name, looking inside called functions too."""
    for node in nodes:
        if fault := _fault(node):
            yield f"{path}/{node.name}", fault
        for attribute in node.attr.values():
            for called in (attribute.func, *attribute.list.func):
                if called.name in library:
                    yield from _faults(
                        library[called.name].node_def, library, f"{path}/{node.name}"
                    )


def require_servable(model: keras.Model, traced: Any) -> None:
    """Scan a traced signature for ops that TF Serving cannot run, and name their layer."""
    graph = traced.graph.as_graph_def()
    library = {function.signature.name: function for function in graph.library.function}
    for node, fault in _faults(graph.node, library):
        # A layer's ops are in a scope of its name, to which TensorFlow may add a number.
        names = {layer.name for layer in layers_of(model)}
        scopes = [s for scope in node.split("/") for s in (scope, re.sub(r"_\d+$", "", scope))]
        layer = next((scope for scope in reversed(scopes) if scope in names), model.name)
        raise CnnkitError(f"Layer {layer!r} {fault}.")


def require_same_answers(folder: Path, signatures: Mapping[str, Signature]) -> None:
    """Load an export as the server would, and compare each signature with the Keras model."""
    served = ServedModel(folder)
    for name, signature in signatures.items():
        try:
            answers = served.run(name, signature.named_samples())
        except tf.errors.OpError as error:
            raise CnnkitError(f"The export's {name} fails: {first_line(error)}") from error
        expected = signature.function(*map(tf.constant, signature.samples))
        half_precision = keras.config.dtype_policy().compute_dtype != "float32"
        require_alike(f"The export's {name}", answers, expected, 5e-2 if half_precision else 1e-3)


def require_alike(
    subject: str, answers: Mapping[str, np.ndarray], expected: Tensors, tolerance: float
) -> None:
    """Compare an export's outputs with the model's, to within a share of the largest."""
    for output, theirs in answers.items():
        ours = expected[output].numpy()
        # Where two classes nearly tie, rounding may decide a pixel, a label or a peak.
        if ours.dtype.kind == "i" and (theirs != ours).mean() > 0.02:
            raise CnnkitError(f"{subject} gives another {output} than the model.")
        if ours.dtype.kind != "f" or output in _DECIDED_BY_A_PEAK:
            continue
        if not np.isfinite(ours).all():
            raise CnnkitError("The model answers NaN. Its training diverged; train it again.")
        if not (gap := np.abs(theirs - ours).max()) <= tolerance * max(1, np.abs(ours).max()):
            raise CnnkitError(f"{subject} differs from the model by {gap:.2g}.")
