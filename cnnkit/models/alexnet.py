"""AlexNet. Krizhevsky, Sutskever and Hinton 2012, section 3.5."""

from collections.abc import Sequence
from typing import Any

import keras
from keras.layers import Dropout, Flatten

from cnnkit.inputs import ImageInput
from cnnkit.layers import Conv2D, Dense, LocalResponseNormalization, MaxPooling2D, Scaling
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import WARP_AND_FLIP, Recipe, Stage
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores

GAUSSIAN = {"class_name": "RandomNormal", "config": {"stddev": 0.01}}


def dense_top(x: Any, task: Classes, unit: dict[str, Any]) -> Any:
    """Add the three dense layers, which ZFNet and VGG kept."""
    x = Flatten(name="flatten")(x)
    x = Dropout(0.5, name="drop6")(Dense(4096, name="fc6", **unit)(x))
    x = Dropout(0.5, name="drop7")(Dense(4096, name="fc7", **unit)(x))
    last = Dense(task.units, kernel_initializer=unit["kernel_initializer"], name="fc8")
    return scores(last(x))


def alexnet(
    classes: Any = 1000,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "glorot_uniform",
    initial_bias: float = 0.0,
    towers: Sequence[str] | None = None,
) -> Model:
    """Build the 2012 network, with its two groups and its response normalisation.

    Args:
        initial_bias: Where the biases of conv2, conv4, conv5, fc6 and fc7 start. The paper's is 1.
        towers: Two devices, each of which computes half of every convolution's maps.

    >>> cnnkit.models.alexnet().count_params()
    60965224
    """
    plain = {"activation": "relu", "kernel_initializer": kernel_initializer}
    biased = {**plain, "bias_initializer": keras.initializers.Constant(initial_bias)}
    padded: dict[str, Any] = {"padding": "same", "devices": towers}

    def body(x: Any) -> Any:
        x = Scaling(centre=120, spread=64, name="scaling")(x)
        x = Conv2D(96, 11, strides=4, devices=towers, name="conv1", **plain)(x)
        x = MaxPooling2D(3, 2, name="pool1")(LocalResponseNormalization(name="norm1")(x))
        x = Conv2D(256, 5, groups=2, name="conv2", **padded, **biased)(x)
        x = MaxPooling2D(3, 2, name="pool2")(LocalResponseNormalization(name="norm2")(x))
        x = Conv2D(384, 3, name="conv3", **padded, **plain)(x)
        x = Conv2D(384, 3, groups=2, name="conv4", **padded, **biased)(x)
        x = Conv2D(256, 3, groups=2, name="conv5", **padded, **biased)(x)
        return MaxPooling2D(3, 2, name="pool5")(x)

    def top(x: Any, task: Classes) -> Any:
        return dense_top(x, task, biased)

    return ALEXNET.assemble(
        body, top, classes, input_shape, weights, include_top, classifier_activation
    )


ALEXNET = Family(
    name="alexnet",
    builder=alexnet,
    year=2012,
    source="Krizhevsky et al., ImageNet classification with deep convolutional neural networks",
    input=ImageInput(shape=(227, 227, 3), resize=(256, 256)),
    parameters=60_965_224,
    assumptions=(
        "The input is 227 wide: the paper's 224 does not give its 55x55 maps.",
        "The `paper` recipe subtracts each channel's mean, not a mean image.",
        "The validation error has stalled after three epochs without a gain.",
        "Dropout doubles its outputs in training, where the paper halves them in testing.",
    ),
    recipes={
        "fast": Recipe(
            scaling="z_score",
            whole_pictures=True,
            stages=(
                Stage(
                    epochs=30,
                    batch_size=32,
                    learning_rate=2e-4,
                    augment={**WARP_AND_FLIP, "pca_color": {}},
                ),
            ),
        ),
        "paper": Recipe(
            build={"kernel_initializer": GAUSSIAN, "initial_bias": 1.0},
            scaling="mean_subtraction",
            stages=(
                Stage(
                    epochs=90,
                    batch_size=128,
                    learning_rate=0.01,
                    optimizer="momentum",
                    weight_decay=5e-4,
                    schedule="plateau",
                    augment={"crop": {}, "flip": {}, "pca_color": {}},
                ),
            ),
        ),
    },
    head=Stage(epochs=20, batch_size=32, learning_rate=1e-3, train_from="drop7"),
    stride=32,
    least_side=99,
)
