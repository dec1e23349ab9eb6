"""A sound as a model's input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from cnnkit import batching
from cnnkit.errors import CnnkitError
from cnnkit.inputs.base import Input, Network
from cnnkit.inputs.stretches import PEAK, samples, stretches
from cnnkit.ops import loops
from cnnkit.optional import tf

if TYPE_CHECKING:
    from cnnkit.data import Split

_SHORTEST_CLIP_SECONDS = 0.25
_MOST_STRETCHES = 8
_SAMPLES_AT_ONCE = 1 << 22


def _rates_and_seconds(split: Split) -> np.ndarray:
    return np.transpose(split.examples.rates_and_seconds(split.sample(500).rows))


@dataclass(frozen=True)
class AudioInput(Input):
    """A stretch of a sound, in one channel, with its peak at 1. A long sound has many.

    A prepared sound has the shape of a picture, with a row for each of the `stretches` that
    training draws from, and a margin for random crops.
    """

    kind = tensor_name = "audio"
    noun = "sounds"
    canvas_dtype = "int16"
    usual_range = (-1, 1)
    is_augmented = True

    samples: int
    sample_rate: int
    stretches: int = 1

    @property
    def shape(self) -> tuple[int]:
        return (self.samples,)

    @property
    def crop(self) -> tuple[int, int]:
        return (1, self.samples)

    @property
    def canvas(self) -> tuple[int, int, int]:
        return (self.stretches, self.samples + self.samples // 8, 1)

    def reshaped(self, shape: Iterable[int] | None) -> AudioInput:
        new = self.shape if shape is None else tuple(shape)
        if len(new) != 1 or not isinstance(new[0], Integral) or new[0] < 1:
            raise CnnkitError(f"`input_shape` must be (samples,); got {new}.")
        return AudioInput(int(new[0]), self.sample_rate)

    def in_words(self) -> str:
        return f"stretches of {self.samples / self.sample_rate:.3g} s, at {self.sample_rate:,} Hz"

    @classmethod
    def measures(cls, split: Split) -> dict[str, Any]:
        rates, seconds = _rates_and_seconds(split)
        return {"seconds": seconds, "hertz": rates}

    def builder_arguments(self, split: Split) -> dict[str, Any]:
        rates, seconds = _rates_and_seconds(split)
        rate = min(int(np.percentile(rates, 50, method="lower")), self.sample_rate)
        longest = self.samples / self.sample_rate
        clip = np.clip(np.percentile(seconds, 95), _SHORTEST_CLIP_SECONDS, longest)
        return {"sample_rate": rate, "input_shape": (round(clip * rate),)}

    def adapted(self, split: Split, options: Mapping[str, Any]) -> AudioInput:
        clips = np.percentile(_rates_and_seconds(split)[1], 90) * self.sample_rate / self.samples
        return replace(self, stretches=int(np.clip(round(clips), 1, _MOST_STRETCHES)))

    def to_input(self, canvases: tf.Tensor) -> tf.Tensor:
        start = (canvases.shape[2] - self.samples) // 2
        return tf.cast(canvases[:, 0, start : start + self.samples, 0], tf.float32) / PEAK

    def batches(self, split: Split) -> Iterator[Any]:
        sounds = split.examples.contents(split.rows)
        return batching.by_size(sounds, len, 64, batching.MOST_FILE_BYTES)

    def answer(self, network: Network, batch: tf.Tensor) -> tf.Tensor:
        """Take WAV files, and give the mean over each one's stretches, by how much is audible."""

        def of_file(number: tf.Tensor) -> list[tf.Tensor]:
            canvases, shares = stretches(batch[number], self)
            return [canvases, shares, tf.fill(tf.shape(shares), number)]

        dtypes = [tf.int16, tf.float32, tf.int32]
        canvases, shares, files = loops.joined(of_file, tf.size(batch), dtypes)
        rows = min(max(_SAMPLES_AT_ONCE // self.samples, 1), 64)
        values = loops.in_pieces(lambda some: network(self.to_input(some)), canvases, rows)
        shares = tf.reshape(shares, [-1] + [1] * (values.shape.rank - 1))
        return tf.math.segment_sum(values * shares, files)

    def portable_notes(self) -> dict[str, Any]:
        return {"sample_rate": self.sample_rate}

    def served_samples(self) -> tuple[str, np.ndarray]:
        return "bytes", samples()
