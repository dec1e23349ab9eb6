"""ZFNet. Zeiler and Fergus 2014, figure 3."""

import math
from typing import Any

import keras

from cnnkit.inputs import ImageInput
from cnnkit.layers import Conv2D, LocalResponseNormalization, MaxPooling2D, Padding, Scaling
from cnnkit.models.alexnet import ALEXNET, GAUSSIAN, dense_top
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import WARP_AND_FLIP, Recipe, Stage
from cnnkit.tasks import Classes

LARGEST_RMS = 0.1


def zfnet(
    classes: Any = 1000,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "glorot_uniform",
) -> Model:
    """Build ZFNet. After each step, a filter whose RMS is above 0.1 is scaled back to it.

    >>> cnnkit.models.zfnet(include_top=False).output_shape
    (None, 6, 6, 256)
    """
    unit = {"activation": "relu", "kernel_initializer": kernel_initializer}

    def conv(x: Any, name: str, maps: int, size: int, strides: int, padding: str) -> Any:
        length = LARGEST_RMS * math.sqrt(size * size * x.shape[-1])
        cap = keras.constraints.MaxNorm(length, axis=[0, 1, 2])
        return Conv2D(maps, size, strides, padding, kernel_constraint=cap, name=name, **unit)(x)

    def body(x: Any) -> Any:
        x = Padding(1, name="border")(Scaling(centre=120, spread=64, name="scaling")(x))
        x = MaxPooling2D(3, 2, "same", name="pool1")(conv(x, "conv1", 96, 7, 2, "valid"))
        x = LocalResponseNormalization(name="norm1")(x)
        x = MaxPooling2D(3, 2, "same", name="pool2")(conv(x, "conv2", 256, 5, 2, "valid"))
        x = LocalResponseNormalization(name="norm2")(x)
        x = conv(x, "conv3", 384, 3, 1, "same")
        x = conv(x, "conv4", 384, 3, 1, "same")
        return MaxPooling2D(3, 2, name="pool5")(conv(x, "conv5", 256, 3, 1, "same"))

    def top(x: Any, task: Classes) -> Any:
        return dense_top(x, task, unit)

    return ZFNET.assemble(
        body, top, classes, input_shape, weights, include_top, classifier_activation
    )


_CROPS: dict[str, Any] = {"crop": {}, "flip": {}}

ZFNET = Family(
    name="zfnet",
    builder=zfnet,
    year=2013,
    source="Zeiler and Fergus, Visualizing and understanding convolutional networks",
    input=ImageInput(shape=(224, 224, 3), resize=(256, 256)),
    parameters=62_357_608,
    assumptions=(
        "conv1 is padded by 1 and the first two poolings round up, to give the paper's sizes.",
        "The normalisation across maps has AlexNet's constants.",
        'Weights "initialised to 0.01" are drawn with that deviation.',
        "The `paper` recipe subtracts each channel's mean, not a mean image.",
    ),
    recipes={
        "fast": Recipe(
            (Stage(epochs=10, batch_size=32, learning_rate=1.5e-4, augment=WARP_AND_FLIP),),
            scaling="z_score",
            whole_pictures=True,
        ),
        "paper": Recipe(
            build={"kernel_initializer": GAUSSIAN},
            scaling="mean_subtraction",
            stages=(
                Stage(
                    epochs=70,
                    batch_size=128,
                    learning_rate=0.01,
                    optimizer="momentum",
                    schedule="plateau",
                    augment=_CROPS,
                ),
            ),
        ),
    },
    head=ALEXNET.head,
    stride=32,
    least_side=96,
)
