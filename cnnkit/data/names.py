"""What the names of files, folders and columns say: their words, and the split that they mean."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

TRAIN, VALIDATION, TEST = "train", "validation", "test"
# The test split, unless there is another. Then it is the validation split.
EVALUATION = "evaluation"
UNLABELLED = "unlabelled"

_SPLIT_WORDS = {
    TRAIN: "train training trainval",
    VALIDATION: "validation validate valid val dev devel development",
    TEST: "test testing holdout heldout",
    EVALUATION: "eval evaluation",
    UNLABELLED: "unlabelled unlabeled unsup unsupervised pred predict prediction inference",
}
_SPLITS = {word: split for split, known in _SPLIT_WORDS.items() for word in known.split()}

# Words that say how data is kept, and not what it shows.
PLAIN_WORDS = frozenset({
    "all", "archive", "audio", "batch", "clips", "data", "dataset", "files", "fold", "full",
    "image", "images", "img", "imgs", "jpeg", "jpg", "list", "meta", "metadata", "part", "photos",
    "pics", "pictures", "png", "raw", "recordings", "set", "sets", "shard", "split", "splits",
    "wav", "wavs",
})  # fmt: skip
MASK_WORDS = frozenset({
    "ann", "annot", "annotation", "annotations", "groundtruth", "gt", "label", "labels", "mask",
    "masks", "seg", "segmentation", "segmentationclass", "trimap", "trimaps",
})  # fmt: skip


def _any_of(choices: Iterable[str]) -> str:
    return "|".join(sorted(choices, key=len, reverse=True))


# A whole word, as in seg_train, test1 and PublicTest, or one with a known ending, as in trainannot.
_SPLIT_WORD = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    rf"(?i:({_any_of(_SPLITS)})({_any_of(PLAIN_WORDS | MASK_WORDS)})?)"
    r"(?![a-z])(?!(?<=[A-Z])[A-Z])"
)


def words(name: str) -> list[str]:
    """Return the words and numbers in a name, in lower case: `ClassId_2` has class, id and 2."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


@lru_cache(maxsize=4096)
def split_and_rest(name: str) -> tuple[str | None, str]:
    """Return the split that a name mentions, and what is left of the name without it."""
    found = {_SPLITS[match[1].lower()] for match in _SPLIT_WORD.finditer(name)}
    if UNLABELLED in found:
        found = {UNLABELLED}
    elif found == {TRAIN, VALIDATION}:
        found = {TRAIN}
    if len(found) != 1:
        return None, name
    return found.pop(), _SPLIT_WORD.sub(r"\2", name).strip("_-. ")


def split_in(name: str) -> str | None:
    return split_and_rest(name)[0]


def with_evaluation_placed[T](by_split: Mapping[Any, T]) -> dict[Any, T]:
    """Make an evaluation split the test split, or else the validation split."""
    free = [split for split in (TEST, VALIDATION) if split not in by_split]
    placed = {EVALUATION: free[0]} if free else {}
    return {placed.get(split, split): value for split, value in by_split.items()}


def is_plain(name: str) -> bool:
    """Say whether a name has only numbers and words such as `images` and `part`."""
    return all(word.isdecimal() or word in PLAIN_WORDS for word in words(name))


def without_numbers(name: str) -> str:
    return re.sub(r"\d+", "", name)


def class_name(text: str) -> str:
    """Return valid Unicode, with accents spelled the same on macOS as elsewhere."""
    return unicodedata.normalize("NFC", os.fsencode(text).decode(errors="backslashreplace"))


def folder_of(path: str) -> str:
    """Paths in a source are strings with forward slashes. `Path` is too slow for a million."""
    return path.rpartition("/")[0]


def stem_and_suffix(path: str) -> tuple[str, str]:
    stem, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return (stem, dot + suffix.lower()) if stem else (dot + suffix, "")


def stem_of(path: str) -> str:
    return stem_and_suffix(path)[0]


def suffix_of(path: str) -> str:
    return stem_and_suffix(path)[1]


def some(names: list[str], most: int = 5, width: int = 60) -> str:
    """List the first few names for a message, and count the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:width] for name in names[:most]) + rest
