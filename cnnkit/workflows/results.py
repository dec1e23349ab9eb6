"""A trained run's figures and its report."""

from collections.abc import Mapping
from typing import Any

from cnnkit import files
from cnnkit.data import Data
from cnnkit.models.model import Model
from cnnkit.plots import report
from cnnkit.recipe import Recipe
from cnnkit.training import evaluation
from cnnkit.training.runs import Run

_HELD_OUT = ("validation", "test")


def are_written(run: Run) -> bool:
    # Releases up to 0.2.0 wrote no counts or intervals.
    return run.report.exists() and "test_interval" in run.read_metrics()


def write(model: Model, data: Data, plan: Recipe, facts: Mapping[str, Any], run: Run) -> None:
    """Measure each held-out split, and finish the run. `facts` has its seconds and its epochs."""
    metrics: dict[str, Any] = {}
    shown, result = data.train, None
    for name in _HELD_OUT:
        split, figures = data.splits.get(name), {}
        split = split and split.subset(~split.among(model.trained_on))
        if split and evaluation.has_targets(model, split):
            shown, result = split, evaluation.measure(model, [split])
            figures = result.summary()
        metrics |= {
            f"{name}_{key}": figures.get(key) for key in ("accuracy", "examples", "interval")
        }
    if result is None and evaluation.has_targets(model, shown):
        result = evaluation.measure(model, [shown])
    metrics |= {key: facts[key] for key in ("train_seconds", "epochs")}
    page = report.render(model, data, plan.stages[-1], metrics, shown, result)
    files.write_text(run.report, page)
    run.finish(metrics)


def accuracies(metrics: Mapping[str, Any]) -> list[str]:
    """State each accuracy in a run's metrics."""
    return [
        evaluation.accuracy_in_words(
            accuracy, name, metrics[f"{name}_examples"], metrics[f"{name}_interval"]
        )
        for name in _HELD_OUT
        if (accuracy := metrics[f"{name}_accuracy"]) is not None
    ]
