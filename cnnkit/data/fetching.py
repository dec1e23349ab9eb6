"""How examples' places in a split become a batch's inputs and targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cnnkit.augment import Augmentation
from cnnkit.data.split import Split
from cnnkit.ops.datasets import Fetch, gathering
from cnnkit.optional import tf
from cnnkit.spec import Spec


@dataclass(frozen=True)
class Feed:
    """`count` examples, each of which needs `draws` uniform numbers."""

    inputs: Fetch
    targets: Fetch
    count: int
    draws: int = 0


def feed(split: Split, spec: Spec, augment: Sequence[Augmentation] = ()) -> Feed:
    augment = [*augment, *spec.input.own_augmentations()]
    targets = spec.output.fetch(split, spec.input, augment)
    draws = sum(step.draws for step in augment)
    return Feed(spec.input.fetch(split, augment), targets, len(split), draws)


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
