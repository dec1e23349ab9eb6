"""The zip-code network. LeCun et al. 1989, section 3.3."""

from typing import Any

import keras

from cnnkit.activations import scaled_tanh
from cnnkit.inputs import ImageInput
from cnnkit.layers import Conv2D, Dense, Padding, Scaling
from cnnkit.models.family import Family, Weights
from cnnkit.models.lenet5 import ROOT_FAN_IN, ROOT_FAN_IN_ASSUMPTION
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores

# The H1 maps that each H2 map reads.
H2_CONNECTIONS = 4 * [range(8)] + 4 * [range(4, 12)] + 4 * [(0, 1, 2, 3, 8, 9, 10, 11)]


def lecun89(
    classes: Any = 10,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "lecun98",
) -> Model:
    """Build the first convolutional network trained by backpropagation.

    >>> cnnkit.models.lecun89().count_params()
    9760
    """
    unit = {"activation": scaled_tanh, "kernel_initializer": kernel_initializer}
    halving = {"strides": 2, "bias_per_unit": True, **unit}

    def body(x: Any) -> Any:
        x = Scaling(centre=127.5, spread=127.5, name="scaling")(x)
        x = Conv2D(12, 5, name="H1", **halving)(Padding(2, -1, name="border1")(x))
        x = Padding(2, -1, name="border2")(x)
        return Conv2D(12, 5, connections=H2_CONNECTIONS, name="H2", **halving)(x)

    def top(x: Any, task: Classes) -> Any:
        x = Dense(30, name="H3", **unit)(keras.layers.Flatten(name="flatten")(x))
        return scores(Dense(task.units, kernel_initializer=kernel_initializer, name="output")(x))

    return LECUN89.assemble(
        body, top, classes, input_shape, weights, include_top, classifier_activation
    )


LECUN89 = Family(
    name="lecun89",
    builder=lecun89,
    year=1989,
    source="LeCun et al., Backpropagation applied to handwritten zip code recognition",
    input=ImageInput(shape=(16, 16, 1), resize=(16, 16)),
    parameters=9_760,
    assumptions=(
        "The paper withholds which 8 of 12 maps each H2 map reads; we use Karpathy's guess.",
        "Both convolutions are padded by 2 on every side.",
        "The squashing function is LeNet-5's, and the `paper` recipe's targets are +1 and -1.",
        "The output units' squashing is in the `paper` recipe's loss. It changes no answer.",
        "The `paper` recipe's Newton steps have the 1998 paper's rate, and a damping of 0.2.",
        ROOT_FAN_IN_ASSUMPTION,
    ),
    recipes={
        "fast": Recipe(
            whole_pictures=True,
            build=ROOT_FAN_IN,
            stages=(
                Stage(
                    epochs=60,
                    batch_size=64,
                    learning_rate=5e-3,
                    weight_decay=0.05,
                    augment={"affine": {"shift": 0.04, "scale": 0.06}},
                ),
            ),
        ),
        "paper": Recipe(
            build=ROOT_FAN_IN,
            stages=(
                Stage(
                    epochs=23,
                    batch_size=500,
                    learning_rate=5e-4,
                    method="levenberg_marquardt",
                    schedule="constant",
                    loss="tanh_mse",
                    reshuffle=False,
                    damping=0.2,
                ),
            ),
        ),
    },
    head=Stage(epochs=10, batch_size=64, learning_rate=2e-3, train_from="H3", least_steps=30),
)
