"""What a source holds, as `cnnkit inspect` shows it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from cnnkit.data.layouts.found import Found
from cnnkit.data.names import some
from cnnkit.data.split import Skipped, Split, skipped_in_words
from cnnkit.inputs import KINDS
from cnnkit.tasks import Task

_MOST_LINES = 10
_UNEVEN = 3


@dataclass(frozen=True)
class Inventory:
    """A source's usable examples, in its own splits."""

    splits: dict[str, Split]
    task: Task
    skipped: list[Skipped]
    found: Found

    @property
    def class_names(self) -> list[str]:
        return list(self.task.names)

    def counts(self) -> dict[str, dict[str, int]]:
        every = np.concatenate([split.targets for split in self.splits.values()])
        return {name: self.task.counts(split.targets, every) for name, split in self.splits.items()}

    @cached_property
    def _copies(self) -> list[list[tuple[Split, int]]]:
        """Groups of the same example, each as its split and its row."""
        identities = [split.identities() for split in self.splits.values()]
        values, times = np.unique(np.concatenate(identities), return_counts=True)
        groups = defaultdict(list)
        for split, own in zip(self.splits.values(), identities, strict=True):
            for place in np.flatnonzero(np.isin(own, values[times > 1])):
                groups[own[place]].append((split, split.rows[place]))
        return list(groups.values())

    def duplicates(self) -> list[list[str]]:
        return [[split.examples.name(row) for split, row in group] for group in self._copies]

    def conflicts(self) -> list[list[dict[str, str]]]:
        """Return the groups of copies whose labels differ."""
        groups = (
            [
                {"input": split.examples.name(row), "label": self.task.in_words(split.column[row])}
                for split, row in group
            ]
            for group in self._copies
        )
        return [group for group in groups if len({copy["label"] for copy in group}) > 1]

    def overlap(self) -> dict[str, int]:
        """Return how many examples each two splits share."""
        names = (dict.fromkeys(split.name for split, _ in group) for group in self._copies)
        return dict(Counter(" and ".join(pair) for own in names for pair in combinations(own, 2)))

    @cached_property
    def merged(self) -> dict[str, str]:
        """For each spelling of a label that is taken for another, that one."""
        merged = dict(self.found.merged)
        for part in self.found.parts.values():
            merged |= self.task.respellings(part.labels)
        return merged

    def imbalance(self) -> float | None:
        """Return the commonest class's examples over the rarest's, in the first split."""
        counts = next(iter(self.counts().values()))
        own = [counts[name] for name in self.class_names if counts.get(name)]
        return round(max(own) / min(own), 2) if len(own) > 1 else None

    def sizes(self) -> dict[str, list[float]]:
        """Return the least, the median and the greatest of each measure, from a sample."""
        split = next(iter(self.splits.values()))
        measures = KINDS[split.examples.kind].measures(split.sample(500))
        return {
            name: np.percentile(values, (0, 50, 100), method="lower").round(2).tolist()
            for name, values in measures.items()
            if len(values)
        }

    def decisions(self) -> Iterator[str]:
        """Say how the source was read. `train` says this too."""
        found = self.found
        yield f"Read as {found.layout}."
        if found.task is None and found.columns:
            roles = (f"{role} {some(own.split(','), 12)}" for role, own in found.columns.items())
            yield f"Columns: {'; '.join(roles)}."
        yield from found.notes
        if self.merged:
            pairs = [f'"{given}" is "{taken}"' for given, taken in self.merged.items()]
            yield f"Merged labels: {some(pairs, 2 * _MOST_LINES)}."
        spellings = defaultdict(list)
        for name in self.class_names:
            spellings[name.casefold() if name[1:] else name].append(f'"{name}"')
        if twins := [" and ".join(own) for own in spellings.values() if own[1:]]:
            yield f"These classes differ only in case: {some(twins, 2 * _MOST_LINES)}."

    def findings(self) -> Iterator[str]:
        """Say what may be wrong with the data, and what became of the files that are not used."""
        examples = next(iter(self.splits.values())).examples
        if sizes := self.sizes():
            spans = (f"{n} {a:g} to {c:g} (median {b:g})" for n, (a, b, c) in sizes.items())
            yield f"Sizes: {', '.join(spans)}."
        if scale := examples.value_range:
            yield f"The pictures have over 8 bits: {scale[0]:g} is black, and {scale[1]:g} white."
        if (ratio := self.imbalance() or 0) >= _UNEVEN:
            yield f"The classes are uneven: the commonest is {ratio:g} times the rarest."
        for splits, count in self.overlap().items():
            yield f"Overlap: {count:,} {examples.noun} are in both {splits}."
        conflicts = [
            some([f"{copy['input']} ({copy['label']})" for copy in group], width=200)
            for group in self.conflicts()
        ]
        yield from _summed_up("Conflicting labels", conflicts)
        yield from _summed_up("Duplicates", [some(own, width=200) for own in self.duplicates()])
        yield from skipped_in_words(self.skipped)
        if self.found.clutter:
            yield f"Ignored as notes or system files: {self.found.clutter:,}."

    def summary(self) -> dict[str, Any]:
        examples = next(iter(self.splits.values())).examples
        return {
            "layout": self.found.layout,
            "columns": self.found.columns if self.found.task is None else {},
            "kind": examples.kind,
            "task": self.task.kind,
            "classes": self.class_names,
            "counts": self.counts(),
            "imbalance": self.imbalance(),
            "sizes": self.sizes(),
            "value_range": examples.value_range,
            "merged": self.merged,
            "conflicts": self.conflicts(),
            "overlap": self.overlap(),
            "duplicates": self.duplicates(),
            "skipped": [asdict(item) for item in self.skipped],
            "clutter": self.found.clutter,
            "notes": self.found.notes,
        }


def _summed_up(heading: str, groups: list[str]) -> Iterator[str]:
    yield from (f"{heading}: {group}" for group in groups[:_MOST_LINES])
    if len(groups) > _MOST_LINES:
        yield f"{heading}: {len(groups):,} groups in all. `--json` lists them."
