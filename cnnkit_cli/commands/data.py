"""The commands that look at data."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from cnnkit_cli import output
from cnnkit_cli.options import (
    Encoding,
    InputColumn,
    Json,
    LabelColumn,
    Source,
    TaskName,
    default_path,
)
from cnnkit_cli.process import library


def inspect(
    data: Source,
    input: InputColumn = None,
    label: LabelColumn = None,
    task: TaskName = None,
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """Show how DATA is read, what it holds, and what may be wrong with it."""
    with library():
        from cnnkit.data.layouts.found import Hints
        from cnnkit.data.loading import inventory

        found = inventory(data, encoding, Hints(input, label, task))
        if as_json:
            return output.as_json(found.summary())
        for line in (*found.decisions(), f"This data has {found.task.description}."):
            output.line(line)
        output.counts(found.counts(), [len(split) for split in found.splits.values()])
        for line in found.findings():
            output.line(line)
    return None


def audit(
    data: Source,
    input: InputColumn = None,
    label: LabelColumn = None,
    task: TaskName = None,
    page: Annotated[
        Path | None, Option(help="The page of examples [default: runs/audit-DATA.html].")
    ] = None,
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """Rank the likely wrong labels in DATA, and list near-duplicates and outliers."""
    page = page or Path(f"{default_path('audit', Path(data).resolve().stem, label)}.html")
    with library():
        import cnnkit

        found = cnnkit.audit(data, page, encoding, input, label, task)
    if as_json:
        return output.as_json({**asdict(found), "page": str(page)})
    groups = [{"inputs": group} for group in found.near_duplicates]
    output.first_rows("Likely wrong labels", found.mislabelled)
    output.first_rows("Groups of near-duplicates", groups)
    output.first_rows("Outliers", found.outliers)
    return output.line(f"The examples are shown in {page}")
