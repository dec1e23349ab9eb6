"""Files that are labelled by tables, by their folders or by their names. These must agree."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from cnnkit.data import names
from cnnkit.data.layouts import file_tables, folders, gathering, listed, places
from cnnkit.data.layouts.found import (
    BY_FILE_NAME,
    BY_FOLDER,
    BY_SUBFOLDER,
    Doubt,
    Entry,
    Found,
    is_notable,
)
from cnnkit.data.layouts.listed import Listed
from cnnkit.data.layouts.source import Source
from cnnkit.data.split import Skipped
from cnnkit.inputs import KINDS
from cnnkit.tasks import Labels
from cnnkit.tasks.spellings import spelling_key


def _key(label: Any) -> Any:
    """The folder 00007 is the label 7, and sea_lion is "Sea lion"."""
    if not isinstance(label, str):
        return _key(label[0]) if len(label) == 1 else label
    return spelling_key(label).replace("_", " ").lstrip("0") or "0"


class _Reader:
    def __init__(self, source: Source, kind: str, excluded: Collection[str]) -> None:
        self.source, self.noun = source, KINDS[kind].noun
        own = () if source.is_one_file else source.listing.of(kind)
        self.files = [file for file in own if file not in excluded]
        self.by_folder = folders.classes_by_folder(source, self.files)
        self.classes = {_key(name): name for name in set(self.by_folder.values())}
        self.has_classes = len(self.classes) > 1 and not folders.are_containers(self.classes)
        is_class = (lambda cell: _key(cell) in self.classes) if self.has_classes else None
        self.tables = file_tables.read(source, kind, excluded, is_class)
        lists = {own.file for own in self.tables}
        self.files = [file for file in self.files if file not in lists]
        self.listed_splits = file_tables.splits_by_file(self.tables)
        self.named_splits = places.splits_in_names(self.files)

    def _splits_of(self, file: str) -> list[str | None]:
        return self.listed_splits.get(file) or [
            self.source.place_of(file).split or self.named_splits.get(file)
        ]

    def _entries(self, files: Sequence[str], labels: dict[str, str]) -> list[Entry]:
        return [
            Entry(f, labels.get(f, ""), split, f) for f in files for split in self._splits_of(f)
        ]

    def _by_paths(self, labels: dict[str, str], how: str) -> tuple[Found, list[Entry]]:
        layout = f"{self.noun} " + (
            "whose names start with the class"
            if how == BY_FILE_NAME
            else "in a folder for each class"
        )
        lists = [own for own in self.tables if any(entry.split for entry in own.entries)]
        if lists:
            layout += f", with the splits in {names.some([own.file for own in lists])}"
        found = Found({}, layout, {own.file for own in lists}, columns={"label": how})
        found.skipped = [item for own in lists for item in own.skipped]
        return found, self._entries(self.files, labels)

    def _by_tables(self, labelled: list[Listed]) -> tuple[Found, list[Entry]]:
        used = [t for t in self.tables if t in labelled or any(e.split for e in t.entries)]
        found = gathering.of_tables(labelled, used, self.noun)
        entries = [
            entry if entry.split else entry._replace(split=split)
            for own in labelled
            for entry in own.entries
            for split in ([entry.split] if entry.split else self._splits_of(entry.value))
        ]
        known = {entry.value for entry in entries}
        labelled_splits = {entry.split for entry in entries}
        for entry in self._entries([file for file in self.files if file not in known], {}):
            if entry.split in (None, names.TRAIN) or entry.split in labelled_splits:
                found.unplaced.append(Skipped(entry.value, "no table gives it a label"))
            else:
                entries.append(entry)
        return found, entries

    def _folder_for_each_label(self, rows: Sequence[Entry]) -> dict[Any, str] | None:
        """If the tables' labels are the folders' classes, maybe by other names, pair them."""
        known = {row.label: self.classes.get(_key(row.label), "") for row in rows}
        if 2 * sum(bool(known[row.label]) for row in rows) >= len(rows):
            return known
        counts: dict[Any, Counter[str]] = defaultdict(Counter)
        for row in rows:
            if row.value in self.by_folder:
                counts[row.label][self.by_folder[row.value]] += 1
        pairs = {label: own.most_common(1)[0][0] for label, own in counts.items()}
        agreeing = sum(own[pairs[label]] for label, own in counts.items())
        is_one_to_one = len(set(pairs.values())) == len(pairs) > 1
        total = sum(own.total() for own in counts.values())
        return pairs if is_one_to_one and agreeing >= 0.8 * total else None

    def _disagreement(self, table: Listed, cause: str) -> Doubt:
        return Doubt(
            f"{table.table.path} and the folders beside it {cause}. Give `--label "
            f"{table.columns['label']}` for the table's labels, or `--label {BY_FOLDER}` for the "
            "folders' names.",
            len(self.files),
        )

    def _by_both(
        self, labelled: list[Listed], rows: Sequence[Entry], folder_of: dict[Any, str]
    ) -> tuple[Found, list[Entry]]:
        """Read the folders, and let the tables check them and label the files outside them."""
        labels, conflicts = dict(self.by_folder), {}
        for row in rows:
            listed_as = folder_of.get(row.label) or "+".join(np.ravel(row.label))
            if labels.setdefault(row.value, listed_as) != listed_as:
                conflicts[row.value] = (
                    f"line {row.line} of {row.file} says that it is {listed_as!r}"
                )
        if is_notable(len(conflicts), 4 * len(rows) // 5) or len(conflicts) > len(rows) / 5 > 1:
            file, reason = next(iter(conflicts.items()))
            cause = f"disagree on {len(conflicts):,} labels. For {file}, {reason}"
            raise self._disagreement(labelled[0], cause)
        spelled = {folder: label for label, folder in folder_of.items() if isinstance(label, str)}
        if labelled[0].labels.is_sure and not labelled[0].labels.columns[0].holds_numbers:
            spelled = {f: label for f, label in spelled.items() if _key(label) not in self.classes}
            labels = {file: spelled.get(label, label) for file, label in labels.items()}
        found, entries = self._by_paths(labels, BY_FOLDER)
        found.skipped += [s for own in labelled if own.file not in found.files for s in own.skipped]
        found.files |= {own.file for own in labelled}
        found.skipped += [Skipped(file, reason) for file, reason in conflicts.items()]
        return found, [entry for entry in entries if entry.value not in conflicts]

    def _with_classes(self, labelled: list[Listed]) -> tuple[Found, list[Entry]]:
        rows = [entry for own in labelled for entry in own.entries if entry.label]
        first, files = labelled[0], {row.value: place for place, row in enumerate(rows)}
        has_several = Labels.suits(
            [r.label for r in rows], np.array([files[r.value] for r in rows])
        )
        if rows and not has_several and (folder_of := self._folder_for_each_label(rows)):
            return self._by_both(labelled, rows, folder_of)
        if first.labels.is_sure or len(files.keys() - self.by_folder.keys()) > len(self.by_folder):
            found, entries = self._by_tables(labelled)
            found.notes.append(f"`--label {BY_FOLDER}` would take the folders as the classes.")
            return found, entries
        if 2 * len(files) > len(self.by_folder) and first.labels.columns[0].recurring >= 0.5:
            raise self._disagreement(first, "give different labels")
        return self._by_paths(self.by_folder, BY_FOLDER)

    def _as_asked(self, asked: str) -> tuple[Found, list[Entry]] | None:
        labels = {}
        if asked == BY_FOLDER:
            labels = self.by_folder
        elif asked == BY_SUBFOLDER:
            labels = folders.classes_by_subfolder(self.source, self.by_folder)
        elif asked == BY_FILE_NAME:
            labels = folders.classes_by_name(self.files) or folders.classes_by_first_word(
                self.files
            )
        return self._by_paths(labels, asked) if labels else None

    def _require_one_level_of_classes(self) -> None:
        if len(set(map(names.without_numbers, self.classes.values()))) != 1:
            return  # Folders with names of their own are the classes.
        inner = folders.classes_by_subfolder(self.source, self.by_folder)
        if folders.are_subjects(self.by_folder, inner):
            raise Doubt(
                f"The folders in {self.source.path} ({names.some([*self.classes.values()], 3)}) "
                f"have the same subfolders ({names.some(sorted(set(inner.values())))}). Give "
                f"`--label {BY_FOLDER}` or `--label {BY_SUBFOLDER}` to say which are classes.",
                len(self.files),
            )

    def reading(self) -> tuple[Found, list[Entry]] | None:
        asked = self.source.hints.label
        labelled = listed.joined(self.source, self.tables, name_files=True)
        if labelled and self.has_classes and not asked:
            return self._with_classes(labelled)
        if labelled:
            return self._by_tables(labelled)
        if asked:
            return self._as_asked(asked)
        for own in self.tables:
            has_words = any(not column.holds_numbers for column in own.labels.rivals)
            if own.labels.rivals and not self.has_classes:
                raise own.doubt()
            if has_words and 2 * len(own.entries) > len(self.files):
                advice = f" For the folders' names, give `--label {BY_FOLDER}`."
                raise Doubt(f"{own.doubt()}{advice}", len(self.files))
        by_name = {} if self.has_classes else folders.classes_by_name(self.files)
        if len(counts := Counter(by_name.values())) > 1 and len(by_name) >= 2 * len(counts):
            return self._by_paths(by_name, BY_FILE_NAME)
        if self.tables and not self.has_classes:
            raise self.tables[0].doubt()
        if len(self.classes) > 1 and not self.has_classes:
            raise Doubt(
                f"The folders in {self.source.path} ({names.some([*self.classes.values()])}) do "
                f"not look like classes. If they are, give `--label {BY_FOLDER}`.",
                len(self.files),
            )
        self._require_one_level_of_classes()
        return self._by_paths(self.by_folder, BY_FOLDER) if self.by_folder else None


def read(
    source: Source, kind: str, examples_of: gathering.ExamplesOf, excluded: Collection[str] = ()
) -> Found | None:
    """Read the source's files of one kind, but for those that are `excluded`."""
    if not (source.is_one_file or source.listing.of(kind) or source.listing.of("table")):
        return None
    if not (reading := _Reader(source, kind, excluded).reading()):
        return None
    found, entries = reading
    found.files |= {entry.value for entry in entries}
    return gathering.gather(found, entries, examples_of, True, source.hints.task)
