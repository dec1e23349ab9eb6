"""Classes that are written in paths: as the names of folders, or at the start of files' names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from cnnkit.data import names
from cnnkit.data.layouts.source import Source

type _Path = tuple[str, ...]
# Beside the folder of the data, these hold a few files for show.
_ASIDE_WORDS = {
    "assets", "demo", "doc", "docs", "examples", "figures", "preview", "sample", "samples",
}  # fmt: skip
_CAMERA_WORDS = {
    "dsc", "dscf", "dscn", "frame", "photo", "pic", "pxl", "scan", "screenshot", "shot",
}  # fmt: skip
_NAME_AND_NUMBER = re.compile(r"([^\W\d_]\D*?)[\s._-]+\(?\d+\)?")


def are_containers(folders: Collection[str]) -> bool:
    """Say whether folders only divide up a store, as `images_1` and `fold2` do."""
    patterns = {names.without_numbers(folder).casefold() for folder in folders}
    own = [word for pattern in patterns for word in names.words(pattern)]
    return bool(own) and (
        names.PLAIN_WORDS.issuperset(own) or (len(patterns) == 1 and own[-1] in names.PLAIN_WORDS)
    )


def _wrappers(children: dict[str, Counter[_Path]]) -> set[str]:
    """Return those of a level's folders that hold the classes, and are none themselves."""
    inner = {name: {path[0] for path in paths if path} for name, paths in children.items()}
    nested = {
        name for name in children if inner[name] and 2 * children[name][()] < children[name].total()
    }
    if len(children) == 1:
        return {name for name in children if nested or are_containers([name])}
    if nested and are_containers(children):
        return nested
    total = sum(paths.total() for paths in children.values())
    for name in nested:
        others = children.keys() - {name}
        is_main = (
            names.is_plain(name) and not name.isdecimal() and 2 * children[name].total() > total
        )
        if len(inner[name]) > 1 and (is_main or {o.lower() for o in others} <= _ASIDE_WORDS):
            return {name}
    return set()


def _classes(paths: Counter[_Path]) -> set[str]:
    """Go down to the first level that has several folders with names of their own."""
    children: dict[str, Counter[_Path]] = defaultdict(Counter)
    for path, count in paths.items():
        if path:
            children[path[0]][path[1:]] += count
    if wrappers := _wrappers(children):
        return _classes(sum((children[name] for name in wrappers), Counter()))
    # An archive may hold a second copy of the classes, in a folder beside them.
    copies = {
        name
        for name, own in children.items()
        if len({path[0] for path in own if path} & (children.keys() - {name})) > 1 and not own[()]
    }
    return set(children) if copies == set(children) else children.keys() - copies


def _by_path(paths: Iterable[_Path], classes: set[str]) -> dict[_Path, str]:
    folded = {name.casefold() for name in classes}
    found = {path: next((name for name in path if name.casefold() in folded), "") for path in paths}
    return {path: name for path, name in found.items() if name}


def classes_by_folder(source: Source, files: Sequence[str]) -> dict[str, str]:
    """Return the class of each file that is in a class's folder."""
    places = {file: source.place_of(file) for file in files}
    by_split: dict[str | None, Counter[_Path]] = defaultdict(Counter)
    for place, count in Counter(places.values()).items():
        by_split[place.split][place.path] += count
    by_split.pop(names.UNLABELLED, None)
    own = {split: _classes(paths) for split, paths in by_split.items()}
    order = sorted(own, key=lambda split: (split != names.TRAIN, split is not None))
    known = next((own[split] for split in order if len(own[split]) > 1), set())
    labels: dict[tuple[str | None, _Path], str] = {}
    for split, paths in by_split.items():
        # A split may lack classes, or have others. One folder of another name is no class.
        in_known = _by_path(paths, known)
        is_own_set = len(own[split]) > 1 and not are_containers(own[split])
        others = _by_path(paths, own[split]) if is_own_set or not known else {}
        labels |= {(split, p): names.class_name(name) for p, name in (others | in_known).items()}
    return {file: labels[place] for file, place in places.items() if place in labels}


def classes_by_subfolder(source: Source, by_folder: Mapping[str, str]) -> dict[str, str]:
    """Return each file's folder at the level below that of the classes in `by_folder`."""
    found = {}
    for file, outer in by_folder.items():
        path = [*map(names.class_name, source.place_of(file).path)]
        if outer in path[:-1]:
            found[file] = path[path.index(outer) + 1]
    return found


def are_subjects(by_folder: Mapping[str, str], by_subfolder: Mapping[str, str]) -> bool:
    """Say whether each folder has the same few subfolders, as patients have their findings."""
    outer, inner = set(by_folder.values()), set(by_subfolder.values())
    pairs = {(by_folder[file], name) for file, name in by_subfolder.items()}
    are_shared = 1 < len(inner) < len(outer) and len(pairs) > 0.7 * len(outer) * len(inner)
    return are_shared and not are_containers(inner)


def classes_by_first_word(files: Sequence[str]) -> dict[str, str]:
    """Return the class of each file that is named as 7_anna_12.wav is."""
    pieces = {file: re.split(r"[\s._-]", names.stem_of(file), maxsplit=1) for file in files}
    return {file: names.class_name(own[0]) for file, own in pieces.items() if own[0] and own[1:]}


def classes_by_name(files: Sequence[str]) -> dict[str, str]:
    """Return the class of each file that is named as cat.1.jpg or sea_lion_12.png is."""
    found = {}
    for file in files:
        if match := _NAME_AND_NUMBER.fullmatch(names.stem_of(file)):
            found[file] = match[1]
    labels = {}
    for name in set(found.values()):
        rest = names.split_and_rest(name)[1]
        if not names.is_plain(rest) and _CAMERA_WORDS.isdisjoint(names.words(rest)):
            labels[name] = names.class_name(rest)
    return {file: labels[name] for file, name in found.items() if name in labels}
