"""Runs side by side."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from cnnkit import files
from cnnkit.errors import CnnkitError
from cnnkit.plots.results import compared_curves
from cnnkit.training.runs import Run

_SIGN = "Drawn by cnnkit compare"
# These follow from other settings, or are too long to show.
_UNSHOWN = re.compile(r"scaling|model\.(version|parts|input\.(vocabulary|resize)|output\.(?!kind))")
_SHORTER = {
    "model.output.kind": "task",
    "model.variations.": "",
    "model.columns.": "",
    "model.": "",
    "recipe.stages.": "stage",
    "recipe.": "",
}
_START = "starting model"


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if _UNSHOWN.match(path):
        return
    if path == "recipe.stages":
        value = dict(enumerate(value, 1))
    if isinstance(value, Mapping) and not path.endswith("augment"):
        for key, inner in value.items():
            yield from _flattened(inner, f"{path}.{key}".lstrip("."))
        return
    start = next((start for start in _SHORTER if path.startswith(start)), "")
    # A hash only shows whether two runs differ.
    is_hash = path in ("data", _START) and value
    yield (
        _SHORTER.get(start, "") + path.removeprefix(start),
        value[:4] + value[-4:] if is_hash else value,
    )


def compare(runs: Iterable[str | os.PathLike[str]]) -> list[dict[str, Any]]:
    """Return a row for each run: `run`, the settings in which they `differ`, and its metrics.

    A run that has not finished has no metrics.

    >>> data = np.eye(4).reshape(4, 2, 2) * 9, [0, 0, 1, 1]
    >>> for seed in (0, 1):
    ...     recipe = cnnkit.Recipe((cnnkit.Stage(epochs=1, batch_size=4),))
    ...     _ = cnnkit.train("dbn", data, recipe, seed=seed, out=f"run{seed}", verbose=False)
    >>> [row["differ"] for row in cnnkit.compare(["run0", "run1"])]
    [{'seed': 0}, {'seed': 1}]
    """
    opened = [Run.opened(folder) for folder in runs]
    settings = [dict(_flattened(run.settings())) for run in opened]
    names = dict.fromkeys(name for own in settings for name in own)
    differing = [n for n in names if len({repr(own.get(n) or None) for own in settings}) > 1]
    # Most other differences change that hash too.
    differing = [name for name in differing if name != _START] or differing
    return [
        {
            "run": str(run.folder),
            "differ": {name: own.get(name) for name in differing},
            **(run.read_metrics() if run.finished else {}),
        }
        for run, own in zip(opened, settings, strict=True)
    ]


def save_curves(runs: Iterable[str | os.PathLike[str]], path: Path) -> None:
    """Draw the runs' curves into a PNG or SVG file. Only one that this drew is replaced."""
    if path.suffix.lower() not in (".png", ".svg"):
        raise CnnkitError(f"{path} must end in .png or .svg.")
    if path.exists() and _SIGN.encode() not in path.read_bytes():
        raise CnnkitError(f"{path} was not drawn by cnnkit, so it will not be replaced.")
    with files.replacing(path) as partial:
        compared_curves(runs).savefig(partial, format=path.suffix[1:], metadata={"Title": _SIGN})
