"""A file or a folder that is being read. Each reader asks it, so nothing is read twice."""

from collections import Counter
from functools import cached_property, partial
from pathlib import Path

from cnnkit.data import listing, names
from cnnkit.data.layouts import places
from cnnkit.data.layouts.file_index import FileIndex
from cnnkit.data.layouts.found import Hints
from cnnkit.data.listing import PICTURE, SOUND, TABLE, TEXT, Listing
from cnnkit.data.tables import joining, name_lists, parsing
from cnnkit.data.tables.name_lists import NameList
from cnnkit.data.tables.table import Table
from cnnkit.data.tables.text import Unreadable, read_text

# Where a folder has more text files than this, they are examples, and not tables of examples.
_MOST_LISTS = 100


class Source:
    """Files go by their paths relative to `root`.

    Attributes:
        kind: The kind of input that is wanted, if a model has decided that.
        unreadable: The files that could have been tables, each with its fault.
        joined: For a table, those that have become columns of it.
    """

    def __init__(self, path: Path, encoding: str, hints: Hints, kind: str | None = None) -> None:
        self.path, self.encoding, self.hints, self.kind = path, encoding, hints, kind
        self.is_one_file = not path.is_dir()
        self.root = path.parent if self.is_one_file else path
        self.listing = Listing(self.root, [path.name] if self.is_one_file else None)
        self.unreadable: dict[str, Unreadable] = {}
        self.joined: dict[str, set[str]] = {}
        self.indexes = {
            kind: FileIndex(self.root, kind, lambda: self._nearby, self.is_one_file)
            for kind in (PICTURE, SOUND, TEXT)
        }

    @cached_property
    def _nearby(self) -> Listing:
        """The files that a table may name. One in `meta/` or `labels/` lies beside them."""
        if not self.is_one_file:
            return self.listing
        own = set(names.words(self.root.resolve().name))
        is_beside = own & {"meta", "metadata", "annotations", "labels", "lists", "splits"}
        return Listing(self.root / ".." if is_beside else self.root)

    def text_of(self, file: str) -> str:
        return read_text(self.root / file, self.encoding)

    @cached_property
    def _places(self) -> dict[str, places.Place]:
        return places.of_folders(self.listing.of(PICTURE, SOUND, TABLE, TEXT, listing.OTHER))

    def place_of(self, file: str) -> places.Place:
        folder = names.folder_of(file)
        if self.is_one_file and folder not in self._places:
            return places.Place(None, tuple(folder.split("/")))
        return self._places.get(folder) or places.Place(None, ())

    def split_of_list(self, file: str) -> str | None:
        """Return the split that a table's name, or else its folder, gives to its rows."""
        if self.is_one_file:
            return None
        return names.split_in(file.rpartition("/")[2]) or self.place_of(file).split

    @cached_property
    def sidecars(self) -> set[str]:
        """The text files that go with one picture or sound each, as its boxes or caption do."""
        if not (texts := self.listing.of(TABLE, TEXT)) or self.is_one_file:
            return set()
        stems = set(map(names.stem_of, self.listing.of(PICTURE, SOUND)))
        return {
            file
            for file in texts
            if not stems.isdisjoint((stem := names.stem_of(file), names.stem_of(stem)))
            and not (stem.isalpha() and (names.split_in(stem) or name_lists.is_named_as_one(file)))
        }

    @cached_property
    def _lists(self) -> list[str]:
        if self.is_one_file:
            return self.listing.of(TABLE, TEXT, listing.CLUTTER, listing.OTHER)
        files = [
            file
            for file in self.listing.of(TABLE, TEXT)
            if file not in self.sidecars and names.suffix_of(file) not in listing.NOTE_SUFFIXES
        ]
        crowds = Counter(map(names.folder_of, files))
        return [
            file
            for file in files
            if crowds[names.folder_of(file)] <= _MOST_LISTS
            or names.suffix_of(file) in (".csv", ".tsv", ".jsonl")
        ]

    def _file_named(self, table: str, cell: str) -> str | None:
        found = (index.likely(cell, table) for index in self.indexes.values())
        return next(filter(None, found), None)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Every file that can be read as a table, those of the training split first."""
        asked = [name for given in self.hints.columns.values() for name in given.split(",")]
        tables = {}
        for file in sorted(self._lists, key=lambda file: self.split_of_list(file) != names.TRAIN):
            named = partial(self._file_named, file)
            try:
                tables[file] = parsing.parse(self.root / file, self.text_of(file), asked, named)
            except Unreadable as error:
                self.unreadable[file] = error
        tables, self.joined = joining.joined_by_ids(tables)
        return tables

    def name_lists(self, used: set[str]) -> list[NameList]:
        """Return the lists of names among the files that are not `used`, the likeliest first."""
        files = [file for file in self._lists if file not in used]
        # A table, or one split, that is given alone has its list nearby.
        is_one_split = not self.is_one_file and names.split_in(self.root.resolve().name)
        if self.is_one_file or is_one_split:
            prefix = "../" if is_one_split else ""
            beside = (prefix + path.name for path in sorted((self.root / prefix).iterdir()))
            suffixes = (".txt", ".names", *listing.TABLE_SUFFIXES)
            files += [
                file
                for file in beside
                if name_lists.is_named_as_one(file)
                and names.suffix_of(file) in suffixes
                and file not in used
            ]
        found = []
        for file in sorted(files, key=lambda file: not name_lists.is_named_as_one(file)):
            path = self.root / file
            if path.is_file() and path.stat().st_size <= name_lists.MOST_BYTES:
                try:
                    found.append(name_lists.parse(file, self.text_of(file)))
                except Unreadable:
                    if name_lists.is_named_as_one(file):
                        raise
        return [own for own in found if own]
