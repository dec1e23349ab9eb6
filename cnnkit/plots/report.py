"""A run's report: one page that needs no other file."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from cnnkit.data import Data, Split
from cnnkit.models.model import Model, spec_of
from cnnkit.plots import results
from cnnkit.training.evaluation import Evaluation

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


def _worst_mistakes(model: Model, split: Split, evaluation: Evaluation) -> list[dict[str, Any]]:
    wrong = np.flatnonzero(evaluation.labels != evaluation.predicted)
    mistakes = []
    for place in wrong[np.argsort(-evaluation.scores[wrong], kind="stable")[:_MISTAKES]]:
        one = split.subset(np.array([place]))
        canvas = next(one.prepared(spec_of(model).input))[0]
        picture = Image.fromarray(canvas[..., 0] if canvas.shape[-1] == 1 else canvas)
        picture.thumbnail((_THUMBNAIL, _THUMBNAIL))
        picture.save(buffer := io.BytesIO(), "PNG")
        mistakes.append(
            {
                "picture": _data_url("png", buffer.getvalue()),
                "name": one.names()[0],
                "truth": evaluation.class_names[evaluation.labels[place]],
                "answer": evaluation.class_names[evaluation.predicted[place]],
                "score": evaluation.scores[place],
            }
        )
    return mistakes


def render(
    model: Model,
    data: Data,
    metrics: Mapping[str, Any],
    history: Mapping[str, Sequence[float]],
    split: Split,
    evaluation: Any,
) -> str:
    if type(evaluation) is not Evaluation or split.examples.kind != "image":
        return ""
    page = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    return jinja2.Template(page, autoescape=True, trim_blocks=True).render(
        model=model,
        data=data,
        metrics=metrics,
        split=split,
        evaluation=evaluation,
        curves=_figure_url(results.learning_curves(history)),
        confusion=_figure_url(results.confusion_matrix(evaluation)),
        mistakes=_worst_mistakes(model, split, evaluation),
    )
