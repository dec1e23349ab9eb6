"""Choosing a table's columns by what they hold. A heading only decides among those that fit."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from cnnkit.data import names
from cnnkit.data.tables import headings
from cnnkit.data.tables.table import Column, Table, flag
from cnnkit.errors import CnnkitError

# What people and programs write where there is no label.
_NO_LABEL = {"n/a", "#n/a", "nan", "null", "?", "<na>"}


def text_columns(table: Table, label: str | None = None) -> list[Column]:
    """Return the columns that together are an example's text, such as a title and a body."""
    free = [
        column
        for column in table.columns
        if not (label and headings.is_same(column.heading, label))
        and not headings.suggests_label(column.heading)
        and not (column.holds_file_names or column.holds_pixels or column.holds_splits)
        and all(isinstance(cell, str) for cell in column.counts)
    ]
    usual = [c for c in table.headed(headings.TEXT, free) if c.filled > 0.5 and not c.holds_numbers]
    suggested = [c for c in free if headings.suggests_text(c.heading) and c.holds_prose]
    prose = [c for c in free if c.holds_prose and not headings.is_about_the_record(c.heading)]
    bodies = usual[:1] or [
        c for c in suggested if headings.letters(c.heading) not in headings.TITLE
    ]
    candidates = [*usual[:1], *(suggested if bodies else prose)]
    # A name or a search has one word, but is no code and comes just once.
    short = [c for c in free if c.holds_words and c.recurring < 0.5 and _is_spelled_out(c)]
    titles = [c for c in table.headed(headings.TITLE, free) if c.holds_words]
    if not (candidates := candidates or titles[:1] or short):
        return []
    main = usual[0] if usual else max(candidates, key=lambda column: column.mean_length)
    return [c for c in free if c is main or (c in candidates and _adds_to(c, main))]


def _is_spelled_out(column: Column) -> bool:
    is_code = column.share(lambda cell: re.search(r"\d\S*[^\W\d]|[^\W\d]\d|[_/]", cell)) > 0.2
    return not is_code and not headings.is_about_the_record(column.heading)


def _adds_to(column: Column, main: Column) -> bool:
    """A column that groups the rows may give the label away, and so may a passage picked out."""
    pairs = list(zip(column.cells[:200], main.cells, strict=False))
    is_picked_out = sum(own in whole for own, whole in pairs if own) > len(pairs) / 2
    has_few_values = len(column.counts) < len(main.counts) / 4 or (
        column.recurring > 0.9 > main.recurring
    )
    return column.holds_prose and not is_picked_out and not has_few_values


def joined_texts(columns: Sequence[Column]) -> list[str]:
    rows = zip(*(column.cells for column in columns), strict=True)
    return [" ".join(cell for cell in row if cell and isinstance(cell, str)) for row in rows]


def _is_split_flag(column: Column) -> bool:
    split, rest = names.split_and_rest(column.heading)
    return bool(split) and names.words(rest)[:1] == ["is"] and column.holds_flags


def _numbered_splits(column: Column) -> dict[str, str]:
    """Read 0, 1 and 2 in the usual order, and of 0 and 1 take the commoner for training."""
    if {"split", "partition"}.isdisjoint(names.words(column.heading)[-1:]):
        return {}
    by_size = [cell for cell, _ in column.counts.most_common()]
    if set(by_size) == {"0", "1"}:
        return dict(zip(by_size, (names.TRAIN, names.TEST), strict=True))
    is_usual = set(by_size) == {"0", "1", "2"} and column.counts["0"] > len(column.cells) / 2
    return {"0": names.TRAIN, "1": names.VALIDATION, "2": names.TEST} if is_usual else {}


def split_column(table: Table, free: Sequence[Column]) -> Column | None:
    by_content = [c for c in free if c.holds_splits or _is_split_flag(c) or _numbered_splits(c)]
    headed = [c for c in table.headed(headings.SPLIT, free) if c.share(names.split_in)]
    return next(iter(headed or by_content or table.headed(headings.SPLIT[:1], free)), None)


def splits_in(table: Table, column: Column) -> list[str | None]:
    if _is_split_flag(column):
        split = names.split_in(column.heading)
        other = names.TEST if split == names.TRAIN else names.TRAIN
        return [split if flag(cell) else other for cell in column.cells]
    numbered = _numbered_splits(column)
    splits = {cell: numbered.get(cell) or names.split_in(str(cell)) for cell in column.counts}
    if unknown := [cell for cell, split in splits.items() if split is None]:
        line = table.lines[column.cells.index(unknown[0])]
        raise CnnkitError(
            f"{table.path}, line {line}: the split is {unknown[0]!r}. Write train, validation or "
            "test."
        )
    return [splits.get(cell) for cell in column.cells]


@dataclass(frozen=True)
class LabelColumns:
    """One column of labels, or a 0/1 column for each.

    Attributes:
        is_sure: Whether the user or a heading says that these are labels.
        rivals: If no column was chosen, those that would do equally well.
        spelled_out: A column that has the name for each of these numbers.
    """

    columns: tuple[Column, ...] = ()
    is_sure: bool = False
    rivals: tuple[Column, ...] = ()
    spelled_out: Column | None = None


def _counts_up(column: Column) -> bool:
    return column.recurring == 0 and column.sample == sorted(
        column.sample, key=lambda c: c.zfill(30)
    )


def _may_be_labels(column: Column, is_alone: bool) -> bool:
    if len(column.counts) < 2 or column.holds_file_names or column.holds_dates:
        return False
    if not column.heading or headings.is_about_the_record(column.heading):
        return False
    is_listed = column.share(lambda cell: ";" in cell or "|" in cell) > 0.2
    is_labels = column.recurring >= 0.5 or column.holds_fractions or is_listed
    if is_alone:
        is_measured = column.holds_numbers and not _counts_up(column)
        return is_labels or is_measured or len(column.cells) < 10
    return is_labels and column.filled >= 0.5


def _one_of(columns: Sequence[Column], is_sure: bool) -> LabelColumns:
    """Columns that group the rows alike are one choice, and the names are better than numbers."""
    if all(column.is_like(columns[0]) for column in columns[1:]):
        return LabelColumns((min(columns, key=lambda column: column.holds_numbers),), is_sure)
    return LabelColumns(rivals=tuple(columns))


def named_labels(table: Table, asked: str) -> LabelColumns | None:
    """`asked` is a heading, or those of 0/1 columns with commas between them."""
    if column := table.named(asked):
        return LabelColumns((column,), True)
    found = tuple(filter(None, map(table.named, asked.split(","))))
    is_whole = len(found) == asked.count(",") + 1 and all(c.holds_flags for c in found)
    return LabelColumns(found, True) if is_whole else None


def label_columns(
    table: Table, free: Sequence[Column], is_class: Callable[[str], bool] | None = None
) -> LabelColumns:
    """Choose among the `free` columns. `is_class` knows the classes that folders have shown."""
    free = [column for column in free if column.counts]
    possible = [column for column in free if _may_be_labels(column, len(free) == 1)]
    usual = table.headed(headings.LABEL, free)
    if headed := [column for column in usual if len(column.counts) > 1] or usual * (not possible):
        twins = (c for c in possible if not c.holds_numbers and headings.suggests_label(c.heading))
        is_numbered = headed[0].holds_numbers
        twin = next((c for c in twins if is_numbered and c.is_like(headed[0])), None)
        return LabelColumns((headed[0],), True, spelled_out=twin)
    agreeing = [column for column in possible if is_class and column.share(is_class) >= 0.8]
    if len(agreeing) == 1 or not all(column.holds_numbers for column in agreeing):
        return LabelColumns((min(agreeing, key=lambda column: column.holds_numbers),))
    suggested = [column for column in free if headings.suggests_label(column.heading)]
    flags = [column for column in free if column.heading and column.holds_flags]
    flags = [column for column in flags if names.words(column.heading)[-1:] != ["id"]]
    if suggested := [c for c in suggested if c.filled >= 0.5 and not (c in flags and flags[1:])]:
        return _one_of(suggested, True)
    if len(flags) > 1 and (table.has_headings or set(flags) >= set(possible) > set()):
        return LabelColumns(tuple(flags), table.has_headings)
    return _one_of(possible, False) if possible else LabelColumns()


def _label(table: Table, column: Column, cell: Any) -> Any:
    pieces = cell if isinstance(cell, tuple) else (cell,)
    if re.search(r"[\x00-\x08\x0a-\x1f]", "".join(pieces)):
        line = 1 if cell == column.heading else table.lines[column.cells.index(cell)]
        raise CnnkitError(
            f"{table.path}, line {line}: the label {cell[:60]!r} has a control character or a line "
            "break. Is a quote left open?"
        )
    pieces = tuple(" ".join(piece.encode(errors="replace").decode().split()) for piece in pieces)
    pieces = tuple(names.class_name(piece) for piece in pieces if piece.lower() not in _NO_LABEL)
    return pieces if isinstance(cell, tuple) else "".join(pieces)


def labels_in(table: Table, columns: Collection[Column]) -> list[Any]:
    """Return each row's label: a cell, or a tuple of names. An empty string means none."""
    if len(columns) == 1:
        (column,) = columns
        labels = {cell: _label(table, column, cell) for cell in column.counts}
        return [labels.get(cell, "") for cell in column.cells]
    rows: list[tuple[str, ...]] = [() for _ in table.lines]
    for column in columns:
        flags = {cell: flag(cell) for cell in {*column.counts, ""}}
        name = _label(table, column, column.heading)
        for row, cell in enumerate(column.cells):
            if flags[cell] is None:
                raise CnnkitError(
                    f"{table.path}, line {table.lines[row]}: {cell!r} is in a column of 0s and 1s."
                )
            if flags[cell]:
                rows[row] += (name,)
    return rows
