"""LeNet-5. LeCun, Bottou, Bengio and Haffner 1998, section II-B."""

from pathlib import Path
from typing import Any

import keras

from cnnkit.activations import scaled_tanh
from cnnkit.inputs import ImageInput
from cnnkit.layers import Conv2D, Dense, RBFOutput, Scaling, Subsampling
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.models.trained_weights import TrainedWeights
from cnnkit.recipe import Recipe, Stage
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores

# Table I: the S2 maps that each C3 map reads.
C3_CONNECTIONS = (
    (0, 1, 2), (1, 2, 3), (2, 3, 4), (3, 4, 5), (0, 4, 5), (0, 1, 5),
    (0, 1, 2, 3), (1, 2, 3, 4), (2, 3, 4, 5), (0, 3, 4, 5), (0, 1, 4, 5), (0, 1, 2, 5),
    (0, 1, 3, 4), (1, 2, 4, 5), (0, 2, 3, 5),
    (0, 1, 2, 3, 4, 5),
)  # fmt: skip

MNIST_WEIGHTS = Path(__file__).with_name("lenet5_mnist.keras")


def lenet5(
    classes: Any = 10,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "lecun98",
) -> Model:
    """Build LeNet-5. `weights` takes "mnist", a run folder or a `.keras` file.

    Without its top, the network ends at C5.

    >>> model = cnnkit.models.lenet5()
    >>> sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    60000
    """
    unit = {"activation": scaled_tanh, "kernel_initializer": kernel_initializer}

    def body(x: Any) -> Any:
        x = Scaling(centre=20, spread=200, name="scaling")(x)  # Background -0.1, ink 1.175.
        x = Conv2D(6, 5, name="C1", **unit)(x)
        x = Subsampling(name="S2", **unit)(x)
        x = Conv2D(16, 5, connections=C3_CONNECTIONS, name="C3", **unit)(x)
        x = Subsampling(name="S4", **unit)(x)
        return Conv2D(120, 5, name="C5", **unit)(x)

    def top(x: Any, task: Classes) -> Any:
        x = Dense(84, name="F6", **unit)(keras.layers.Flatten(name="flatten")(x))
        digits = set(task.names) <= set("0123456789")
        glyphs = [int(name) for name in task.names] if digits else []
        return scores(RBFOutput(task.units, glyphs, name="RBF")(x), -1.0)

    return LENET5.assemble(
        body, top, classes, input_shape, weights, include_top, classifier_activation
    )


# From 2.4/F, signals start so faint that the first curvature is near zero, and the steps diverge.
ROOT_FAN_IN = {"kernel_initializer": "lecun_uniform"}
ROOT_FAN_IN_ASSUMPTION = (
    "The recipes start from weights within sqrt(3/F). From the printed 2.4/F, which is the "
    "builder's default, the paper's second-order steps diverge."
)
# At the printed 0.02, units that saturate get ever larger steps, and so saturate further.
DAMPING = 0.5


def paper_recipe(loss: str, damping: float, **augment: dict[str, float]) -> Recipe:
    """Section III-B: twenty passes, a pattern at a time. The curvature comes from 500 patterns."""
    rates = 2 * (5e-4,) + 3 * (2e-4,) + 3 * (1e-4,) + 4 * (5e-5,) + 8 * (1e-5,)
    stage = Stage(
        epochs=20,
        batch_size=500,
        learning_rate=rates,
        method="levenberg_marquardt",
        loss=loss,
        augment=augment,
        reshuffle=False,
        damping=damping,
    )
    return Recipe((stage,), ROOT_FAN_IN)


LENET5 = Family(
    name="lenet5",
    builder=lenet5,
    year=1998,
    source="LeCun et al., Gradient-based learning applied to document recognition",
    input=ImageInput(shape=(32, 32, 1), resize=(28, 28)),
    parameters=60_000,
    assumptions=(
        "The 7x12 digit glyphs are our own drawings; other classes get seeded codes.",
        "Probabilities are the softmax of the negated RBF distances.",
        "Biases start at zero.",
        ROOT_FAN_IN_ASSUMPTION,
        "The MAP loss's constant j, which the paper leaves open, is 10.",
        "The `paper` recipes use the MAP loss, with the curvature of its MSE term. The paper does "
        "not say which loss gave its figures.",
        "Their damping mu is 0.5. At the printed 0.02, C1 and C5 saturate.",
        "The ranges of the distortions are ours, and every pattern is distorted anew in each pass.",
    ),
    recipes={
        "fast": Recipe(
            whole_pictures=True,
            build=ROOT_FAN_IN,
            stages=(
                Stage(
                    epochs=24,
                    batch_size=128,
                    learning_rate=4e-3,
                    augment={"affine": {}},
                    least_steps=60,
                ),
            ),
        ),
        "best": Recipe(
            whole_pictures=True,
            build=ROOT_FAN_IN,
            stages=(
                Stage(
                    epochs=120,
                    batch_size=128,
                    learning_rate=8e-3,
                    optimizer="muon",
                    weight_decay=0.04,
                    temperature=10.0,
                    smoothing=0.1,
                    pull=1e-3,
                    augment={"affine": {}},
                    least_steps=60,
                ),
            ),
        ),
        "paper": paper_recipe("rbf_map", DAMPING),
        "paper_distorted": paper_recipe(
            "rbf_map",
            DAMPING,
            affine={"rotation": 0, "shift": 0.04, "scale": 0.08, "squeeze": 0.08, "shear": 0.15},
        ),
    },
    head=Stage(epochs=10, batch_size=64, learning_rate=2e-3, train_from="F6", least_steps=30),
    pretrained={"mnist": TrainedWeights(MNIST_WEIGHTS, "Apache-2.0", tuple("0123456789"))},
)
