"""Labelled texts: in tables, in a file for each class, or with a file for each text."""

from collections import defaultdict
from functools import partial

from cnnkit.data import listing, names
from cnnkit.data.layouts import gathering, labelled_files, listed
from cnnkit.data.layouts.found import BY_FILE_NAME, Doubt, Entry, Found, is_notable
from cnnkit.data.layouts.source import Source
from cnnkit.data.split import Skipped
from cnnkit.data.tables import columns, headings, name_lists
from cnnkit.data.tables.table import Column, Table
from cnnkit.data.tables.text import Unreadable, numbered_lines
from cnnkit.data.texts import Texts

# Lists of this kind lie beside the classes' files, and are none themselves.
_WORD_LISTS = {"vocab", "vocabulary", "stopwords", "urls", "requirements", "info"}


def _texts(source: Source, _: str, entries: list[Entry]) -> Texts:
    return Texts(str(source.path), [e.value for e in entries], [e.place for e in entries])


def _gathered(source: Source, found: Found, entries: list[Entry]) -> Found | None:
    return gathering.gather(found, entries, partial(_texts, source), False, source.hints.task)


def _inputs_of(source: Source, file: str, table: Table) -> list[Column]:
    if asked := source.hints.input:
        chosen = listed.asked_inputs(table, asked)
        return [] if any(c.holds_file_names or c.holds_pixels for c in chosen) else chosen
    if source.kind != Texts.kind and any(column.holds_file_names for column in table.columns):
        return []
    # A file such as good.txt has sentences, even if each has a comma and few words come last.
    is_alone = len(source.tables) + len(source.unreadable) == 1
    if not (table.is_marked or is_alone or _is_named_as_a_table(file)):
        return []
    if not (texts := columns.text_columns(table, source.hints.label)):
        return []
    if table.is_marked or len(table.columns) == 1:
        return texts
    return [max(texts, key=lambda column: column.mean_length)] if len(table.columns) == 2 else texts


def _is_named_as_a_table(file: str) -> bool:
    """Such names are train.txt and data_1.txt, but not 1.txt."""
    stem = names.stem_of(file)
    is_bare_number = stem.isdecimal() and not names.split_in(names.suffix_of(file))
    return names.is_plain(names.split_and_rest(stem)[1]) and not is_bare_number


def _in_tables(source: Source) -> Found | None:
    tables = listed.read(source, partial(_inputs_of, source))
    if not (labelled := listed.joined(source, tables, name_files=False)):
        doubtful = [own for own in tables if own.labels.rivals]
        if doubtful and not source.hints.label:
            raise doubtful[0].doubt()
        return None
    later = [own for own in tables if source.split_of_list(own.file) not in (None, names.TRAIN)]
    used = [own for own in tables if own in labelled or (own in later and not own.is_labelled)]
    found = gathering.of_tables(labelled, used, "texts")
    return _gathered(source, found, [entry for own in used for entry in own.entries])


def _plain_files(source: Source) -> list[str]:
    files = source.listing.of(listing.TEXT, listing.TABLE)
    return [
        file
        for file in files
        if file in source.tables or file in source.unreadable
        if _WORD_LISTS.isdisjoint(names.words(file.rpartition("/")[2]))
    ]


def _lines(source: Source, file: str) -> list[tuple[int, str]]:
    if source.listing.kinds[file] == listing.TEXT:
        return [(number, line.strip()) for number, line in numbered_lines(source.text_of(file))]
    if file in source.unreadable:
        raise source.unreadable[file]
    table = source.tables[file]
    texts = _inputs_of(source, file, table)
    return list(zip(table.lines, columns.joined_texts(texts), strict=True)) if texts else []


def _is_of_labels(file: str) -> bool:
    return any(word in headings.LABEL for word in names.words(file.rpartition("/")[2]))


def _side_by_side(source: Source) -> Found | None:
    """One file has the texts, and another a label for each of its lines."""
    groups = defaultdict(list)
    for file in _plain_files(source):
        if source.listing.kinds[file] == listing.TEXT:
            groups[names.folder_of(file), source.split_of_list(file)].append(file)
    found, entries = Found({}, "texts, with their labels in files beside them", task=None), []
    for (_, split), files in groups.items():
        for labels_file in filter(_is_of_labels, files):
            labels = [line for _, line in _lines(source, labels_file)]
            if len(set(labels)) == len(labels):
                continue
            texts = {f: _lines(source, f) for f in files if not _is_of_labels(f)}
            if not (fitting := [file for file in texts if len(texts[file]) == len(labels)]):
                raise Doubt(
                    f"{source.root / labels_file} has {len(labels):,} labels, and no file beside "
                    "it has as many lines of text.",
                    len(labels),
                )
            file = max(fitting, key=lambda file: sum(len(line) for _, line in texts[file]))
            rows = zip(texts[file], labels, strict=True)
            entries += [Entry(text, label, split, file, n) for (n, text), label in rows]
            found.files |= {file, labels_file}
    return None if source.hints.columns else _gathered(source, found, entries)


def _classes_of(files: list[str]) -> dict[str, str]:
    """The class is what differs in the files' names: good.txt and bad.txt, or x.pos and x.neg."""
    own = {file: file.rpartition("/")[2] for file in files}
    if len(set(map(names.suffix_of, files)) - {".txt", "", *listing.TABLE_SUFFIXES}) > 1:
        classes = {file: name.rpartition(".")[2] for file, name in own.items()}
    else:
        classes = {file: names.stem_of(name) for file, name in own.items()}
    if all(map(names.split_in, own.values())):
        classes = {file: names.split_and_rest(name)[1] for file, name in classes.items()}
    return {file: names.class_name(name.strip("_-. ")) for file, name in classes.items()}


def _file_for_each_class(source: Source) -> Found | None:
    if source.hints.label not in (None, BY_FILE_NAME):
        return None
    by_path = defaultdict(list)
    for file in _plain_files(source):
        if not name_lists.is_named_as_one(file) or names.suffix_of(file) not in (".txt", ".json"):
            by_path[source.place_of(file).path].append(file)
    files = max(by_path.values(), key=partial(_weight, source), default=[])
    # Such files in several folders are the examples of classes.
    if len(files) < 2 or 2 * len(files) <= len(source.listing.of(listing.TEXT)) - 4:
        return None
    labels = _classes_of(files)
    if len(set(labels.values()) - {""}) < 2:
        return None
    has_splits = all(map(source.split_of_list, files))
    entries = [
        Entry(text, labels[file], source.split_of_list(file) if has_splits else None, file, number)
        for file in files
        for number, text in _lines(source, file)
        if text
    ]
    if len(entries) <= len(files):
        return None
    layout = "a file of texts for each class"
    found = Found({}, layout, {entry.file for entry in entries}, columns={"label": BY_FILE_NAME})
    return _gathered(source, found, entries)


def _file_for_each_text(source: Source) -> Found | None:
    if source.hints.input and not source.tables:
        return None
    failures: dict[str, Unreadable] = {}

    def text_of(file: str) -> str:
        try:
            return source.text_of(file).strip()
        except Unreadable as error:
            failures[file] = error
            return ""

    def documents(_: str, entries: list[Entry]) -> Texts:
        files = [entry.value for entry in entries]
        texts = [*map(text_of, files)]
        reasons = {
            row: str(failures[f]).rstrip(".") for row, f in enumerate(files) if f in failures
        }
        return Texts(str(source.path), texts, files, reasons)

    found = labelled_files.read(source, listing.TEXT, documents, source.sidecars)
    if not found:
        return None
    if is_notable(len(failures), found.size) or len(failures) == found.size:
        raise Doubt(str(next(iter(failures.values()))), found.size)
    # In a class's folder, a file called "citation" may be an example.
    folders = set(map(names.folder_of, found.files)) - {""}
    found.skipped += [
        Skipped(file, "its name says that it is about the data")
        for file in source.listing.of(listing.CLUTTER)
        if names.folder_of(file) in folders and "readme" not in file.lower()
    ]
    return found


def _weight(source: Source, files: list[str] | set[str]) -> int:
    """Return the bytes of these files. Notes and programs count for little."""
    paths = (source.root / f for f in files if names.suffix_of(f) not in listing.NOTE_SUFFIXES)
    return len(files) + sum(path.stat().st_size for path in paths if path.is_file())


def read(source: Source) -> Found | None:
    """Rows, lines and files cannot be compared, so the reading that explains most bytes wins."""
    readings: list[Found] = []
    doubts: list[Doubt] = []
    for reader in (_in_tables, _side_by_side, _file_for_each_text, _file_for_each_class):
        if reader is _file_for_each_class and any(own.task is None for own in readings):
            continue
        try:
            readings += filter(None, [reader(source)])
        except Doubt as doubt:
            doubts.append(doubt)
        except Unreadable as error:
            doubts.append(Doubt(str(error), 1))
    readings = [own for own in readings if own.task is None or len(_labels(own)) > 1] or readings
    best = max(readings, key=lambda own: _weight(source, own.files), default=None)
    if doubts and (best is None or doubts[0].size >= best.size / 2):
        raise doubts[0]
    return best


def _labels(found: Found) -> set[str]:
    return {label for part in found.parts.values() for label in part.labels}
