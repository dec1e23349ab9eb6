"""How examples' places in a split become a batch's inputs and targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from cnnkit.augment import Augmentation
from cnnkit.augment.moving_objects import MovingObjects
from cnnkit.data.split import Split
from cnnkit.errors import CnnkitError
from cnnkit.inputs.kinds import to_input
from cnnkit.ops.framing import centre
from cnnkit.spec import UNLABELLED, FramePairInput, ImageInput, Input, Mask, Spec, TextInput, Vector

# From examples' places in their split and a row of uniform numbers for each, to a batch.
Fetch = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


@dataclass(frozen=True)
class Feed:
    """`count` examples, each of which needs `draws` uniform numbers."""

    inputs: Fetch
    targets: Fetch
    count: int
    draws: int = 0


def gathering(values: np.ndarray) -> Fetch:
    with tf.device("CPU"):
        stored = tf.constant(values)
    return lambda places, _: tf.gather(stored, places)


def _shares(
    augment: Sequence[Augmentation], noise: tf.Tensor
) -> list[tuple[Augmentation, tf.Tensor]]:
    parts = tf.split(noise, [step.draws for step in augment], 1) if augment else []
    return list(zip(augment, parts, strict=True))


def _inputs(split: Split, taken: Input, augment: Sequence[Augmentation]) -> Fetch:
    stored = taken.photos if isinstance(taken, FramePairInput) else taken
    store, rows = split.examples.prepared(stored), gathering(split.rows)
    if isinstance(stored, TextInput):
        if augment:
            raise CnnkitError("`augment` is for pictures and sounds; this model takes sentences.")
        to_input(tf.constant([""]), stored)  # Says now, not from inside tf.data, if it cannot.
        return lambda places, noise: to_input(store.gather(rows(places, noise)), stored)

    # Compiled as one, the steps pass over the pixels far fewer times.
    @tf.function(jit_compile=bool(augment), autograph=False)
    def transform(canvases: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        for step, share in _shares(augment, noise):
            canvases = step.apply(canvases, share)
        if isinstance(taken, FramePairInput):
            return tf.ensure_shape(canvases, (None, *taken.shape))
        if canvases.shape[1:] not in (stored.canvas, (*stored.crop, stored.canvas[2])):
            raise CnnkitError(
                f"`augment` gives examples of shape {tuple(canvases.shape[1:])}, but the model "
                f"takes {taken.shape}."
            )
        return to_input(canvases, taken)

    # Traced here, so that a wrong size is reported plainly and not from inside tf.data.
    traced = transform.get_concrete_function(
        tf.TensorSpec((None, *stored.canvas), stored.canvas_dtype),
        tf.TensorSpec((None, sum(step.draws for step in augment))),
    )
    return lambda places, noise: traced(store.gather(rows(places, noise)), noise)


def _masks(split: Split, image: ImageInput, output: Mask, augment: Sequence[Augmentation]) -> Fetch:
    store, rows = split.prepared_masks(image), gathering(split.rows)
    numbers = np.full(256, UNLABELLED, "int32")
    numbers[: len(split.class_names)] = split.numbering(output, every_class=True)

    def fetch(places: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        masks = store.gather(rows(places, noise))
        for step, share in _shares(augment, noise):
            masks = step.apply_to_masks(masks, share)
        return tf.gather(numbers, tf.cast(centre(masks, *image.crop)[..., 0], tf.int32))

    return fetch


def feed(split: Split, spec: Spec, augment: Sequence[Augmentation] = ()) -> Feed:
    if isinstance(spec.input, FramePairInput):
        augment = [*augment, pairs := MovingObjects(spec.input)]
        targets: Fetch = lambda _, noise: pairs.maps(noise[:, -pairs.draws :])  # noqa: E731
    elif isinstance(spec.output, Mask):
        targets = _masks(split, spec.image, spec.output, augment)
    elif isinstance(spec.output, Vector) and split.vectors is not None:
        targets = gathering(split.vectors)
    else:
        targets = gathering(split.labels_for(spec.output))
    draws = sum(step.draws for step in augment)
    return Feed(_inputs(split, spec.input, augment), targets, len(split), draws)


def in_pairs(single: Feed, labels: np.ndarray) -> Feed:
    """Follow each batch by a partner for each example: of its own class half of the time."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    starts = (np.cumsum(sizes) - sizes)[labels]
    facts = gathering(
        np.stack([starts, sizes[labels], np.argsort(order) - starts], 1).astype("int32")
    )
    by_class = gathering(order.astype("int32"))

    def doubled(fetch: Fetch) -> Fetch:
        def both(places: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
            start, size, rank = tf.unstack(facts(places, noise), axis=1)
            same = noise[:, 0] < 0.5
            choices = tf.cast(tf.where(same, size - 1, len(labels) - size), tf.float32)
            step = tf.cast(noise[:, 1] * choices, tf.int32)
            place = tf.where(
                same, start + (rank + 1 + step) % size, (start + size + step) % len(labels)
            )
            noises = tf.concat(tf.split(noise[:, 2:], 2, 1), 0)
            return fetch(tf.concat([places, by_class(place, noise)], 0), noises)

        return both

    return Feed(doubled(single.inputs), doubled(single.targets), single.count, 2 + 2 * single.draws)
