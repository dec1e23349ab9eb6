"""Writing a model as one file, with all that comes before and after its layers."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras

from cnnkit import files
from cnnkit.data import Split
from cnnkit.errors import CnnkitError
from cnnkit.inputs.base import Signature, Tensors
from cnnkit.layers import LogMelSpectrogram
from cnnkit.models import parts, provenance
from cnnkit.models.model import Model
from cnnkit.models.observing import Observer
from cnnkit.ops import placement
from cnnkit.optional import tf
from cnnkit.portable.format import Format
from cnnkit.portable.model import NOTES_VERSION, PortableModel, inputs_of
from cnnkit.serving import checks, signatures

# A pixel that is half way between two grey levels may be rounded to the other.
_TOLERANCE = 2e-2
_CALIBRATED_EXAMPLES = 100
_NETWORK_SCOPE = "cnnkit_network"


class _Whole(keras.Model):
    """Keras's exporters take a model, so this one does all that a signature does."""

    def __init__(self, model: Model, function: Callable[..., Tensors]) -> None:
        super().__init__(name="whole")
        self.model, self.function = model, function
        self.first_output = model.spec.output.answers_key
        self.built = True

    def call(self, inputs: tf.Tensor) -> Tensors:
        return self.function(inputs)


def _signature(model: Model) -> Signature:
    """Give what a SavedModel does, and always the features and the answers themselves."""
    observer = Observer(model)

    def network(inputs: tf.Tensor) -> tf.Tensor:
        with tf.name_scope(_NETWORK_SCOPE):
            return observer.packed(inputs)

    def outputs(rows: tf.Tensor) -> Tensors:
        answers = observer.unpacked(rows).answers
        return {model.spec.output.answers_key: answers} | observer.outputs(rows)

    return model.spec.input.portable_signature(network, outputs)


def _notes(model: Model, expected: Tensors) -> dict[str, Any]:
    task = model.spec.output
    served = [*signatures.chosen(model, signatures.DEFAULT, expected)]
    if task.answers_key not in task.served(tf.zeros((1, *model.output_shape[1:]))):
        served.remove(task.answers_key)
    own = {
        "version": NOTES_VERSION,
        "spec": model.spec.to_config(),
        "served": served,
        "trained_on": provenance.encoded(model.trained_on),
    }
    notes = {"labels": task.names, "task": task.kind, **model.spec.input.portable_notes()}
    return notes | {"cnnkit": own}


def _quantised_layers(model: Model) -> str:
    """Match the network's ops, but for its last layer and a spectrogram, whose range is wide."""
    spectrograms = [x for x in provenance.layers_of(model) if isinstance(x, LogMelSpectrogram)]
    kept = "|".join(re.escape(x.name) for x in (*spectrograms, *parts.head_layers(model)[-1:]))
    return rf"^(?!.*/({kept})(_\d+)?/).*{_NETWORK_SCOPE}"


def require_replaceable(target: Path) -> None:
    if target.exists() and target.stat().st_size:
        try:
            PortableModel(target)
        except CnnkitError:
            raise CnnkitError(
                f"{target} is not an export of cnnkit's, so it will not be replaced. Choose "
                "another name, or move it away."
            ) from None


@contextmanager
def _in_one_line(model: Model, own: Format) -> Iterator[None]:
    try:
        yield
    except CnnkitError, OSError, MemoryError:
        raise
    except Exception as error:  # The converters and runtimes have their own kinds.
        said = (str(error).strip() or type(error).__name__).splitlines()[0]
        op = re.search(r"'tf\.(\w+)' op|No Op registered for (\w+)", str(error))
        cause = f"it does not have the op {op[1] or op[2]}" if op else said[:300].rstrip(".")
        raise CnnkitError(
            f"{model.name} cannot be written for {own.runtime}: {cause}. Export "
            "it to a folder, as a SavedModel."
        ) from error


@contextmanager
def staged(
    model: Model, target: Path, own: Format, calibration: Split | None = None
) -> Iterator[PortableModel]:
    """Yield the file, open in its runtime. It appears at `target` if the block succeeds.

    Args:
        calibration: Training examples, for a file whose layers have 8 bits.
    """
    signature = _signature(model)
    expected = signature.function(*map(tf.constant, signature.samples))
    notes = _notes(model, expected)
    target.parent.mkdir(parents=True, exist_ok=True)
    with (
        files.replacing(target) as partial,
        tempfile.TemporaryDirectory(files.PARTIAL_SUFFIX, ".", target.parent) as folder,
    ):
        path = Path(folder, f"model{own.suffix}")  # Keras insists on the suffix.
        with _in_one_line(model, own):
            with placement.converting():
                traced = tf.function(signature.function, signature.inputs, autograph=False)
                checks.require_servable(model, traced.get_concrete_function())
                own.convert(_Whole(model, signature.function), signature.inputs[0], path)
            answers = own.open(path)[0](*signature.samples)
            checks.require_alike(f"In {own.runtime}, the file", answers, expected, _TOLERANCE)
            if calibration is not None:
                some = calibration.sample(_CALIBRATED_EXAMPLES)
                batches = [*inputs_of(some, model.spec.input, prepared=True)]
                own.quantise(path, batches, _quantised_layers(model))
            own.add_notes(path, notes)
            opened = PortableModel(path)
            opened.run(*signature.samples)
        yield opened
        path.replace(partial)
