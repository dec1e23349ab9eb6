"""A trained run's figures and its report."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from cnnkit import files
from cnnkit.data import Data, Split, holding_out
from cnnkit.models.model import Model
from cnnkit.plots import report
from cnnkit.recipe import Recipe
from cnnkit.tasks import figures
from cnnkit.tasks.figures import Result
from cnnkit.training import evaluation, heads
from cnnkit.training.runs import Run

HELD_OUT = ("validation", "test")
# Every run has these, so that a program can read them without asking for the task.
_ALWAYS_STORED = ("accuracy", "examples", "interval")


def are_written(run: Run) -> bool:
    # Releases up to 0.2.0 wrote no counts or intervals.
    return run.report.exists() and "test_interval" in run.read_metrics()


def _measured(model: Model, data: Data, name: str) -> tuple[Split, Result] | None:
    if name == "validation" and model.cross_validated:
        examples = holding_out.with_validation_put_back(data) or data.train
        return replace(examples, name=name), heads.cross_validation(model, examples)
    split = data.splits.get(name)
    split = split and split.subset(~split.among(model.trained_on))
    if split and model.spec.output.has_targets(split):
        return split, evaluation.measure(model, [split])
    return None


def write(model: Model, data: Data, recipe: Recipe, facts: Mapping[str, Any], run: Run) -> None:
    """Measure each held-out split, and finish the run. `facts` has its seconds and its epochs."""
    task, shown, result = model.spec.output, data.train, None
    metrics: dict[str, Any] = {"task": task.kind, "cross_validated": bool(model.cross_validated)}
    for name in HELD_OUT:
        metrics |= dict.fromkeys(f"{name}_{key}" for key in _ALWAYS_STORED)
        if measured := _measured(model, data, name):
            shown, result = measured
            metrics |= {f"{name}_{k}": getattr(result, k) for k in ("examples", *result.headline)}
    if result is None and task.has_targets(shown):
        result = evaluation.measure(model, [shown])
    metrics |= {key: facts[key] for key in ("train_seconds", "epochs")}
    if model.cross_validated:
        data = replace(data, train=holding_out.with_validation_put_back(data) or data.train)
    headline, stage = [*in_words(metrics)], recipe.stages[-1]
    page = report.render(model, data, stage, headline, facts["train_seconds"], shown, result)
    files.write_text(run.report, page)
    run.finish(metrics)


def _summaries(metrics: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for name in HELD_OUT:
        own = {
            key.removeprefix(f"{name}_"): v for key, v in metrics.items() if key.startswith(name)
        }
        is_crossed = name == "validation" and metrics.get("cross_validated")
        yield {"split": figures.CROSS_VALIDATION if is_crossed else name, "examples": None, **own}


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
