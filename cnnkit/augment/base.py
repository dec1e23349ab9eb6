"""What all augmentations share: randomness, masks, single images and compilation."""

import random
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from cnnkit.errors import CnnkitError
from cnnkit.optional import tf

# In a mask, a pixel that has no class.
UNLABELLED = 255


class Augmentation:
    """A transform that is a pure function of each image and a few uniform numbers.

    A subclass sets `draws` and writes `apply`, with ops that XLA can compile.

    Args:
        seed: Fixes the sequence of draws over calls. Inside `pipeline`, its seed is used instead.

    >>> class Invert(cnnkit.augment.Augmentation):
    ...     draws = 1
    ...     def apply(self, images, noise):
    ...         return tf.where(noise[:, :, None, None] < 0.5, 255 - images, images)
    >>> Invert()(np.zeros((4, 8, 8, 3), "uint8")).shape
    TensorShape([4, 8, 8, 3])
    """

    draws: int

    def __init__(self, seed: int | None = None) -> None:
        self._seed = random.getrandbits(31) if seed is None else seed

    def apply(self, images: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Transform a batch, given a row of `draws` numbers in [0, 1) for each image."""
        raise NotImplementedError

    def apply_to_masks(self, masks: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Move masks as `apply` moves their images."""
        return masks

    @cached_property
    def _generator(self) -> tf.random.Generator:
        # A generator goes on from epoch to epoch. A seeded op would start again in each.
        with tf.init_scope(), tf.device("CPU"):
            return tf.random.Generator.from_seed(self._seed)

    @cached_property
    def _compiled(self) -> Any:
        return tf.function(self.apply, jit_compile=True, autograph=False)

    def __call__(self, images: Any, targets: Any = None, seed: Any = None) -> Any:
        """Transform a batch or one image. With `targets`, return both; masks follow their images.

        Args:
            seed: An integer or a pair of integers. Equal seeds give equal results.
        """
        images = tf.convert_to_tensor(images)
        rank = images.shape.rank
        if rank not in (2, 3, 4):
            raise CnnkitError(f"`images` must be an image or a batch; got shape {images.shape}.")
        single = rank == 2 or (rank == 3 and images.shape[-1] in (1, 3, 4, None))
        batch = _as_batch(images, single)
        shape = (tf.shape(batch)[0], self.draws)
        if seed is None:
            noise = self._generator.uniform(shape)
        else:
            pair = tf.broadcast_to(tf.cast(seed, tf.int64), [2])
            noise = tf.random.stateless_uniform(shape, pair)
        # XLA compiles anew for each size, which pays only in a graph whose images have one size.
        compiles = not tf.executing_eagerly() and batch.shape[1:].is_fully_defined()
        result = _like((self._compiled if compiles else self.apply)(batch, noise), images, single)
        if targets is None:
            return result

        def follow(target: Any) -> Any:
            sides = tf.TensorShape(getattr(target, "shape", ()))[0 if single else 1 :][:2]
            if sides.rank != 2 or not sides.is_compatible_with(batch.shape[1:3]):
                return target
            mask = tf.convert_to_tensor(target)
            return _like(self.apply_to_masks(_as_batch(mask, single), noise), mask, single)

        return result, tf.nest.map_structure(follow, targets)


def _as_batch(images: tf.Tensor, single: bool) -> tf.Tensor:
    batch = images[None] if single else images
    return batch[..., None] if batch.shape.rank == 3 else batch


def _like(batch: tf.Tensor, original: tf.Tensor, single: bool) -> tf.Tensor:
    result = batch[0] if single else batch
    return result[..., 0] if result.shape.rank > original.shape.rank else result


def sizes(images: tf.Tensor) -> list[Any]:
    """Return the shape, with plain integers where it is known."""
    dynamic = tf.shape(images)
    return [dynamic[axis] if size is None else size for axis, size in enumerate(images.shape)]


def with_noise(steps: Sequence[Augmentation], noise: tf.Tensor) -> list[tuple[Augmentation, Any]]:
    """Give each step its own columns of the uniform numbers."""
    parts = tf.split(noise, [step.draws for step in steps], 1) if steps else []
    return list(zip(steps, parts, strict=True))
