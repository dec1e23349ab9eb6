"""The inputs of `cnnkit predict`, and its answers as they come."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from cnnkit_cli import output


def as_input(argument: str) -> str | Path:
    """An argument is a sentence only if it is no path, and does not look like a mistyped one."""
    looks_like_one = re.fullmatch(r"\S+\.(txt|csv|tsv|jsonl|ndjson|json)", argument, re.I)
    exists = os.path.exists(argument)  # noqa: PTH110 - `Path.exists` raises for a long sentence.
    return Path(argument) if exists or (looks_like_one and "://" not in argument) else argument


def _as_json(answer: Any, probabilities: bool) -> dict[str, Any]:
    if answer.error:
        return {"input": answer.input, "error": answer.error}
    extra = {"probabilities": answer.probabilities} if probabilities and answer.answer else {}
    return {"input": answer.input, **(answer.answer or answer.outputs), **extra}


def show(predictions: Iterable[Any], as_json: bool, probabilities: bool) -> bool:
    """Print a table or JSON, and say whether every input was answered."""
    from cnnkit.progress import note

    failures = 0

    def noting_errors() -> Iterator[Any]:
        nonlocal failures
        for answer in predictions:
            if answer.error:
                note(f"Error: {answer.error}")
                failures += 1
            yield answer

    # The first answer shows what the model gives.
    rest, first = noting_errors(), []
    for answer in rest:
        first.append(answer)
        if not answer.error:
            as_json |= not answer.answer
            break
    answers = chain(first, rest)
    if as_json or probabilities:
        output.as_json_rows(_as_json(answer, probabilities) for answer in answers)
    else:
        headings = ("Input", *map(str.capitalize, first[-1].answer if first else ()))
        output.table(
            headings,
            ((a.input, *map(output.cell, a.answer.values())) for a in answers if not a.error),
        )
    return not failures
