"""Shuffle, crop, flip and PCA colour, from uint8 pictures in memory to float32 batches."""

from typing import Any

import cnnkit  # Also for the peers, which so get the same TensorFlow settings.

# isort: split
import keras
import numpy as np
import tensorflow as tf

from benchmarks.works import Pass, Work
from cnnkit.augment import PCAColor, RandomCrop, RandomFlip
from cnnkit.ops.datasets import without_autotuning

# The crop's side: the stored side, and the padding.
_SIZES = {227: (256, 0), 32: (32, 4)}


def prepare(work: Work, contender: str) -> tuple[Pass, Pass]:
    crop = int(work.network)
    (side, pad), count, colour = _SIZES[crop], work.batch * work.steps, PCAColor.imagenet()
    pixels = np.random.default_rng(0).integers(0, 256, (count, side, side, 3), "uint8")
    labels = np.arange(count) % 2
    axes = tf.constant((0.1 * np.sqrt(colour.eigenvalues) * colour.eigenvectors).T, tf.float32)
    layers = [keras.layers.RandomCrop(crop, crop), keras.layers.RandomFlip("horizontal")]

    def by_layers(x: Any, y: Any) -> Any:
        x = tf.pad(x, [(0, 0), (pad, pad), (pad, pad), (0, 0)]) if pad else x
        for layer in layers:
            x = layer(x, training=True)
        return x + (tf.random.normal((work.batch, 3)) @ axes)[:, None, None], y

    def by_example(x: Any, y: Any) -> Any:
        x = tf.pad(x, [(pad, pad), (pad, pad), (0, 0)]) if pad else x
        x = tf.image.random_flip_left_right(tf.image.random_crop(x, (crop, crop, 3)))
        return tf.cast(x, tf.float32) + tf.random.normal((1, 3)) @ axes, y

    if contender == "cnnkit":
        network = keras.Sequential(
            [keras.Input((crop, crop, 3)), keras.layers.GlobalMaxPool2D(), keras.layers.Dense(2)]
        )
        model = cnnkit.describe(network, 2, "0..255", resize=(side, side))
        train = cnnkit.data.load((pixels, labels), validation_fraction=0).train
        steps = [RandomCrop(crop, pad), RandomFlip(), colour]
        dataset = cnnkit.data.pipeline(train, model, work.batch, steps)
    else:
        examples = tf.data.Dataset.from_tensor_slices((pixels, labels)).shuffle(count)
        if contender == "keras":
            dataset = examples.batch(work.batch, True).map(by_layers, tf.data.AUTOTUNE)
        else:
            dataset = examples.map(by_example, tf.data.AUTOTUNE).batch(work.batch, True)
        # In passes this short, the wait for the autotuner to close would count against them.
        dataset = without_autotuning(dataset.prefetch(2))

    def run(steps: int = work.steps) -> dict[str, float]:
        return {"images": sum(len(y) for _, y in dataset.take(steps))}

    return lambda: run(1), run
