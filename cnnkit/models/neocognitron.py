"""The Neocognitron. Fukushima 1980, table 1."""

from dataclasses import replace
from typing import Any

import keras

from cnnkit.errors import choose
from cnnkit.inputs import ImageInput
from cnnkit.layers import CCells, CompetitiveOutput, Scaling, SCells
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores

_S1, _C1 = {"planes": 24, "padding": 2, "selectivity": 4.0, "speed": 1.0}, (5, 2, (4, 3))
_DEEP = {"planes": 24, "selectivity": 1.5, "speed": 16.0}
# The input, then for each stage its S-cells, and its C-cells' window, stride and padding.
FORMS: dict[str, tuple[ImageInput, list[tuple[dict[str, Any], Any]]]] = {
    "1980": (
        ImageInput((16, 16, 1), (16, 16)),
        [(_S1, _C1), ({**_DEEP, "padding": 1}, (5, 1, (1, 1))), (_DEEP, (2, 1, (0, 0)))],
    ),
    "later": (
        ImageInput((24, 24, 1), (24, 24)),
        [
            (_S1, _C1),
            (
                {
                    **_DEEP,
                    "planes": 64,
                    "padding": 1,
                    "selectivity": 0.7,
                    "learning_selectivity": 1.5,
                },
                (3, 2, (0, 1)),
            ),
        ],
    ),
}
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
    form: str | None = None,
) -> Model:
    """Build the Neocognitron. It learns through `cnnkit.train`, with no backpropagation.

    With no `classes` it is the 1980 network, which ends in its C3 cells. With `classes`, the later
    supervised stage takes the place of S3 and C3.

    Args:
        form: The sizes of the stages: "1980", or "later", which is the default with `classes`.

    >>> cnnkit.models.neocognitron().count_params()
    29472
    """
    supervised = include_top and classes is not None
    form = form or ("1980" if classes is None else "later")
    image, stages = choose("form", form, FORMS)

    def body(x: Any) -> Any:
        x = Scaling(spread=255, name="scaling")(x)
        for i, (cells, pooling) in enumerate(stages[:2] if supervised else stages, 1):
            x = SCells(**cells, kernel_initializer=kernel_initializer, name=f"S{i}")(x)
            x = CCells(*pooling, name=f"C{i}")(x)
        return x

    def top(x: Any, task: Classes) -> Any:
        count, x = task.units, keras.layers.Flatten(name="flatten")(x)
        cells = min(max(_TOP_CELLS // count, 8), 400)
        return scores(
            CompetitiveOutput(count, cells, max(cells // 25, 1), name="top")(x), _SHARPNESS
        )

    return replace(NEOCOGNITRON, input=image).assemble(
        body, top, classes, input_shape, weights, supervised, classifier_activation, {"form": form}
    )


_ORGANISE = Stage(epochs=1, batch_size=500, method="self_organisation")
_TOP = Stage(epochs=3, batch_size=200, method="competition", train_from="flatten", least_steps=30)

NEOCOGNITRON = Family(
    name="neocognitron",
    builder=neocognitron,
    year=1980,
    source="Fukushima, Neocognitron: a self-organizing neural network model",
    input=FORMS["1980"][0],
    parameters=29_472,
    assumptions=(
        "Strides and padding are ours, chosen to give the paper's sizes.",
        "With each step from the centre, the fixed c shrinks by 0.8 and d by 0.6; d sums to 20.",
        "Each plane starts with a weak preference for one orientation.",
        "With classes, a supervised winner-take-all stage after Fukushima's later networks "
        "replaces S3 and C3. Its margin, its capacity, its learning in batches and its mixing of "
        "up to 16 cells are ours.",
        'The "later" form has their two thresholds in S2, one for learning and one for '
        "recognition. Its sizes are ours.",
    ),
    recipes={
        "fast": Recipe((_ORGANISE, _TOP), whole_pictures=True),
        "paper": Recipe((_ORGANISE, _TOP), {"form": "1980"}),
    },
    head=_TOP,
    tuning=_TOP,
    transfer="head",
    forms={None: FORMS["later"][0]} | {name: image for name, (image, _) in FORMS.items()},
)
