"""ConvNeXt-T. Liu, Mao, Wu, Feichtenhofer, Darrell and Xie 2022, section 3 and table 9."""

from typing import Any

import keras
import numpy as np
from keras.layers import Add, Concatenate, DepthwiseConv2D, Dropout, GlobalAveragePooling2D

from cnnkit import initializers
from cnnkit.inputs import ImageInput
from cnnkit.layers import Conv2D, Dense, LayerNormalization, LayerScale, Scaling
from cnnkit.models import decoder, imagenet
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import RIDGE_HEAD, WARP_AND_FLIP, Recipe, Stage, tuning_from
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores

WIDTHS, DEPTHS = (96, 192, 384, 768), (3, 3, 9, 3)
# In training, the last block is left out for this share of the examples, and earlier ones for less.
STOCHASTIC_DEPTH = 0.1


def _norm(name: str) -> LayerNormalization:
    return LayerNormalization(epsilon=1e-6, name=name)


def _block(x: Any, drop_rate: float, name: str, start: Any) -> Any:
    width = x.shape[-1]
    y = DepthwiseConv2D(7, padding="same", depthwise_initializer=start(), name=f"{name}_depthwise")(
        x
    )
    y = _norm(f"{name}_norm")(y)
    y = Dense(4 * width, "gelu", kernel_initializer=start(), name=f"{name}_expand")(y)
    y = Dense(width, kernel_initializer=start(), name=f"{name}_project")(y)
    y = LayerScale(1e-6, name=f"{name}_scale")(y)
    y = Dropout(drop_rate, noise_shape=(None, 1, 1, 1), name=f"{name}_drop")(y)
    return Add(name=f"{name}_sum")([x, y])


def convnext_tiny(
    classes: Any = 1000,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = None,
    multiscale: bool = False,
) -> Model:
    """Build ConvNeXt-T. `weights` takes "imagenet", a run folder or a `.keras` file.

    By default, kernels start from a truncated normal distribution with a deviation of 0.02.
    With `multiscale`, the head also sees the means of the two stages before the last. They keep the
    textures and the sizes that ImageNet's classes do not need. For masks, a decoder joins
    the maps of all four stages.

    >>> cnnkit.models.convnext_tiny(input_shape=(64, 64, 3), include_top=False).output_shape
    (None, 2, 2, 768)
    """

    def start() -> Any:
        """Return a new initializer, since one that is used again draws the same numbers."""
        if kernel_initializer is None:
            return keras.initializers.TruncatedNormal(stddev=0.02)
        return initializers.get(kernel_initializer)

    between_stages, gives_maps = {}, CONVNEXT_TINY.task_for(classes).rank == 4

    def body(x: Any) -> Any:
        drop_rates = iter(np.linspace(0, STOCHASTIC_DEPTH, sum(DEPTHS)).tolist())
        x = Scaling(centre=120, spread=64, name="scaling")(x)
        x = Conv2D(WIDTHS[0], 4, 4, kernel_initializer=start(), name="stem")(x)
        x = _norm("stem_norm")(x)
        for stage, (width, depth) in enumerate(zip(WIDTHS, DEPTHS, strict=True), 2):
            if stage > 2:
                x = between_stages[stage] = _norm(f"down{stage}_norm")(x)
                x = Conv2D(width, 2, 2, kernel_initializer=start(), name=f"down{stage}")(x)
            for i in range(1, depth + 1):
                x = _block(x, next(drop_rates), f"res{stage}_{i}", start)
        if multiscale and gives_maps:
            return decoder.decoded(_norm("last_norm")(x), [between_stages[n] for n in (5, 4, 3)])
        return x

    def top(x: Any, task: Classes) -> Any:
        x = GlobalAveragePooling2D(name="pooled")(x)
        x = _norm("pooled_norm")(x)
        if multiscale:
            means = [
                GlobalAveragePooling2D(name=f"pooled{n - 1}")(between_stages[n]) for n in (5, 4)
            ]
            x = Concatenate(name="all_pooled")([x, *means])
        return scores(Dense(task.units, kernel_initializer=start(), name="fc")(x))

    options = {"multiscale": True} if multiscale else {}
    return CONVNEXT_TINY.assemble(
        body, top, classes, input_shape, weights, include_top, classifier_activation, options
    )


def _keys_in_timm() -> dict[str, str]:
    keys = {"stem": "stem.0", "stem_norm": "stem.1", "pooled_norm": "head.norm", "fc": "head.fc"}
    for stage, depth in enumerate(DEPTHS):
        keys[f"down{stage + 2}_norm"] = f"stages.{stage}.downsample.0"
        keys[f"down{stage + 2}"] = f"stages.{stage}.downsample.1"
        for block in range(depth):
            ours, theirs = f"res{stage + 2}_{block + 1}", f"stages.{stage}.blocks.{block}"
            keys[f"{ours}_depthwise"] = f"{theirs}.conv_dw"
            keys[f"{ours}_norm"] = f"{theirs}.norm"
            keys[f"{ours}_expand"] = f"{theirs}.mlp.fc1"
            keys[f"{ours}_project"] = f"{theirs}.mlp.fc2"
            keys[f"{ours}_scale"] = f"{theirs}.gamma"
    return keys


CONVNEXT_TINY = Family(
    name="convnext_tiny",
    builder=convnext_tiny,
    year=2022,
    source="Liu et al., A ConvNet for the 2020s",
    input=ImageInput(shape=(224, 224, 3), resize=(256, 256)),
    parameters=28_589_128,
    assumptions=(
        "The 1x1 convolutions are dense layers on the last axis, which is the same thing.",
        "The `paper` recipe has crops and flips, but no RandAugment, Mixup, CutMix, erasing or "
        "averaging of weights. It warms up for 15 epochs, not 20, and decays every weight.",
    ),
    recipes={
        "fast": Recipe(
            scaling="z_score",
            whole_pictures=True,
            stages=(
                Stage(
                    epochs=30,
                    batch_size=32,
                    learning_rate=5e-4,
                    weight_decay=0.05,
                    augment=WARP_AND_FLIP,
                ),
            ),
        ),
        "paper": Recipe(
            scaling="z_score",
            stages=(
                Stage(
                    epochs=300,
                    batch_size=4096,
                    learning_rate=4e-3,
                    weight_decay=0.05,
                    smoothing=0.1,
                    augment={"crop": {}, "flip": {}},
                ),
            ),
        ),
    },
    head=RIDGE_HEAD,
    tuning=tuning_from("down5_norm"),
    transfer="auto",
    pretrained={"imagenet": imagenet.from_timm("convnext_tiny.in12k_ft_in1k", _keys_in_timm())},
    serves_features=True,
    stride=32,
    least_side=96,
)
