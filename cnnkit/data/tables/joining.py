"""Tables that say more about the rows of another, by the same ids."""

from dataclasses import replace

from cnnkit.data import names
from cnnkit.data.tables.table import Column, Table


def _ids(table: Table) -> list[str] | None:
    """Return the first column, if it numbers the rows of a whole table."""
    first = table.columns[0]
    are_ids = first.holds_numbers and len(first.counts) == len(first.cells) and not table.faults
    return first.cells if are_ids and len(table.columns) > 1 else None


def joined_by_ids(tables: dict[str, Table]) -> tuple[dict[str, Table], dict[str, set[str]]]:
    """Give a list of ids and files the columns of the tables beside it that have those very ids.

    Also return, for each such list, the tables that went into it.
    """
    tables = dict(tables)
    parts: dict[str, set[str]] = {}
    for file, main in list(tables.items()):
        if (
            len(main.columns) != 2
            or not main.columns[1].holds_file_names
            or not (ids := _ids(main))
        ):
            continue
        added: list[Column] = []
        for other, table in list(tables.items()):
            is_beside = other != file and names.folder_of(other) == names.folder_of(file)
            if not is_beside or set(_ids(table) or ()) != set(ids) or len(table.columns) != 2:
                continue
            keys, values = table.columns
            if not values.holds_file_names:
                cells = dict(zip(keys.cells, values.cells, strict=True))
                heading = values.heading if table.has_headings else names.stem_of(other)
                added.append(Column(heading, [cells[key] for key in ids]))
                parts.setdefault(file, set()).add(other)
                del tables[other]
        if added:
            tables[file] = replace(main, columns=[main.columns[1], *added])
    return tables, parts
