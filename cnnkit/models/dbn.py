"""The deep belief network. Hinton, Osindero and Teh 2006, figure 1."""

from dataclasses import replace
from typing import Any

import keras

from cnnkit.inputs import ImageInput
from cnnkit.layers import Dense, Scaling
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores

LAYERS = {"H1": 500, "H2": 500, "H3": 2000}


def dbn(
    classes: Any = 10,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "normal",
) -> Model:
    """Build the 784-500-500-2000 network. Its recipes pre-train each layer as an RBM.

    >>> cnnkit.models.dbn().count_params()
    1665010
    """

    def body(x: Any) -> Any:
        x = keras.layers.Flatten(name="flatten")(Scaling(spread=255, name="scaling")(x))
        for name, units in LAYERS.items():
            x = Dense(units, "sigmoid", kernel_initializer=kernel_initializer, name=name)(x)
        return x

    def top(x: Any, task: Classes) -> Any:
        return scores(Dense(task.units, kernel_initializer=kernel_initializer, name="output")(x))

    return DBN.assemble(
        body, top, classes, input_shape, weights, include_top, classifier_activation
    )


def _recipe(pretraining_epochs: int, tuning_epochs: int) -> Recipe:
    machines = [
        Stage(
            epochs=pretraining_epochs,
            batch_size=100,
            learning_rate=0.1,
            method="contrastive_divergence",
            weight_decay=2e-4,
            schedule="constant",
            train_from=name,
            train_to=name,
        )
        for name in LAYERS
    ]
    return Recipe(
        (
            *machines,
            Stage(
                epochs=tuning_epochs,
                batch_size=128,
                learning_rate=1e-3,
                least_steps=30,
                smoothing=0.1,
            ),
        )
    )


DBN = Family(
    name="dbn",
    builder=dbn,
    year=2006,
    source="Hinton, Osindero and Teh, A fast learning algorithm for deep belief nets",
    input=ImageInput(shape=(28, 28, 1), resize=(28, 28)),
    parameters=1_665_010,
    assumptions=(
        "Fine-tuning is by backpropagation with Adam. The paper's 1.25% came from up-down "
        "fine-tuning, with no backpropagation.",
        "The labels are a softmax on top, and not visible units of the last machine.",
        "The machines' rate, momentum, decay and batch are those of Hinton's published code.",
    ),
    recipes={"fast": replace(_recipe(10, 15), whole_pictures=True), "paper": _recipe(30, 30)},
    head=Stage(epochs=10, batch_size=64, learning_rate=2e-3, train_from="output", least_steps=30),
    stride=1,
    least_side=10,
)
