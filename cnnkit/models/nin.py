"""Network in Network. Lin, Chen and Yan 2013, with the sizes of their published configurations."""

from dataclasses import replace
from typing import Any

import keras

from cnnkit.errors import choose
from cnnkit.inputs import ImageInput
from cnnkit.layers import Conv2D, MaxPooling2D, Scaling, Whitening
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import WARP_AND_FLIP, Recipe, Stage
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores

# The input, then each mlpconv block's kernel and widths. The classes end the last block.
FORMS = {
    "cifar": (
        ImageInput((32, 32, 3), (32, 32)),
        ((5, (192, 160, 96)), (5, (192, 192, 192)), (3, (192, 192))),
    ),
    "mnist": (
        ImageInput((28, 28, 1), (28, 28)),
        ((5, (96, 64, 48)), (5, (128, 96, 48)), (5, (128, 96))),
    ),
}


def nin(
    classes: Any = 10,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "he_uniform",
    form: str = "cifar",
    whitened: bool = False,
    dropout: float = 0.5,
    class_bias: float = 1.0,
) -> Model:
    """Build Network in Network. Without its top, it ends before the classes' maps.

    Args:
        form: "cifar" or "mnist".
        whitened: Adds contrast normalisation and ZCA, which `cnnkit.adapt` must then fit.
        dropout: After each of the two poolings.
        class_bias: Where the biases of the classes' maps start. From zero, a class's ReLU may
            fall silent for good.

    >>> cnnkit.models.nin(form="mnist").count_params()
    349674
    """
    image, blocks = choose("form", form, FORMS)
    unit = {"padding": "same", "activation": "relu", "kernel_initializer": kernel_initializer}

    def body(x: Any) -> Any:
        x = Scaling(centre=120, spread=64, name="scaling")(x)
        if whitened:
            x = Whitening(remove_mean=True, unit_contrast=True, name="whitening")(x)
        for block, (size, (first, *others)) in enumerate(blocks, 1):
            x = Conv2D(first, size, name=f"conv{block}", **unit)(x)
            for number, maps in enumerate(others, 2 * block - 1):
                x = Conv2D(maps, 1, name=f"cccp{number}", **unit)(x)
            if block < 3:
                x = MaxPooling2D(3, 2, "same", name=f"pool{block}")(x)
                x = keras.layers.Dropout(dropout, name=f"drop{block}")(x)
        return x

    def top(x: Any, task: Classes) -> Any:
        start = keras.initializers.Constant(class_bias)
        x = Conv2D(task.units, 1, bias_initializer=start, name="cccp6", **unit)(x)
        return scores(keras.layers.GlobalAveragePooling2D(name="pool3")(x))

    return replace(NIN, input=image).assemble(
        body,
        top,
        classes,
        input_shape,
        weights,
        include_top,
        classifier_activation,
        options={"form": form, "whitened": whitened},
    )


_PAPER_START = {"kernel_initializer": "normal", "class_bias": 0.0}
_PAPER = Stage(
    epochs=260,
    batch_size=128,
    learning_rate=200 * (0.1,) + 30 * (0.01,) + 30 * (0.001,),
    optimizer="momentum",
    weight_decay=1e-4,
    rate_factors={"bias": 2, "cccp6": 0.1},
)
_FAST = Stage(
    epochs=8,
    batch_size=64,
    learning_rate=3e-3,
    optimizer="muon",
    weight_decay=0.05,
    smoothing=0.1,
    least_steps=30,
)

NIN = Family(
    name="nin",
    builder=nin,
    year=2013,
    source="Lin, Chen and Yan, Network in network",
    input=FORMS["cifar"][0],
    parameters=966_986,
    assumptions=(
        "Both poolings take the maximum, as in the authors' configuration.",
        "ZCA's epsilon is 0.1, on pictures of unit contrast.",
        "`paper_mnist` has the rates and epochs of the CIFAR configuration.",
    ),
    recipes={
        "fast": Recipe(
            (replace(_FAST, augment=WARP_AND_FLIP),),
            build={"whitened": True, "dropout": 0.1},
            scaling="z_score",
            whole_pictures=True,
        ),
        "paper": Recipe((_PAPER,), {**_PAPER_START, "whitened": True}, "z_score"),
        "mnist": Recipe(
            (replace(_FAST, epochs=3, augment={"affine": {}}),),
            build={"form": "mnist", "dropout": 0.1},
            scaling="z_score",
            whole_pictures=True,
        ),
        "paper_mnist": Recipe((_PAPER,), {**_PAPER_START, "form": "mnist"}, "min_max"),
    },
    head=Stage(epochs=10, batch_size=64, learning_rate=3e-3, train_from="cccp6", least_steps=30),
    forms={name: image for name, (image, _) in FORMS.items()},
    least_side=12,
)
