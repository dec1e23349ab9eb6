"""A trained run's figures and its report."""

from collections.abc import Iterator, Mapping
from typing import Any

from cnnkit import files
from cnnkit.data import Data
from cnnkit.models.model import Model
from cnnkit.plots import report
from cnnkit.recipe import Recipe
from cnnkit.tasks import figures
from cnnkit.training import evaluation
from cnnkit.training.runs import Run

HELD_OUT = ("validation", "test")
# Every run has these, so that a program can read them without asking for the task.
_ALWAYS_STORED = ("accuracy", "examples", "interval")


def are_written(run: Run) -> bool:
    # Releases up to 0.2.0 wrote no counts or intervals.
    return run.report.exists() and "test_interval" in run.read_metrics()


def write(model: Model, data: Data, recipe: Recipe, facts: Mapping[str, Any], run: Run) -> None:
    """Measure each held-out split, and finish the run. `facts` has its seconds and its epochs."""
    task, shown, result = model.spec.output, data.train, None
    metrics: dict[str, Any] = {"task": task.kind}
    for name in HELD_OUT:
        metrics |= dict.fromkeys(f"{name}_{key}" for key in _ALWAYS_STORED)
        split = data.splits.get(name)
        split = split and split.subset(~split.among(model.trained_on))
        if split and task.has_targets(split):
            shown, result = split, evaluation.measure(model, [split])
            metrics |= {f"{name}_{k}": getattr(result, k) for k in ("examples", *result.headline)}
    if result is None and task.has_targets(shown):
        result = evaluation.measure(model, [shown])
    metrics |= {key: facts[key] for key in ("train_seconds", "epochs")}
    headline, stage = [*in_words(metrics)], recipe.stages[-1]
    page = report.render(model, data, stage, headline, facts["train_seconds"], shown, result)
    files.write_text(run.report, page)
    run.finish(metrics)


def _summaries(metrics: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for name in HELD_OUT:
        own = {
            key.removeprefix(f"{name}_"): v for key, v in metrics.items() if key.startswith(name)
        }
        yield {"split": name, "examples": None, **own}


def in_words(metrics: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the heading and the words of each figure in a run's metrics."""
    for summary in _summaries(metrics):
        if summary["examples"]:
            yield from figures.in_words(summary)


def in_brief(metrics: Mapping[str, Any]) -> dict[str, str]:
    """Return a run's figures as the cells of a table."""
    cells = {}
    for summary in _summaries(metrics):
        for key, value in summary.items():
            heading = f"{figures.heading(key)} ({summary['split']})"
            if key == "interval" and value:
                cells[heading] = "{:.1%} to {:.1%}".format(*value)
            elif isinstance(value, int | float):
                cells[heading] = figures.formatted(key, value)
    return cells | {
        "Seconds": f"{metrics['train_seconds']:.0f}" if "epochs" in metrics else "unfinished"
    }
