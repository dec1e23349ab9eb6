"""A run's report: one page that needs no other file."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from cnnkit import backend, progress
from cnnkit.data import Data, Split, pipeline
from cnnkit.inputs import FramePairInput, ImageInput, TextInput
from cnnkit.models.model import Model, spec_of
from cnnkit.plots import architecture, examples, insides, pages, results
from cnnkit.recipe import Stage
from cnnkit.tasks import figures
from cnnkit.tasks.classes import Evaluation
from cnnkit.tasks.figures import Result
from cnnkit.tasks.mask import MaskEvaluation
from cnnkit.tasks.number import NumberEvaluation
from cnnkit.training import recipes

_MISTAKES = 16
# A figure's heading, and how to draw it.
type Drawing = tuple[str, Callable[[], Any]]


def _figure_url(figure: Any) -> str:
    import matplotlib

    buffer = io.BytesIO()
    # Text stays text, so that the browser draws class names in scripts that our font lacks.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return pages.data_url("image/svg+xml", buffer.getvalue())


def _worst_mistakes(model: Model, split: Split, result: Result) -> Iterator[dict[str, Any]]:
    input_spec = spec_of(model).input
    for mistake in result.worst(_MISTAKES):
        one, image = split.subset(np.array([mistake.place])), input_spec.as_image()
        yield {
            "picture": image and pages.thumbnail(next(one.prepared(image))[0]),
            "text": isinstance(input_spec, TextInput) and one.texts()[0],
            "name": one.names()[0],
            **vars(mistake),
        }


def _of_the_task(model: Model, split: Split, result: Result | None) -> Iterator[Drawing]:
    if isinstance(result, Evaluation | MaskEvaluation):
        yield f"Confusions on the {split.name} split", partial(results.confusion_matrix, result)
    if isinstance(result, MaskEvaluation):
        yield "Scenes", partial(examples.overlays, model, split)
    if isinstance(result, NumberEvaluation):
        yield f"Answers on the {split.name} split", partial(results.predicted_against_true, result)


def _of_the_network(
    model: Model, data: Data, stage: Stage, split: Split, result: Result | None
) -> Iterator[Drawing]:
    spec = spec_of(model)
    input_spec = spec.input
    if isinstance(input_spec, FramePairInput) or (
        isinstance(input_spec, ImageInput) and stage.augment
    ):
        some = data.train.sample(16)
        batches = pipeline(some, model, 16, recipes.augmentations(stage, some, spec))
        yield "What training saw", partial(examples.augmented_batch, batches, spec.output.names)
    convolutions = [c for c in insides.convolutions(model) if np.max(c.kernel_size) > 1]
    if convolutions:
        yield "The first filters", partial(insides.filters, model)
    if isinstance(input_spec, ImageInput):
        right = (
            (result.labels == result.predicted).argmax() if isinstance(result, Evaluation) else 0
        )
        picture = input_spec.to_input(next(split.subset(np.array([right])).prepared(input_spec)))[0]
        if convolutions:
            yield "Feature maps", partial(insides.feature_maps, model, picture)
        if convolutions and backend.is_tensorflow():
            yield (
                "What excites a late layer",
                partial(insides.deconvnet, model, picture, convolutions[-1].name),
            )
        if isinstance(result, Evaluation):
            yield "What the answer depends on", partial(insides.occlusion, model, picture)
    yield "Layers", partial(architecture.diagram, model)


def _drawn(drawings: Iterator[Drawing]) -> Iterator[tuple[str, str]]:
    for title, draw in drawings:
        try:
            yield title, _figure_url(draw())
        except Exception as error:  # A user's own layers may do anything, and the run must finish.
            progress.note(f'The report has no "{title}": {type(error).__name__} in drawing it.')


def render(
    model: Model,
    data: Data,
    stage: Stage,
    headline: Sequence[tuple[str, str]],
    seconds: float,
    split: Split,
    result: Result | None,
) -> str:
    return pages.render(
        "report.html.jinja",
        model=model,
        data=data,
        headline=headline,
        seconds=seconds,
        split=split,
        figures=figures,
        classes=result and result.per_class(),
        curves="loss" in model.history.history
        and _figure_url(results.learning_curves(model.history)),
        of_the_task=list(_drawn(_of_the_task(model, split, result))),
        mistakes=result and list(_worst_mistakes(model, split, result)),
        of_the_network=list(_drawn(_of_the_network(model, data, stage, split, result))),
    )
