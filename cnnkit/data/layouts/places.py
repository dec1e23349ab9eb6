"""Which of a source's folders are splits, wherever they stand."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from cnnkit.data import names

# These may well be classes, as a train is among vehicles.
_EVERYDAY_WORDS = {
    "train", "training", "valid", "development", "evaluation", "prediction", "inference",
}  # fmt: skip


class Place(NamedTuple):
    """A folder's split, and the names on its path with the splits' words taken out."""

    split: str | None
    path: tuple[str, ...]


def _splits_among(children: list[str], below: dict[str, set[str]], is_filled: set[str]) -> set[str]:
    """Return the folders of one parent that are splits. `is_filled` have files of their own."""

    def holds_splits(child: str) -> bool:
        inner = {names.split_in(name) for name in below[child]}
        return len(inner) > 1 and None not in inner

    named = {
        child: split
        for child in children
        if (split := names.split_in(child)) and not (holds_splits(child) and children[1:])
    }
    bare = {child for child in named if names.is_plain(names.split_and_rest(child)[1])}
    sure = {child for child in bare if child.lower() not in _EVERYDAY_WORDS}
    if len(set(named.values())) > 1 and 2 * len(named) >= len(children):
        return set(named)
    if any(named[child] != names.UNLABELLED for child in sure):
        sure = bare
    return sure | {
        child for child in named if len(children) == 1 or (child in bare and child not in is_filled)
    }


def of_folders(files: Iterable[str]) -> dict[str, Place]:
    """Return the place of each folder that leads to one of these files."""
    filled = {names.folder_of(file) for file in files}
    children: dict[str, set[str]] = defaultdict(set)
    for folder in filled:
        while (
            folder and (name := folder.rpartition("/")[2]) not in children[names.folder_of(folder)]
        ):
            folder = names.folder_of(folder)
            children[folder].add(name)
    places, waiting = {"": Place(None, ())}, [""]
    while waiting:
        parent = waiting.pop()
        paths = {name: f"{parent}/{name}".lstrip("/") for name in children[parent]}
        below = {name: children[path] for name, path in paths.items()}
        splits = _splits_among([*paths], below, {name for name in paths if paths[name] in filled})
        for name, path in paths.items():
            split, rest = names.split_and_rest(name) if name in splits else (None, name)
            if split and not re.search(r"[^\W\d_]", rest):
                rest = ""  # The 1 of test1 is no class.
            outer = places[parent]
            # A folder such as test/train does not take its files out of the test split.
            is_inner = outer.split in (None, names.TRAIN) or split == names.UNLABELLED
            own = (split if is_inner else None) or outer.split
            places[path] = Place(own, (*outer.path, rest) if rest else outer.path)
            waiting.append(path)
    return places


def splits_in_names(files: list[str]) -> dict[str, str | None]:
    """Return each file's split, if nearly all are named as train_1.png and test_1.png are."""
    sample = files[:: len(files) // 200 + 1]
    found = [names.split_in(names.without_numbers(names.stem_of(file))) for file in sample]
    if (
        found.count(None) > len(found) / 10
        or len({*found} - {None}) < 2
        or names.TRAIN not in found
    ):
        return {}
    return {file: names.split_in(names.without_numbers(names.stem_of(file))) for file in files}
