"""GoogLeNet. Szegedy et al. 2014, table 1."""

from typing import Any

import keras
from keras.layers import AveragePooling2D, Concatenate, Dropout, Flatten, GlobalAveragePooling2D

from cnnkit.inputs import ImageInput
from cnnkit.layers import (
    AuxiliaryHead,
    Conv2D,
    Dense,
    LocalResponseNormalization,
    MaxPooling2D,
    Scaling,
)
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import WARP_AND_FLIP, Recipe, Stage
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores

# The maps of: 1x1, 3x3 reduce, 3x3, 5x5 reduce, 5x5, pool projection.
MODULES = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}
POOLED_AFTER = {"3b": "pool3", "4e": "pool4"}
HEADS_ON = {"4a": "auxiliary1", "4d": "auxiliary2"}


def googlenet(
    classes: Any = 1000,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "glorot_uniform",
) -> Model:
    """Build GoogLeNet. It has one output; its two auxiliary heads add to the training loss.

    >>> cnnkit.models.googlenet(include_top=False).output_shape
    (None, 7, 7, 1024)
    """
    start = {"kernel_initializer": kernel_initializer}

    def conv(maps: int, size: int, name: str, strides: int = 1) -> Conv2D:
        return Conv2D(maps, size, strides, "same", activation="relu", name=name, **start)

    def pool(name: str, strides: int = 2) -> MaxPooling2D:
        return MaxPooling2D(3, strides, "same", name=name)

    def inception(x: Any, name: str, widths: tuple[int, ...]) -> Any:
        one, before_three, three, before_five, five, projection = widths
        branches = [
            conv(one, 1, f"{name}_1x1")(x),
            conv(three, 3, f"{name}_3x3")(conv(before_three, 1, f"{name}_3x3_reduce")(x)),
            conv(five, 5, f"{name}_5x5")(conv(before_five, 1, f"{name}_5x5_reduce")(x)),
            conv(projection, 1, f"{name}_pool_proj")(pool(f"{name}_pool", 1)(x)),
        ]
        return Concatenate(name=name)(branches)

    def auxiliary(x: Any, name: str) -> Any:
        head = [
            AveragePooling2D([min(side, 5) for side in x.shape[1:3]], 3, name="pool"),
            conv(128, 1, "conv"),
            Flatten(name="flatten"),
            Dense(1024, "relu", name="fc", **start),
            Dropout(0.7, name="dropout"),
            Dense(GOOGLENET.task_for(classes).units, name="classifier", **start),
        ]
        return AuxiliaryHead(keras.Sequential(head, name="head"), 0.3, name=name)(x)

    def body(x: Any) -> Any:
        x = conv(64, 7, "conv1", strides=2)(Scaling(centre=120, spread=64, name="scaling")(x))
        x = LocalResponseNormalization(name="norm1")(pool("pool1")(x))
        x = conv(192, 3, "conv2")(conv(64, 1, "conv2_reduce")(x))
        x = pool("pool2")(LocalResponseNormalization(name="norm2")(x))
        for module, widths in MODULES.items():
            x = inception(x, f"inception_{module}", widths)
            if module in POOLED_AFTER:
                x = pool(POOLED_AFTER[module])(x)
            if module in HEADS_ON and include_top and GOOGLENET.task_for(classes).rank == 2:
                x = auxiliary(x, HEADS_ON[module])
        return x

    def top(x: Any, task: Classes) -> Any:
        x = Dropout(0.4, name="dropout")(GlobalAveragePooling2D(name="pool5")(x))
        return scores(Dense(task.units, name="classifier", **start)(x))

    return GOOGLENET.assemble(
        body, top, classes, input_shape, weights, include_top, classifier_activation
    )


GOOGLENET = Family(
    name="googlenet",
    builder=googlenet,
    year=2014,
    source="Szegedy et al., Going deeper with convolutions",
    input=ImageInput(shape=(224, 224, 3), resize=(256, 256)),
    parameters=13_378_280,
    assumptions=(
        "The normalisation has AlexNet's constants.",
        "Where padding is odd, as in conv1 and the poolings, the extra pixel comes last.",
        "The `paper` recipe's first rate and weight decay are those of Caffe's replica; its batch "
        "and its length are ours.",
        "The `paper` recipe crops at one scale, and does not average its weights.",
    ),
    recipes={
        "fast": Recipe(
            (
                Stage(
                    epochs=8,
                    batch_size=16,
                    learning_rate=5e-4,
                    optimizer="muon",
                    augment=WARP_AND_FLIP,
                ),
            ),
            scaling="z_score",
            whole_pictures=True,
        ),
        "paper": Recipe(
            scaling="mean_subtraction",
            stages=(
                Stage(
                    epochs=250,
                    batch_size=32,
                    learning_rate=tuple(0.01 * 0.96 ** (epoch // 8) for epoch in range(250)),
                    optimizer="momentum",
                    weight_decay=2e-4,
                    augment={"crop": {}, "flip": {}, "pca_color": {}},
                ),
            ),
        ),
    },
    head=Stage(epochs=20, batch_size=32, learning_rate=1e-3, train_from="dropout"),
    stride=32,
    least_side=96,
)
