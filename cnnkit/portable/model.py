"""A portable file that is open in its own runtime."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit.data import Split
from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.inputs import Input
from cnnkit.models import provenance
from cnnkit.optional import tf
from cnnkit.portable.format import Format
from cnnkit.portable.litert import LiteRT
from cnnkit.portable.onnx import Onnx
from cnnkit.spec import Spec

NOTES_VERSION = 1
FORMATS: dict[str, Format] = {own.suffix: own for own in (Onnx(), LiteRT())}


def format_of(given: object) -> Format | None:
    """Return the format that a path's suffix stands for."""
    is_path = isinstance(given, str | os.PathLike) and "://" not in str(given)
    if not is_path or (path := Path(str(given)).expanduser()).is_dir():
        return None
    return FORMATS.get(path.suffix.lower())


def inputs_of(split: Split, input_spec: Input, prepared: bool = False) -> Iterator[np.ndarray]:
    """Yield a split in order, as batches that a portable file takes.

    Args:
        prepared: Whether pictures have been resized already, and so take little memory.
    """
    if (image := input_spec.as_image()) is None:
        yield from (input_spec.to_input(batch).numpy() for batch in split.prepared(input_spec))
        return
    # Pictures of more than 8 bits must be scaled by the model's range, as the prepared ones are.
    for pixels in split.prepared(image) if prepared or image.value_range else split.pixels():
        batch = pixels[None] if pixels.ndim == 3 else pixels
        batch = batch.repeat(3 // batch.shape[3], 3)
        step = max((1 << 20) // max(batch[0].size, np.prod(image.shape)), 1)
        yield from np.split(batch, range(step, len(batch), step))


def _as_served(values: np.ndarray) -> np.ndarray:
    """Give strings as TensorFlow does, as bytes in an array of objects. Each runtime differs."""
    if values.dtype.kind not in "OSU":
        return values
    texts = [text.encode() if isinstance(text, str) else bytes(text) for text in values.flat]
    return np.array(texts, object).reshape(values.shape)


class PortableModel:
    """It has a model's `spec` and `trained_on`, so it can be evaluated as a model is.

    Attributes:
        served: The outputs that the model's SavedModel would give too.
    """

    cross_validated = None

    def __init__(self, given: str | os.PathLike[str]) -> None:
        path = Path(given).expanduser()
        if not path.is_file():
            raise MissingPathError(f"{given} does not exist. Write it with `cnnkit export`.")
        self.name, self._format = str(given), FORMATS[path.suffix.lower()]
        try:
            self._run, notes = self._format.open(path)
        except CnnkitError, OSError:
            raise
        except Exception as error:  # The runtimes have their own kinds.
            raise CnnkitError(
                f"{given} is damaged, or is no file for {self._format.runtime}."
            ) from error
        if not (own := notes.get("cnnkit")):
            raise CnnkitError(f"{given} is not a model that cnnkit exported.")
        if own["version"] > NOTES_VERSION:
            raise CnnkitError(f"{given} was written by a newer cnnkit. Upgrade cnnkit.")
        self.spec, self.served = Spec.from_config(own["spec"]), own["served"]
        self.trained_on = provenance.decoded(own["trained_on"])

    def run(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        return {name: _as_served(values) for name, values in self._run(batch).items()}

    def _answers_in(self, outputs: dict[str, np.ndarray]) -> np.ndarray:
        answers = outputs[self.spec.output.answers_key]
        return answers[:, None] if answers.ndim == 1 else answers

    def outputs_for(self, batch: Any) -> dict[str, Any]:
        """Take sentences or WAV files, which are prepared here. A long sound has many stretches."""

        def network(inputs: tf.Tensor) -> tf.Tensor:
            outputs = self.run(inputs.numpy())
            unknown = outputs.get("unknown", np.zeros(len(inputs)))
            return tf.constant(np.c_[self._answers_in(outputs), unknown], tf.float32)

        rows = self.spec.input.answer(network, tf.constant(batch))
        answers, unknown = rows[:, :-1], rows[:, -1] > 0.5
        served = {self.spec.output.answers_key: answers, **self.spec.output.served(answers)}
        return {name: values.numpy() for name, values in (served | {"unknown": unknown}).items()}

    def answers(self, split: Split) -> Iterator[np.ndarray]:
        """Yield the answers for a split, batch by batch."""
        if self.spec.input.as_image():
            outputs = map(self.run, inputs_of(split, self.spec.input))
        else:
            outputs = map(self.outputs_for, self.spec.input.batches(split))
        return map(self._answers_in, outputs)
