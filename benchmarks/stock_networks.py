"""The same networks from Keras's own layers, as a user writes them."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

C3_ROWS = "012 123 234 345 045 015 0123 1234 2345 0345 0145 0125 0134 1245 0235 012345"


def squash(x: Any) -> Any:
    return 1.7159 * keras.ops.tanh(x * (2 / 3))


def lenet5() -> keras.Model:
    table = np.array([[str(s) in row for row in C3_ROWS.split()] for s in range(6)], "float32")
    centres = np.random.default_rng(0).choice([-1, 1], (10, 84)).astype("float32")

    def subsampling() -> list[keras.Layer]:
        return [layers.AveragePooling2D(2), layers.DepthwiseConv2D(1, activation=squash)]

    return keras.Sequential(
        [
            keras.Input((32, 32, 1)),
            layers.Rescaling(1 / 200, -0.1),
            *(layers.Conv2D(6, 5, activation=squash), *subsampling()),
            layers.Conv2D(16, 5, activation=squash, kernel_constraint=lambda w: w * table),
            *(
                *subsampling(),
                layers.Flatten(),
                layers.Dense(120, squash),
                layers.Dense(84, squash),
            ),
            layers.Lambda(lambda x: -keras.ops.sum((x[:, None] - centres) ** 2, -1)),
            layers.Activation("softmax"),
        ]
    )


def alexnet(servable: bool = False) -> keras.Model:
    """`servable` splits the groups by hand, since `groups=2` needs XLA and TF Serving lacks it."""

    def conv(x: Any, maps: int, size: int, groups: int) -> Any:
        if servable and groups == 2:
            return layers.Concatenate()(
                [conv(half, maps // 2, size, 1) for half in keras.ops.split(x, 2, -1)]
            )
        return layers.Conv2D(maps, size, padding="same", groups=groups, activation="relu")(x)

    def norm_and_pool(x: Any) -> Any:
        return layers.MaxPooling2D(3, 2)(layers.Lambda(lambda x: tf.nn.lrn(x, 2, 2, 1e-4, 0.75))(x))

    pixels = keras.Input((227, 227, 3))
    x = layers.Conv2D(96, 11, 4, activation="relu")(layers.Rescaling(1 / 64, -120 / 64)(pixels))
    x = norm_and_pool(conv(norm_and_pool(x), 256, 5, 2))
    x = conv(conv(conv(x, 384, 3, 1), 384, 3, 2), 256, 3, 2)
    x = layers.Flatten()(layers.MaxPooling2D(3, 2)(x))
    for _ in range(2):
        x = layers.Dropout(0.5)(layers.Dense(4096, "relu")(x))
    return keras.Model(pixels, layers.Dense(1000, "softmax")(x))


NETWORKS: dict[str, Any] = {
    "lenet5": lenet5,
    "alexnet": alexnet,
    "vgg16": lambda: keras.applications.VGG16(weights=None),
}
