"""A run's report: one page that needs no other file."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from cnnkit import progress
from cnnkit.data import Data, Split, pipeline
from cnnkit.inputs.image import to_input
from cnnkit.models.model import Model, spec_of
from cnnkit.plots import architecture, examples, insides, results
from cnnkit.recipe import Stage
from cnnkit.spec import FramePairInput, ImageInput, Mask, TextInput
from cnnkit.training import recipes
from cnnkit.training.evaluation import Evaluation, MaskEvaluation, Result

_MISTAKES = 16
_THUMBNAIL = 128


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _figure_url(figure: Any) -> str:
    import matplotlib

    buffer = io.BytesIO()
    # Text stays text, so that the browser draws class names in scripts that our font lacks.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return _data_url("svg+xml", buffer.getvalue())


def _thumbnail(canvas: np.ndarray) -> str:
    picture = Image.fromarray(canvas[..., 0] if canvas.shape[-1] == 1 else canvas)
    picture.thumbnail((_THUMBNAIL, _THUMBNAIL))
    picture.save(buffer := io.BytesIO(), "PNG")
    return _data_url("png", buffer.getvalue())


def _worst_mistakes(model: Model, split: Split, evaluation: Evaluation) -> list[dict[str, Any]]:
    taken, mistakes = spec_of(model).input, []
    for place in examples.surest_mistakes(evaluation, _MISTAKES):
        one = split.subset(place[None])
        mistakes.append(
            {
                "picture": isinstance(taken, ImageInput)
                and _thumbnail(next(one.prepared(taken))[0]),
                "text": isinstance(taken, TextInput) and one.texts()[0],
                "name": one.names()[0],
                "truth": evaluation.class_names[evaluation.labels[place]],
                "answer": evaluation.class_names[evaluation.predicted[place]],
                "score": evaluation.scores[place],
            }
        )
    return mistakes


def _views(
    model: Model, data: Data, stage: Stage, split: Split, result: Result | None
) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Yield the headings of the figures that suit the network, and how to draw each."""
    spec = spec_of(model)
    taken = spec.input
    if isinstance(spec.output, Mask):
        yield "Scenes", partial(examples.overlays, model, split)
    if isinstance(taken, FramePairInput) or (isinstance(taken, ImageInput) and stage.augment):
        some = data.train.subset(np.unique(np.linspace(0, len(data.train) - 1, 16).astype(int)))
        batches = pipeline(some, model, 16, recipes.augmentations(stage, some, taken))
        yield (
            "What training saw",
            partial(examples.augmented_batch, batches, getattr(spec.output, "names", ())),
        )
    convolutions = [c for c in insides.convolutions(model) if np.max(c.kernel_size) > 1]
    if convolutions:
        yield "The first filters", partial(insides.filters, model)
    if isinstance(taken, ImageInput):
        right = (
            (result.labels == result.predicted).argmax() if isinstance(result, Evaluation) else 0
        )
        picture = to_input(next(split.subset(np.array([right])).prepared(taken)), taken)[0]
        if convolutions:
            yield "Feature maps", partial(insides.feature_maps, model, picture)
            yield (
                "What excites a late layer",
                partial(insides.deconvnet, model, picture, convolutions[-1].name),
            )
        if isinstance(result, Evaluation):
            yield "What the answer depends on", partial(insides.occlusion, model, picture)
    yield "Layers", partial(architecture.diagram, model)


def _drawn(views: Iterator[tuple[str, Callable[[], Any]]]) -> Iterator[tuple[str, str]]:
    for title, draw in views:
        try:
            yield title, _figure_url(draw())
        except Exception as error:  # A user's own layers may do anything, and the run must finish.
            progress.note(f'The report has no "{title}": {type(error).__name__} in drawing it.')


def render(
    model: Model,
    data: Data,
    stage: Stage,
    metrics: Mapping[str, Any],
    split: Split,
    result: Result | None,
) -> str:
    page = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    has_classes = isinstance(result, Evaluation | MaskEvaluation)
    return jinja2.Template(page, autoescape=True, trim_blocks=True).render(
        model=model,
        data=data,
        metrics=metrics,
        split=split,
        evaluation=result,
        classes=has_classes and result.per_class(),  # type: ignore[union-attr]
        curves=model.history.epoch and _figure_url(results.learning_curves(model.history)),
        confusion=has_classes and _figure_url(results.confusion_matrix(result)),  # type: ignore[arg-type]
        mistakes=isinstance(result, Evaluation) and _worst_mistakes(model, split, result),
        views=list(_drawn(_views(model, data, stage, split, result))),
    )
