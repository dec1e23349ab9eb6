"""Measuring a trained model on any source of data."""

from typing import Any

from cnnkit import progress
from cnnkit.data import Data, Split
from cnnkit.data.loading import load_for_testing
from cnnkit.models import storage
from cnnkit.models.model import spec_of
from cnnkit.spec import Classes
from cnnkit.training.evaluation import measure


def evaluate(model: Any, data: Any, ten_crop: bool = False, encoding: str = "utf-8") -> Any:
    """Measure a model on the data's test split, or on all of the data if it has none.

    The result has `accuracy`, `examples` and `summary()`. For classes it also has `top5_accuracy`,
    `errors`, `per_class()` and `confusion()`, and for masks the last two and `mean_iou`.

    Args:
        model: A model, a run folder or a `.keras` file.
        data: One split, what `cnnkit.data.load` returns, or anything that it takes.
        ten_crop: Whether to average over the centre, the corners and their mirror images.
        encoding: Of text files and tables.

    >>> cnnkit.evaluate(cnnkit.models.lenet5(weights="mnist"), "digits").accuracy > 0.99
    True
    """
    model = storage.model_from(model)
    if isinstance(data, Split):
        splits = [data]
    elif isinstance(data, Data):
        splits = [data.test] if data.test else list(filter(None, (data.train, data.validation)))
    else:
        spec = spec_of(model)
        found = load_for_testing(data, spec.input, encoding, isinstance(spec.output, Classes))
        splits = list(found.splits.values())
        for item in found.skipped:
            progress.note(f"Skipped {item.path}: {item.reason}")
    return measure(model, splits, ten_crop)
