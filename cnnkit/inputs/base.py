"""What every kind of input can be asked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from cnnkit.augment.base import Augmentation, with_noise
from cnnkit.errors import CnnkitError
from cnnkit.ops.datasets import Fetch, gathering
from cnnkit.optional import tf

if TYPE_CHECKING:
    from cnnkit.data import Split
    from cnnkit.data.examples import Examples
    from cnnkit.inputs.image import ImageInput

type TensorSpecs = list[tf.TensorSpec]
type Tensors = dict[str, tf.Tensor]
# From a batch of a model's inputs to its answers.
type Network = Callable[[tf.Tensor], tf.Tensor]
# From those answers to the outputs that are served.
type Outputs = Callable[[tf.Tensor], Tensors]


@dataclass(frozen=True)
class Signature:
    """A function of named inputs, and a batch on which it is checked and warmed up."""

    inputs: TensorSpecs
    function: Callable[..., Tensors]
    samples: list[np.ndarray]

    def named_samples(self) -> Mapping[str, np.ndarray]:
        return {spec.name: sample for spec, sample in zip(self.inputs, self.samples, strict=True)}


@dataclass(frozen=True)
class Input:
    """How an example becomes a model's input. A subclass's fields are stored in the model.

    An example is decoded once, into a canvas. Each epoch takes its input from that.

    Attributes:
        noun: What messages call the examples.
        tensor_name: The input of an export's `tensor` signature.
        usual_range: Of the input's values.
        is_scaled: Whether `adapt` fits a `Scaling` layer to it.
        is_augmented: Whether a recipe may augment it.
    """

    kind: ClassVar[str]
    noun: ClassVar[str]
    tensor_name: ClassVar[str]
    dtype: ClassVar[str] = "float32"
    canvas_dtype: ClassVar[str] = "uint8"
    usual_range: ClassVar[tuple[int, int]] = (0, 255)
    is_scaled: ClassVar[bool] = False
    is_augmented: ClassVar[bool] = False

    if TYPE_CHECKING:

        @property
        def shape(self) -> tuple[Any, ...]: ...

        @property
        def canvas(self) -> tuple[int, ...]: ...

        @property
        def crop(self) -> tuple[int, int]: ...

    def in_words(self) -> str:
        raise NotImplementedError

    def as_image(self) -> ImageInput | None:
        """Return this input, if it is one picture."""
        return None

    @classmethod
    def measures(cls, split: Split) -> dict[str, Any]:
        """Return the sizes of these examples, such as each one's width and height."""
        return {}

    # Fitting it to data.

    def reshaped(self, shape: Iterable[int] | None) -> Self:
        """Return this input with the `input_shape` that a builder was given."""
        raise NotImplementedError

    def builder_arguments(self, split: Split) -> dict[str, Any]:
        """Return the arguments that suit a new network with this default input to the data."""
        return {}

    def adapted(self, split: Split, options: Mapping[str, Any]) -> Self:
        """Return this input fitted to training data. `options` are the builder's."""
        return self

    def with_range_of(self, examples: Examples) -> Self:
        """Return this input with the scale that pictures of more than 8 bits need."""
        return self

    def for_training(self, whole: bool) -> Self:
        """Return the input with which a recipe trains. With `whole`, nothing is cut off."""
        return self

    # From examples to batches.

    @property
    def stored(self) -> Input:
        """The input for which examples are prepared."""
        return self

    def own_augmentations(self) -> list[Augmentation]:
        """Return the steps that make examples, and so follow all others in every split."""
        return []

    def to_input(self, canvases: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def accepted(self, batch: Any) -> Any:
        """Return a batch that was given to the model itself, in the form that its layers take."""
        return batch

    def from_array(self, batch: np.ndarray) -> np.ndarray:
        """Return an array that was given to the model itself, in the scale of its pipeline."""
        return batch

    def _augmented(self, canvases: tf.Tensor) -> tf.Tensor:
        if canvases.shape[1:] not in (self.canvas, (*self.crop, self.canvas[2])):
            raise CnnkitError(
                f"`augment` gives examples of shape {tuple(canvases.shape[1:])}, but the model "
                f"takes {self.shape}."
            )
        return self.to_input(canvases)

    def fetch(self, split: Split, augment: Sequence[Augmentation]) -> Fetch:
        store, rows = split.examples.prepared(self.stored), gathering(split.rows)

        # Compiled as one, the steps pass over the pixels far fewer times.
        @tf.function(jit_compile=bool(augment), autograph=False)
        def transform(canvases: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
            for step, share in with_noise(augment, noise):
                canvases = step.apply(canvases, share)
            return self._augmented(canvases)

        # Traced here, so that a wrong size is reported plainly and not from inside tf.data.
        traced = transform.get_concrete_function(
            tf.TensorSpec((None, *self.stored.canvas), self.stored.canvas_dtype),
            tf.TensorSpec((None, sum(step.draws for step in augment))),
        )
        return lambda places, noise: traced(store.gather(rows(places, noise)), noise)

    # Answering.

    def fixed_noise(self, count: int) -> tf.Tensor:
        """Return the uniform numbers that `own_augmentations` have in `batches`."""
        draws = sum(step.draws for step in self.own_augmentations())
        return tf.random.stateless_uniform((count, draws), (0, 0))

    def batches(self, split: Split) -> Iterator[Any]:
        """Yield a split in order, as `answer` takes it."""
        return split.prepared(self)

    def answer(self, network: Network, batch: tf.Tensor) -> tf.Tensor:
        return network(self.to_input(batch))

    def answering(self, ten_crop: bool) -> Callable[[Network, tf.Tensor], tf.Tensor]:
        """Return `answer`, or its form with ten crops. Any error comes now, not in a trace."""
        if ten_crop:
            raise CnnkitError(f"Ten-crop is for pictures, and this model takes {self.in_words()}.")
        return self.answer

    def signature(self, network: Network, outputs: Outputs, ten_crop: bool) -> Signature:
        """Return what an export takes by default. Here that is a string for each example."""
        answer, (name, samples) = self.answering(ten_crop), self.served_samples()

        def served(strings: tf.Tensor) -> Tensors:
            return outputs(answer(network, tf.ensure_shape(strings, (None,))))

        return Signature([tf.TensorSpec((None,), tf.string, name)], served, [samples])

    def tensor_signature(self, network: Network, outputs: Outputs) -> Signature:
        """Take what the model's first layer takes."""

        def served(inputs: tf.Tensor) -> Tensors:
            # The server does not compare a request's shape with the signature's.
            return outputs(network(tf.ensure_shape(inputs, (None, *self.shape))))

        shape = (1, *(side or 9 for side in self.shape))
        sample = np.random.default_rng(0).uniform(*self.usual_range, shape).astype(self.dtype)
        return Signature(
            [tf.TensorSpec((None, *self.shape), self.dtype, self.tensor_name)], served, [sample]
        )

    def portable_signature(self, network: Network, outputs: Outputs) -> Signature:
        """Return what an ONNX or LiteRT file takes, since those runtimes decode no files."""
        return self.tensor_signature(network, outputs)

    def portable_notes(self) -> dict[str, Any]:
        """Return what a user of such a file needs in order to prepare its input."""
        return {}

    def served_samples(self) -> tuple[str, np.ndarray]:
        """Return the name of the default signature's input, and a batch for it."""
        raise NotImplementedError
