"""The Neocognitron. Fukushima 1980, table 1."""

from collections.abc import Sequence
from typing import Any

import keras

from cnnkit.layers import CCells, CompetitiveOutput, Scaling, SCells
from cnnkit.models.family import Family, Weights, scores
from cnnkit.models.model import Model
from cnnkit.spec import Classes, ImageInput, Recipe, Stage

# For each stage: the S-layer's padding and q, then the C-layer's window, stride and padding.
STAGES = ((2, 1.0, 5, 2, (4, 3)), (1, 16.0, 5, 1, (1, 1)), (0, 16.0, 2, 1, (0, 0)))
_TOP_CELLS = 4000
# Cosines differ by hundredths, so this factor turns their softmax into usable probabilities.
_SHARPNESS = 100.0


def neocognitron(
    classes: Any = None,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = None,
    planes: Sequence[int] = (24, 24, 24),
    selectivity: Sequence[float] = (4.0, 1.5, 1.5),
) -> Model:
    """Build the Neocognitron. It learns through `cnnkit.train`, with no backpropagation.

    With no `classes`, or no top, it is the 1980 network, which ends in its C3 cells. With
    `classes`, the later supervised stage takes the place of S3 and C3.

    Args:
        planes: The number of features in each stage.
        selectivity: The paper's r for each stage.

    >>> cnnkit.models.neocognitron().count_params()
    29472
    """
    supervised = include_top and classes is not None

    def body(x: Any) -> Any:
        x = Scaling(spread=255, name="scaling")(x)
        for i, (padding, speed, *pooling) in enumerate(STAGES[: 2 if supervised else 3]):
            cells = {
                "selectivity": selectivity[i],
                "speed": speed,
                "kernel_initializer": kernel_initializer,
            }
            x = SCells(planes[i], padding=padding, name=f"S{i + 1}", **cells)(x)
            x = CCells(*pooling, name=f"C{i + 1}")(x)  # type: ignore[arg-type]
        return x

    def top(x: Any, output: Classes) -> Any:
        count, x = len(output.names), keras.layers.Flatten(name="flatten")(x)
        cells = min(max(_TOP_CELLS // count, 8), 400)
        return scores(CompetitiveOutput(count, cells, name="top")(x), _SHARPNESS)

    return NEOCOGNITRON.assemble(
        body,
        top,
        classes if supervised else 2,
        input_shape,
        weights,
        supervised,
        classifier_activation,
    )


def _organise(**span: str) -> Stage:
    return Stage(1, 500, 1.0, method="self_organisation", schedule="constant", **span)  # type: ignore[arg-type]


_TOP = Stage(
    3, 200, 1.0, method="competition", schedule="constant", train_from="flatten", least_steps=30
)

NEOCOGNITRON = Family(
    name="neocognitron",
    builder=neocognitron,
    year=1980,
    source="Fukushima, Neocognitron: a self-organizing neural network model",
    input=ImageInput(shape=(16, 16, 1), resize=(16, 16)),
    parameters=29_472,
    assumptions=(
        "Strides and padding are ours, chosen to give the paper's sizes.",
        "The fixed weights c and d shrink by 0.8 for each step from the centre; d sums to 20.",
        "Each plane starts with a weak preference for one orientation.",
        "With classes, a supervised winner-take-all stage after Fukushima's later networks "
        "replaces S3 and C3. Its margin, its capacity and its learning in batches are ours.",
    ),
    recipes={
        "fast": Recipe(
            build={"planes": (24, 64), "selectivity": (4.0, 2.5)},
            stages=(_organise(train_to="S1"), _organise(train_from="S2", train_to="S2"), _TOP),
        ),
        "paper": Recipe((_organise(train_to="S2"), _TOP)),
    },
    head=_TOP,
    transfer="head",
)
