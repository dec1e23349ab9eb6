"""ResNet. He, Zhang, Ren and Sun 2015, table 1."""

from collections.abc import Callable
from typing import Any

import keras
from keras.layers import Add, BatchNormalization, GlobalAveragePooling2D, ReLU

from cnnkit.inputs import ImageInput
from cnnkit.layers import Conv2D, Dense, MaxPooling2D, Padding, Scaling
from cnnkit.models import imagenet
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import RIDGE_HEAD, WARP_AND_FLIP, Recipe, Stage, tuning_from
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores

WIDTHS = (64, 128, 256, 512)
# A block's convolutions: each one's size, and its maps as a multiple of the stage's width.
BASIC, BOTTLENECK = ((3, 1), (3, 1)), ((1, 1), (3, 1), (1, 4))
# Name: its kind of block, the blocks in each stage, and the count of weights.
VARIANTS = {
    "resnet18": (BASIC, (2, 2, 2, 2), 11_689_512),
    "resnet34": (BASIC, (3, 4, 6, 3), 21_797_672),
    "resnet50": (BOTTLENECK, (3, 4, 6, 3), 25_557_032),
}


def _normalised_conv(x: Any, maps: int, size: int, stride: int, name: str, start: Any) -> Any:
    # With a stride, Keras's "same" would pad one side more than the other.
    if stride > 1 and size > 1:
        x = Padding(size // 2, name=f"{name}_pad")(x)
    padding = "same" if stride == 1 else "valid"
    x = Conv2D(maps, size, stride, padding, use_bias=False, kernel_initializer=start, name=name)(x)
    return BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"{name}_norm")(x)


def _block(x: Any, kind: Any, width: int, stride: int, name: str, start: Any) -> Any:
    # Both branches begin at one layer, so that a recipe can train from here.
    x = shortcut = keras.layers.Identity(name=name)(x)
    strided = [size for size, _ in kind].index(3) + 1
    for i, (size, multiple) in enumerate(kind, 1):
        own_stride = stride if i == strided else 1
        x = _normalised_conv(x, multiple * width, size, own_stride, f"{name}_{i}", start)
        x = ReLU(name=f"{name}_{i}_relu")(x) if i < len(kind) else x
    if stride > 1 or shortcut.shape[-1] != x.shape[-1]:
        shortcut = _normalised_conv(shortcut, x.shape[-1], 1, stride, f"{name}_shortcut", start)
    return ReLU(name=f"{name}_relu")(Add(name=f"{name}_sum")([shortcut, x]))


def _builder(name: str) -> Callable[..., Model]:
    def build(
        classes: Any = 1000,
        input_shape: Any = None,
        weights: Weights = None,
        include_top: bool = True,
        classifier_activation: str | None = "softmax",
        kernel_initializer: Any = "he_normal",
    ) -> Model:
        """Build a ResNet. `weights` takes "imagenet", a run folder or a `.keras` file.

        >>> cnnkit.models.resnet18(input_shape=(64, 64, 3), include_top=False).output_shape
        (None, 2, 2, 512)
        """
        kind, depths, _ = VARIANTS[name]

        def body(x: Any) -> Any:
            x = Scaling(centre=120, spread=64, name="scaling")(x)
            x = _normalised_conv(x, 64, 7, 2, "conv1", kernel_initializer)
            x = ReLU(name="conv1_relu")(x)
            x = MaxPooling2D(3, 2, name="pool1")(Padding(1, name="pool1_pad")(x))
            for stage, (width, depth) in enumerate(zip(WIDTHS, depths, strict=True), 2):
                for i in range(1, depth + 1):
                    stride = 2 if i == 1 and stage > 2 else 1
                    x = _block(x, kind, width, stride, f"conv{stage}_{i}", kernel_initializer)
            return x

        def top(x: Any, task: Classes) -> Any:
            x = GlobalAveragePooling2D(name="pooled")(x)
            return scores(Dense(task.units, name="fc")(x))

        return FAMILIES[name].assemble(
            body, top, classes, input_shape, weights, include_top, classifier_activation
        )

    build.__name__ = build.__qualname__ = name
    return build


def _keys_in_timm(name: str) -> dict[str, str]:
    kind, depths, _ = VARIANTS[name]
    keys = {"conv1": "conv1", "conv1_norm": "bn1", "fc": "fc"}
    for stage, depth in enumerate(depths):
        for block in range(depth):
            ours, theirs = f"conv{stage + 2}_{block + 1}", f"layer{stage + 1}.{block}"
            keys[f"{ours}_shortcut"] = f"{theirs}.downsample.0"
            keys[f"{ours}_shortcut_norm"] = f"{theirs}.downsample.1"
            for i in range(1, len(kind) + 1):
                keys[f"{ours}_{i}"], keys[f"{ours}_{i}_norm"] = (
                    f"{theirs}.conv{i}",
                    f"{theirs}.bn{i}",
                )
    return keys


_RECIPES = {
    "fast": Recipe(
        scaling="z_score",
        whole_pictures=True,
        stages=(
            Stage(
                epochs=30,
                batch_size=32,
                learning_rate=1e-3,
                weight_decay=0.05,
                augment=WARP_AND_FLIP,
            ),
        ),
    ),
    "paper": Recipe(
        scaling="mean_subtraction",
        stages=(
            Stage(
                epochs=120,
                batch_size=256,
                learning_rate=0.1,
                optimizer="momentum",
                weight_decay=1e-4,
                schedule="plateau",
                augment={"crop": {}, "flip": {}, "pca_color": {}},
            ),
        ),
    ),
}

FAMILIES = {
    name: Family(
        name=name,
        builder=_builder(name),
        year=2015,
        source="He et al., Deep residual learning for image recognition",
        input=ImageInput(shape=(224, 224, 3), resize=(256, 256)),
        parameters=parameters,
        assumptions=(
            "A shortcut is a projection only where the maps change, which is the paper's option B.",
            "A bottleneck has its stride in the 3x3 convolution, as the trained weights need. The "
            "paper has it in the first 1x1.",
            "The `paper` recipe crops the central 256x256 square, and does not vary the scale.",
        ),
        recipes=_RECIPES,
        head=RIDGE_HEAD,
        tuning=tuning_from("conv5_1"),
        transfer="auto",
        pretrained={"imagenet": imagenet.from_timm(f"{name}.a1_in1k", _keys_in_timm(name))},
        serves_features=True,
        stride=32,
        least_side=96,
    )
    for name, (*_, parameters) in VARIANTS.items()
}
resnet18, resnet34, resnet50 = (family.builder for family in FAMILIES.values())
