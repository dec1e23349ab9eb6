"""LeNet-1 and LeNet-4, as LeCun et al. 1998 describe them in section III-C."""

from typing import Any

import keras

from cnnkit.activations import scaled_tanh
from cnnkit.inputs import ImageInput
from cnnkit.layers import Conv2D, Dense, Scaling, Subsampling
from cnnkit.models.family import Family, Weights
from cnnkit.models.lenet5 import LENET5, ROOT_FAN_IN, paper_recipe
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores

# The H2 maps that each of LeNet-1's H3 maps reads.
H3_CONNECTIONS = (
    (0,), (0, 1), (0, 1), (1,), (0, 1), (0, 1), (2,), (2, 3), (2, 3), (3,), (2, 3), (2, 3),
)  # fmt: skip


def _output(x: Any, task: Classes, kernel_initializer: Any) -> Any:
    x = keras.layers.Flatten(name="flatten")(x)
    return scores(Dense(task.units, kernel_initializer=kernel_initializer, name="output")(x))


def lenet1(
    classes: Any = 10,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "lecun98",
) -> Model:
    """Build LeNet-1.

    >>> cnnkit.models.lenet1().count_params()
    2578
    """
    unit = {"activation": scaled_tanh, "kernel_initializer": kernel_initializer}

    def body(x: Any) -> Any:
        x = Scaling(centre=20, spread=200, name="scaling")(x)
        x = Subsampling(name="H2", **unit)(Conv2D(4, 5, name="H1", **unit)(x))
        x = Conv2D(12, 5, connections=H3_CONNECTIONS, name="H3", **unit)(x)
        return Subsampling(name="H4", **unit)(x)

    def top(x: Any, task: Classes) -> Any:
        return _output(x, task, kernel_initializer)

    return LENET1.assemble(
        body, top, classes, input_shape, weights, include_top, classifier_activation
    )


def lenet4(
    classes: Any = 10,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "lecun98",
) -> Model:
    """Build LeNet-4 from the numbers of maps, which is all that the paper gives.

    >>> cnnkit.models.lenet4().count_params()
    52698
    """
    unit = {"activation": scaled_tanh, "kernel_initializer": kernel_initializer}

    def body(x: Any) -> Any:
        x = Scaling(centre=20, spread=200, name="scaling")(x)
        x = Subsampling(depth_multiplier=2, name="S2", **unit)(Conv2D(4, 5, name="C1", **unit)(x))
        x = Subsampling(name="S4", **unit)(Conv2D(16, 5, name="C3", **unit)(x))
        return Conv2D(120, 5, name="C5", **unit)(x)

    def top(x: Any, task: Classes) -> Any:
        return _output(x, task, kernel_initializer)

    return LENET4.assemble(
        body, top, classes, input_shape, weights, include_top, classifier_activation
    )


def _recipes(epochs: int, rate: float, distortion: dict[str, float]) -> dict[str, Recipe]:
    fast = Stage(
        epochs=epochs,
        batch_size=128,
        learning_rate=rate,
        augment={"affine": distortion},
        least_steps=60,
    )
    return {
        "fast": Recipe((fast,), ROOT_FAN_IN, whole_pictures=True),
        "paper": paper_recipe("tanh_mse", damping=0.02),
    }


_LIKE_LENET5 = (
    "Scaling, squashing, subsampling and the `paper` recipe are LeNet-5's, with targets of +1 "
    "and -1 on squashed outputs."
)
_HEAD = Stage(epochs=10, batch_size=64, learning_rate=2e-3, train_from="output", least_steps=30)

LENET1 = Family(
    name="lenet1",
    builder=lenet1,
    year=1990,
    source="LeCun et al., Handwritten digit recognition with a back-propagation network",
    input=ImageInput(shape=(28, 28, 1), resize=(28, 28)),
    parameters=2_578,
    assumptions=("Digits keep MNIST's size; the 1998 paper shrank them to 16x16.", _LIKE_LENET5),
    recipes=_recipes(
        25, 2e-2, {"shift": 0.02, "scale": 0.04, "squeeze": 0.03, "shear": 0.05, "rotation": 3}
    ),
    head=_HEAD,
)
LENET4 = Family(
    name="lenet4",
    builder=lenet4,
    year=1995,
    source=LENET5.source,
    input=LENET5.input,
    parameters=52_698,
    assumptions=(
        "The paper's 17,000 weights cannot be met: its 120 units on 16 maps alone take 48,120.",
        "Kernels are 5x5, and every map reads all the maps below it.",
        "Each C1 map feeds two of the eight S2 maps.",
        _LIKE_LENET5,
    ),
    recipes=_recipes(15, 6e-3, {}),
    head=_HEAD,
)
