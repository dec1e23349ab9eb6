"""Finding what is likely wrong in a data set: labels, near-duplicates and outliers."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit import progress
from cnnkit.data import Data, Split, descriptions, feature_cache, near_duplicates
from cnnkit.data.layouts.found import Hints
from cnnkit.data.loading import inventory, require_no_hints
from cnnkit.data.split import note_skipped
from cnnkit.errors import CnnkitError
from cnnkit.models.novelty import directions
from cnnkit.plots import audit_page
from cnnkit.statistics import groups_of, spread_rows
from cnnkit.tasks.figures import Suspect
from cnnkit.training import auto, heads

_FEWEST_EXAMPLES = 4
_MOST_COMPARED, _ROWS_AT_ONCE = 3000, 2000
# In robust deviations above the median distance.
_FAR = 2.5


@dataclass(frozen=True)
class Audit:
    """Each list has its clearest cases first.

    Attributes:
        mislabelled: Each has `input`, its `label`, the `suggested` one, and a `score` up to 1.
        near_duplicates: Groups of inputs.
        outliers: Each has `input`, and as its `score` its distance from its neighbours.
    """

    examples: int
    mislabelled: list[dict[str, Any]]
    near_duplicates: list[list[str]]
    outliers: list[dict[str, Any]]


def _splits(source: Any, encoding: str, hints: Hints) -> list[Split]:
    if isinstance(source, Data):
        require_no_hints(source, hints)
        return list((source.origin or source).splits.values())
    found = inventory(source, encoding, hints, auto.likely_input)
    for line in found.decisions():
        progress.note(line)
    note_skipped(found.skipped)
    return list(found.splits.values())


def _features(splits: list[Split]) -> np.ndarray:
    examples = splits[0].examples
    if not examples.are_pictures:
        return descriptions.BY_KIND[examples.kind](splits)
    model = auto.backbone(auto.backbone_input(examples))
    return np.concatenate([feature_cache.features(model, split) for split in splits])


def _mislabelled(splits: list[Split], features: np.ndarray, keys: np.ndarray) -> list[Suspect]:
    task = splits[0].task.adapted(splits[0])
    if not task.suits_ridge:
        progress.note(f"Labels are not checked where the data has {task.description}.")
        return []
    targets = np.concatenate([task.targets(split) for split in splits])
    folds = near_duplicates.keys_for_folds(splits, keys)
    # With no balance, rare classes' examples would be suspected, and with all of it the others.
    return heads.on_features(task, features, targets, folds, balance=0.5).suspects()


def _outliers(features: np.ndarray) -> dict[int, float]:
    """Go by a farther neighbour than the nearest, since strays often come in small groups."""
    points = np.asarray(directions(features))
    others = points[spread_rows(len(points), _MOST_COMPARED)]
    rank = min(max(len(others) // 25, 3), 30, len(others) - 1) + 1
    batches = (points[i : i + _ROWS_AT_ONCE] for i in range(0, len(points), _ROWS_AT_ONCE))
    distances = 1 - np.concatenate([np.partition(b @ others.T, -rank)[:, -rank] for b in batches])
    middle = np.median(distances)
    limit = middle + _FAR * 1.48 * np.median(abs(distances - middle)) + 1e-4
    farthest = np.argsort(-distances, kind="stable")[: len(points) // 20 + 5].tolist()
    return {place: float(distances[place]) for place in farthest if distances[place] > limit}


def _largest_groups_first(keys: np.ndarray) -> list[list[int]]:
    groups = sorted(groups_of(keys), key=lambda rows: (-len(rows), rows[0]))
    return [rows.tolist() for rows in groups]


def audit(
    data: Any,
    page: str | os.PathLike[str] | None = None,
    encoding: str = "utf-8",
    input: str | None = None,
    label: str | None = None,
    task: str | None = None,
) -> Audit:
    """Rank the likely wrong labels of all splits, and list near-duplicates and outliers.

    Each example is judged by a linear model that has learned from all the others, but for its own
    near-duplicates. For pictures, that model sees ConvNeXt-T's features. No file is changed.

    Args:
        data: What `cnnkit.data.load` returns, or anything that it takes.
        page: An HTML file to write, which shows the examples.
        encoding: As for `cnnkit.data.load`, and so are `input`, `label` and `task`.

    >>> texts = [f"a {word} film {i}" for i in range(10) for word in ("fine", "dull")]
    >>> labels = ["bad", *(["bad", "good"] * 10)[:19]]
    >>> [(row["input"], row["suggested"]) for row in cnnkit.audit((texts, labels)).mislabelled]
    [('all[0]', 'good')]
    """
    path = None if page is None else audit_page.require_free(Path(page).expanduser())
    splits = _splits(data, encoding, Hints(input, label, task))
    names = [name for split in splits for name in split.names()]
    if len(names) < _FEWEST_EXAMPLES:
        raise CnnkitError(f"An audit needs {_FEWEST_EXAMPLES} examples; the data has {len(names)}.")
    features, keys = _features(splits), near_duplicates.keys_of(*splits)
    suspects, groups, outliers = (
        _mislabelled(splits, features, keys),
        _largest_groups_first(keys),
        _outliers(features),
    )
    if path:
        audit_page.write(path, splits, suspects, groups, outliers)
    return Audit(
        len(names),
        [
            {"input": names[s.place], "label": s.label, "suggested": s.suggested, "score": s.score}
            for s in suspects
        ],
        [[names[place] for place in group] for group in groups],
        [{"input": names[place], "score": score} for place, score in outliers.items()],
    )
