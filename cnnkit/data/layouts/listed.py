"""The examples that a source's tables list, whether they are files, texts or pixels."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from cnnkit.data import names
from cnnkit.data.layouts.found import BY_FILE_NAME, Doubt, Entry, is_notable
from cnnkit.data.layouts.source import Source
from cnnkit.data.split import Skipped
from cnnkit.data.tables import columns
from cnnkit.data.tables.columns import LabelColumns
from cnnkit.data.tables.table import Column, Table

# Given a table's file and the table, returns the columns that hold its examples, if any do.
type InputsOf = Callable[[str, Table], list[Column]]


@dataclass
class Listed:
    """One table's rows."""

    file: str
    table: Table
    inputs: list[Column]
    labels: LabelColumns
    entries: list[Entry]
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def is_labelled(self) -> bool:
        return bool(self.labels.columns)

    @property
    def columns(self) -> dict[str, str]:
        chosen = {"input": self.inputs, "label": self.labels.columns}
        return {role: ",".join(c.heading for c in own) for role, own in chosen.items()}

    def doubt(self) -> Doubt:
        """Return the error for a table in which no one column is the labels."""
        rivals = [
            f"{c.heading} ({names.some([*map(str, c.counts)], 2)})" for c in self.labels.rivals
        ]
        cause = (
            f"has several columns that may be the labels: {names.some(rivals, 8)}"
            if rivals
            else f"has no column that looks like labels. {self.table.in_words()[:-1]}"
        )
        return Doubt(f"{self.table.path} {cause}. Name one with `--label`.", len(self.entries))


def asked_inputs(table: Table, asked: str) -> list[Column]:
    """Return the column that `--input` names, or those that it names with commas between them."""
    if column := table.named(asked):
        return [column]
    found = [table.named(name) for name in asked.split(",")]
    return [] if None in found else list(filter(None, found))


def _like(first: Listed, table: Table, free: Sequence[Column]) -> LabelColumns | None:
    """Give a later table the first one's columns, since a small split says little by itself."""
    if table.has_headings != first.table.has_headings:
        return None
    theirs = first.table.columns
    if table.has_headings or len(table.columns) == len(theirs):
        same = [table.named(column.heading) for column in first.labels.columns]
        if all(column in free for column in same):
            return LabelColumns(tuple(filter(None, same)), first.labels.is_sure)
    has_fewer = len(table.columns) < len(theirs)
    is_the_rest = all(first.table.named(column.heading) for column in table.columns)
    return LabelColumns() if has_fewer and is_the_rest else None


def _one(
    source: Source,
    file: str,
    inputs: list[Column],
    first: Listed | None,
    is_class: Callable[[str], bool] | None,
) -> Listed:
    table, asked = source.tables[file], source.hints.label
    if table.faults:
        raise Doubt(str(next(iter(table.faults.values()))), len(table.lines))
    labels = columns.named_labels(table, asked) if asked else None
    taken = [*inputs, *(labels.columns if labels else ())]
    split_column = columns.split_column(table, [c for c in table.columns if c not in taken])
    free = [column for column in table.columns if column not in (*inputs, split_column)]
    if asked and not (labels and set(labels.columns) <= set(free)):
        labels = LabelColumns()
    labels = labels or (first and _like(first, table, free)) or None
    labels = labels or columns.label_columns(table, free, is_class)
    own = source.split_of_list(file)
    splits = columns.splits_in(table, split_column) if split_column else [own] * len(table.lines)
    if own == names.EVALUATION and names.TRAIN in splits:  # Such as list_eval_partition.csv.
        own = None
    # A column may cut a validation split from train.csv, but cannot make test.csv a training one.
    splits = [(own or split) if split in (None, names.TRAIN) else split for split in splits]
    cells = columns.labels_in(table, labels.columns) if labels.columns else [""] * len(splits)
    rows = zip(columns.joined_texts(inputs), cells, splits, table.lines, strict=True)
    entries = [Entry(value, label, split, file, line) for value, label, split, line in rows]
    skipped = [Skipped(file, f"line {line} {why}") for line, why in table.left_out.items()]
    skipped += [Skipped(file, f"line {e.line} has no example") for e in entries if not e.value]
    return Listed(file, table, inputs, labels, [e for e in entries if e.value], skipped)


def read(
    source: Source, inputs_of: InputsOf, is_class: Callable[[str], bool] | None = None
) -> list[Listed]:
    """Return the tables that have such examples."""
    found: list[Listed] = []
    for file, table in source.tables.items():
        if inputs := inputs_of(file, table):
            training = (t for t in found if source.split_of_list(t.file) == names.TRAIN)
            first = next((own for own in training if own.is_labelled), None)
            is_later = source.split_of_list(file) not in (None, names.TRAIN)
            found.append(_one(source, file, inputs, first if is_later else None, is_class))
    return found


def _several(source: Source, tables: Iterable[Listed], cause: str) -> Doubt:
    files = [own.file for own in tables]
    return Doubt(
        f"{source.path} has several tables ({names.some(files)}), {cause}. Give the path of one, "
        f"or name the column that only one has with `--label`. If each file is a class, give "
        f"`--label {BY_FILE_NAME}`.",
        sum(len(own.entries) for own in tables),
    )


def _belong_together(tables: Sequence[Listed]) -> bool:
    """Numbered parts of one table do, a table for each class, and samples of a whole table."""
    if len({names.without_numbers(own.file) for own in tables}) == 1:
        return True
    if all(len({entry.label for entry in own.entries}) == 1 for own in tables):
        return True
    values = [{entry.value for entry in own.entries} for own in tables]
    return set().union(*values) == max(values, key=len)


def joined(source: Source, tables: Sequence[Listed], name_files: bool) -> list[Listed]:
    """Return the labelled tables, each without the rows that an earlier one has in its split."""
    by_split = defaultdict(list)
    for own in tables:
        if own.is_labelled and own.entries:
            has_splits = any(entry.split for entry in own.entries)
            by_split[source.split_of_list(own.file) or (has_splits and "several") or ""].append(own)
    kept: list[Listed] = []
    for split in sorted(by_split, reverse=True):  # Those with no split come last.
        group = [own for own in by_split[split] if own.labels.is_sure] or by_split[split]
        # A table of the whole set repeats those of its splits.
        earlier = [] if split else kept
        labels = {entry.value: entry.label for own in earlier for entry in own.entries}
        if not (split or kept or name_files or _belong_together(group)):
            raise _several(source, group, "and their names do not say how they go together")
        for own in sorted(group, key=lambda own: split == "" and -len(own.entries)):
            _drop_repeats(source, own, labels, [*earlier, *group])
        kept += group
    return sorted(kept, key=tables.index)


def _drop_repeats(
    source: Source, own: Listed, labels: dict[str, object], group: Sequence[Listed]
) -> None:
    repeated = {entry.value: entry.label for entry in own.entries if entry.value in labels}
    differing = [value for value, label in repeated.items() if labels[value] != label]
    pairs = {(labels[value], label) for value, label in repeated.items()}
    is_renaming = len(pairs) == len(set(repeated.values())) == len({first for first, _ in pairs})
    if is_notable(len(differing), len(repeated)) and not (
        is_renaming and set(repeated.values()).isdisjoint(labels.values())
    ):
        raise _several(source, group, f"which disagree, as on {differing[0][:60]!r}")
    # A row that disagrees stays, and is then reported as a conflict.
    dropped = repeated.keys() - (() if is_renaming else differing)
    own.entries = [entry for entry in own.entries if entry.value not in dropped]
    if dropped:
        own.skipped.append(Skipped(own.file, f"{len(dropped):,} of its rows are in another table"))
    labels.update((entry.value, entry.label) for entry in own.entries)
