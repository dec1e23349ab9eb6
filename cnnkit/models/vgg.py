"""VGG. Simonyan and Zisserman 2014, table 1, columns A, B, D and E."""

from collections.abc import Callable
from typing import Any

from cnnkit.inputs import ImageInput
from cnnkit.layers import Conv2D, MaxPooling2D, Scaling
from cnnkit.models import imagenet
from cnnkit.models.alexnet import dense_top
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import WARP_AND_FLIP, Recipe, Stage
from cnnkit.tasks import Classes

WIDTHS = (64, 128, 256, 512, 512)
# Name: the convolutions in each block, and the count of weights.
VARIANTS = {
    "vgg11": ((1, 1, 2, 2, 2), 132_863_336),
    "vgg13": ((2, 2, 2, 2, 2), 133_047_848),
    "vgg16": ((2, 2, 3, 3, 3), 138_357_544),
    "vgg19": ((2, 2, 4, 4, 4), 143_667_240),
}
_CONVOLUTIONS = [
    f"conv{b}_{i + 1}" for b, n in enumerate(VARIANTS["vgg16"][0], 1) for i in range(n)
]
_NUMBERS_IN_TORCH = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
VGG16_IMAGENET = imagenet.from_timm(
    "vgg16.tv_in1k",
    keys={
        **{name: f"features.{n}" for name, n in zip(_CONVOLUTIONS, _NUMBERS_IN_TORCH, strict=True)},
        "fc6": "pre_logits.fc1",
        "fc7": "pre_logits.fc2",
        "fc8": "head.fc",
    },
    licence="BSD 3-Clause, from torchvision",
)


def _builder(name: str) -> Callable[..., Model]:
    def build(
        classes: Any = 1000,
        input_shape: Any = None,
        weights: Weights = None,
        include_top: bool = True,
        classifier_activation: str | None = "softmax",
        kernel_initializer: Any = "he_uniform",
    ) -> Model:
        """Build a VGG network. `weights` takes a run, a `.keras` file, or for vgg16 "imagenet".

        >>> cnnkit.models.vgg11(include_top=False).count_params()
        9220480
        """
        unit = {"activation": "relu", "kernel_initializer": kernel_initializer}

        def body(x: Any) -> Any:
            x = Scaling(centre=120, spread=64, name="scaling")(x)
            for block, (width, depth) in enumerate(zip(WIDTHS, VARIANTS[name][0], strict=True), 1):
                for i in range(1, depth + 1):
                    x = Conv2D(width, 3, padding="same", name=f"conv{block}_{i}", **unit)(x)
                x = MaxPooling2D(2, name=f"pool{block}")(x)
            return x

        def top(x: Any, task: Classes) -> Any:
            return dense_top(x, task, unit)

        return FAMILIES[name].assemble(
            body, top, classes, input_shape, weights, include_top, classifier_activation
        )

    build.__name__ = build.__qualname__ = name
    return build


_RECIPES = {
    "fast": Recipe(
        scaling="z_score",
        whole_pictures=True,
        stages=(Stage(epochs=30, batch_size=32, learning_rate=1e-4, augment=WARP_AND_FLIP),),
    ),
    "paper": Recipe(
        build={"kernel_initializer": "glorot_uniform"},
        scaling="mean_subtraction",
        stages=(
            Stage(
                epochs=74,
                batch_size=256,
                learning_rate=0.01,
                optimizer="momentum",
                weight_decay=5e-4,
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
        year=2014,
        source="Simonyan and Zisserman, Very deep convolutional networks for large-scale image "
        "recognition",
        input=ImageInput(shape=(224, 224, 3), resize=(256, 256)),
        parameters=parameters,
        assumptions=(
            "The `paper` recipe starts every depth from Glorot's initialisation, at one scale.",
            "Its crops come from the central 256x256 square, not from the whole picture.",
        ),
        recipes=_RECIPES,
        head=Stage(epochs=40, batch_size=32, learning_rate=1e-3, train_from="drop7"),
        tuning=Stage(epochs=4, batch_size=32, learning_rate=4e-5, train_from="conv5_1"),
        transfer="head",
        pretrained={"imagenet": VGG16_IMAGENET} if name == "vgg16" else {},
        stride=32,
        least_side=96,
    )
    for name, (_, parameters) in VARIANTS.items()
}
vgg11, vgg13, vgg16, vgg19 = (family.builder for family in FAMILIES.values())
