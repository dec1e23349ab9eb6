"""The multiscale network for scene labelling. Farabet, Couprie, Najman and LeCun 2013."""

from typing import Any

import numpy as np
from keras.layers import Concatenate, Resizing

from cnnkit.inputs import ImageInput
from cnnkit.layers import Conv2D, MaxPooling2D, PyramidLevel, Scaling
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.tasks import Mask
from cnnkit.tasks.base import scores

LEVELS = 3
# Ten maps read Y, and six read U and V.
FIRST_CONNECTIONS = 10 * [(0,)] + 6 * [(1, 2)]


def _random_connections(maps: int, inputs: int, each: int) -> list[list[int]]:
    random = np.random.RandomState(0)  # NumPy keeps this generator's stream the same for good.
    return [sorted(random.permutation(inputs)[:each]) for _ in range(maps)]


def scenenet(
    classes: Any = 8,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "lecun_uniform",
    hidden_units: int = 1024,
    local_contrast: bool = True,
) -> Model:
    """Build the network. Without its top, it gives 768 features for every fourth pixel.

    Args:
        hidden_units: In the classifier that each place's features go through.
        local_contrast: Whether each level loses its local mean and contrast.

    >>> cnnkit.models.scenenet(include_top=False).count_params()
    427910
    """
    start = {"kernel_initializer": kernel_initializer}
    shape = SCENENET.input.reshaped(input_shape).shape

    def conv(name: str, table: list[Any], activation: str | None) -> Conv2D:
        return Conv2D(
            len(table),
            7,
            padding="same",
            connections=table,
            activation=activation,
            name=name,
            **start,
        )

    def body(x: Any) -> Any:
        shared: list[Any] = [
            conv("stage1", FIRST_CONNECTIONS, "tanh"),
            MaxPooling2D(2, name="pool1"),
            conv("stage2", _random_connections(64, 16, 8), "tanh"),
            MaxPooling2D(2, name="pool2"),
            conv("stage3", _random_connections(256, 64, 32), None),
        ]
        x, found = Scaling(centre=120, spread=64, name="scaling")(x), list[Any]()
        for level in range(LEVELS):
            maps = PyramidLevel(level, 15 if local_contrast else None, name=f"level{level}")(x)
            for layer in shared:
                maps = layer(maps)
            if 0 in maps.shape:
                raise ValueError("No pixels are left.")
            found.append(Resizing(*found[0].shape[1:3], name=f"up{level}")(maps) if level else maps)
        return Concatenate(name="features")(found)

    def top(x: Any, task: Mask) -> Any:
        x = Conv2D(hidden_units, 1, activation="tanh", name="hidden", **start)(x)
        x = Conv2D(task.units, 1, name="classifier", **start)(x)
        return scores(Resizing(*shape[:2], name="full_size")(x))

    return SCENENET.assemble(
        body,
        top,
        classes,
        shape,
        weights,
        include_top,
        classifier_activation,
        options={"hidden_units": hidden_units, "local_contrast": local_contrast},
    )


_CROPS: dict[str, Any] = {"crop": {}, "flip": {}}

SCENENET = Family(
    name="scenenet",
    builder=scenenet,
    year=2013,
    source="Farabet et al., Learning hierarchical features for scene labeling",
    input=ImageInput(shape=(240, 320, 3), resize=(240, 320), framing="stretch"),
    parameters=427_910 + 769 * 1024 + 1025 * 8,
    assumptions=(
        "The sizes were not checked against the paper's text. The connection tables are seeded.",
        "Removing each level's local mean stands for the Laplacian pyramid.",
        "The features and their classifier are trained together, and not one after the other.",
        "No superpixels or CRF follow. The scores are enlarged bilinearly.",
        "The `paper` recipe's constants are ours.",
    ),
    recipes={
        "fast": Recipe(
            (
                Stage(
                    epochs=14,
                    batch_size=4,
                    learning_rate=3e-3,
                    optimizer="muon",
                    weight_decay=0.05,
                    augment={"crop": {}},
                ),
            ),
            build={"hidden_units": 128, "local_contrast": False},
            scaling="z_score",
        ),
        "paper": Recipe(
            (
                Stage(
                    epochs=50,
                    batch_size=1,
                    learning_rate=1e-3,
                    optimizer="momentum",
                    weight_decay=1e-5,
                    augment=_CROPS,
                ),
            )
        ),
    },
    head=Stage(epochs=5, batch_size=4, learning_rate=1e-3, train_from="classifier"),
    tasks=(Mask,),
)
