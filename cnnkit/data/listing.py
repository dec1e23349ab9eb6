"""All the files of a source, listed once and sorted by what they may hold."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from natsort import natsort_keygen

from cnnkit.data.names import stem_and_suffix
from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.inputs import convert, sound_files

MOST_FILES = 20_000_000
PICTURE, SOUND, TABLE, TEXT, CLUTTER, OTHER = "image", "audio", "table", "text", "clutter", "other"

_SYSTEM_NAMES = {
    "__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini", "icon\r",
}  # fmt: skip
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", *JSON_SUFFIXES)
# Beside pictures, sounds or tables, these are only notes and programs.
NOTE_SUFFIXES = {
    ".md", ".markdown", ".rst", ".xml", ".yaml", ".yml", ".ini", ".log", ".html", ".py", ".ipynb",
    ".sh", ".toml", ".bib",
}  # fmt: skip
_TEXT_SUFFIXES = {".txt", ".names", *NOTE_SUFFIXES}
_CLUTTER_SUFFIXES = {".db", ".xmp", ".aae", ".readme"}
_ABOUT = "readme|licen[cs]e|copying|citation|changelog"
# LICENSE-CC.txt is about the data. "Lost driver license.txt" is an example.
_ABOUT_THE_DATA = re.compile(
    rf"(?i:^({_ABOUT})(\.\w+)?$|(^|[\W_])readme(\W|$)|^(sample.?)?submission.*\.csv$)"
    rf"|(^|[\W_])({_ABOUT.upper()})(\W|$)"
)
_NATURAL = natsort_keygen()


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def _starts_as_text(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return b"\0" not in file.read(512)
    except OSError:
        return False


def kind_of(root: Path, name: str) -> str:
    """Go by a file's extension. Only one with an unknown extension, or none, is opened."""
    suffix = stem_and_suffix(name)[1]
    if suffix in convert.SUFFIXES:
        return PICTURE
    if suffix in sound_files.SUFFIXES:
        return SOUND
    if suffix in _CLUTTER_SUFFIXES or _ABOUT_THE_DATA.search(name.rpartition("/")[2]):
        return CLUTTER
    if suffix in TABLE_SUFFIXES:
        return TABLE
    if suffix in _TEXT_SUFFIXES:
        return TEXT
    if not (path := root / name).is_file():  # Opening a pipe would wait for ever.
        return OTHER
    return PICTURE if convert.is_picture(path) else TEXT if _starts_as_text(path) else OTHER


class Listing:
    """The files under `root`, by their relative paths, in natural order.

    Attributes:
        kinds: For each file, PICTURE, SOUND, TABLE, TEXT, CLUTTER or OTHER.
        hidden: How many files and folders systems and editors have left. They are not listed.
        empty_folders: Those that give no file, each with the reason.
    """

    def __init__(self, root: Path, files: Iterable[str] | None = None) -> None:
        self.root, self.hidden = root, 0
        self.empty_folders: dict[str, str] = {}
        self.kinds: dict[str, str] = {}
        self._by_kind: dict[str, list[str]] = defaultdict(list)
        for name in self._walk("", frozenset()) if files is None else files:
            self.kinds[name] = kind = kind_of(root, name)
            self._by_kind[kind].append(name)
            if len(self.kinds) > MOST_FILES:
                raise CnnkitError(f"{root} is over the limit of {MOST_FILES:,} files.")

    def _walk(self, prefix: str, above: frozenset[Path]) -> Iterator[str]:
        """Follow links, but not in circles."""
        if (real := (self.root / prefix).resolve()) in above:
            return
        try:
            with os.scandir(real) as found:
                entries = list(found)
        except PermissionError as error:
            if not prefix:
                raise
            self.empty_folders[prefix[:-1]] = f"the folder cannot be read: {error.strerror}"
            return
        shown = [entry for entry in entries if not _is_hidden(entry.name)]
        self.hidden += len(entries) - len(shown)
        if prefix and not shown:
            self.empty_folders[prefix[:-1]] = "the folder is empty"
        for entry in sorted(shown, key=lambda entry: (_NATURAL(entry.name), entry.name)):
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                yield from self._walk(f"{prefix}{entry.name}/", above | {real})
            else:
                yield prefix + entry.name

    def of(self, *kinds: str) -> list[str]:
        if len(kinds) == 1:
            return self._by_kind[kinds[0]]
        return [name for name, kind in self.kinds.items() if kind in kinds]


def files_in(inputs: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Return the files given, with each folder's pictures and sounds in natural order.

    >>> Path("10.png").touch(), Path("9.png").touch()
    (None, None)
    >>> [path.name for path in cnnkit.data.files_in(["."])]
    ['9.png', '10.png']
    """
    return [file for given in inputs for file in files_at(given, PICTURE, SOUND)]


def files_at(given: str | os.PathLike[str], *kinds: str) -> list[Path]:
    """Return a file itself, or the files of these kinds under a folder."""
    path = Path(given).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 - `Path.exists` raises for a long sentence.
        raise MissingPathError(f"{given} does not exist. Give files, or folders of them.")
    found = [path / name for name in Listing(path).of(*kinds)] if path.is_dir() else [path]
    if not found:
        raise CnnkitError(f"{given} has no pictures or sounds in it.")
    return found
