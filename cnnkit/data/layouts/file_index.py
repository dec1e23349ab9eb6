"""Finding the file that a cell names, with or without its folder or its extension."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from cnnkit.data import names
from cnnkit.data.listing import TEXT, Listing, kind_of
from cnnkit.data.tables.table import has_media_suffix

_LONGEST_PATH = 4096


def _folded(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFC", text)).casefold()


def _key(stem: str) -> str:
    """A spreadsheet turns 007 into 7, or into 7.0."""
    return _folded(re.sub(r"^0+(?=\d+$)", "", re.sub(r"^(\d+)\.0$", r"\1", stem)))


class FileIndex:
    """The files of one kind. With `is_lazy`, they are listed only when a path leads to none."""

    def __init__(self, root: Path, kind: str, listed: Callable[[], Listing], is_lazy: bool) -> None:
        self._root, self._kind, self._listed, self._is_lazy = root, kind, listed, is_lazy

    @cached_property
    def files(self) -> list[str]:
        listing = self._listed()
        if listing.root == self._root:
            return listing.of(self._kind)
        return [f"../{file}" for file in listing.of(self._kind)]

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for file in self.files:
            found[_key(names.stem_of(file))].append(file)
        return found

    @cached_property
    def _folder_names(self) -> set[str]:
        return {_folded(folder.rpartition("/")[2]) for folder in map(names.folder_of, self.files)}

    def exact(self, cell: str, table: str) -> str | None:
        """Follow a path from the table's folder, or else from the source's."""
        if not 0 < len(cell) < _LONGEST_PATH:
            return None
        cell = cell.replace("\\", "/")
        for folder in dict.fromkeys((names.folder_of(table), "")):
            path = posixpath.normpath(posixpath.join(folder, cell))
            if self._is_lazy or path.startswith(("/", "../")):
                is_there = os.path.isfile(self._root / path)  # noqa: PTH113 - It never raises.
                if is_there and kind_of(self._root, path) == self._kind:
                    return path
            elif self._listed().kinds.get(path) == self._kind:
                return path
        return None

    def likely(self, cell: str, table: str) -> str | None:
        """Find a cell's file quickly. Any word might be the stem of a text file, so none is."""
        if self._is_lazy or (self._kind == TEXT and not cell.endswith(".txt")):
            return self.exact(cell, table) if "." in cell else None
        return next(iter(self.matches(cell, table)), None) if self.files else None

    def matches(self, cell: str, table: str) -> list[str]:
        """Return the files that fit a cell best: one, as a rule."""
        if found := self.exact(cell, table):
            return [found]
        *folders, name = _folded(cell[:_LONGEST_PATH].replace("\\", "/")).split("/")
        has_suffix = has_media_suffix(name) or name.endswith(".txt")
        stem = names.stem_of(name) if has_suffix else name
        files = self._by_stem.get(_key(stem), [])
        files = narrowed(files, lambda file: _folded(names.stem_of(file)) == stem)
        files = narrowed(files, lambda file: _folded(file).endswith(name))
        if folders and folders[-1] in self._folder_names:
            # A missing cat/1.jpg is not dog/1.jpg.
            files = [f for f in files if _folded(f).split("/")[-2:-1] == folders[-1:]]
        for depth in range(2, len(folders) + 1):
            wanted = folders[-depth:]
            files = narrowed(files, lambda f: _folded(f).split("/")[-depth - 1 : -1] == wanted)  # noqa: B023
        own = names.folder_of(table)
        return narrowed(files, lambda file: file.startswith(f"{own}/")) if own else files


def narrowed(files: list[str], test: Callable[[str], bool]) -> list[str]:
    """Keep the files that pass a test, unless none does."""
    return ([file for file in files if test(file)] or files) if len(files) > 1 else files
