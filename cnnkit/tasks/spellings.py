"""Which spellings of labels mean one class."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

# A spelling with fewer examples than this, or than a quarter of another's, is a slip.
_FEWEST_FOR_A_CLASS = 5


def whole_number(label: str) -> str:
    """Spreadsheets and pandas write 1 as 1.0."""
    return match[1] if (match := re.fullmatch(r"(-?\d+)\.0+", label)) else label


def spelling_key(label: str) -> str:
    """Return what is the same in "Dog." and "dog". Single letters keep their case."""
    if len(label) == 1 and not label.isdecimal():
        return label
    return whole_number(unicodedata.normalize("NFKC", label).casefold().rstrip("."))


def _style(label: str) -> tuple[bool, bool]:
    return label.isupper(), label.islower()


def commonest_spellings(labels: Iterable[str]) -> dict[str, str]:
    """Return the spelling that each label is taken for.

    Two that are both common stay apart, as CO and Co must, unless all classes are written in those
    ways. Then they are the habits of different people.
    """
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in Counter(labels).items():
        groups[spelling_key(label)][label] = count
    large = [
        {*map(_style, group)}
        for group in groups.values()
        if group.total() >= 2 * _FEWEST_FOR_A_CLASS
    ]
    habits = set.intersection(*large) if len(large) > 1 else set()
    taken = {}
    for group in groups.values():
        ((first, most),) = group.most_common(1)
        for label, count in group.items():
            is_common = count >= max(_FEWEST_FOR_A_CLASS, most / 4)
            styles = {_style(label), _style(first)}
            is_apart = is_common and len(styles) == 2 and not styles <= habits
            taken[label] = label if is_apart else first
    return taken
