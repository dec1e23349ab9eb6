"""The page that shows what an audit found."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cnnkit import files
from cnnkit.data import Split
from cnnkit.errors import CnnkitError
from cnnkit.inputs import TextInput
from cnnkit.plots import pages
from cnnkit.tasks.figures import Suspect

_TITLE = "cnnkit audit"
_MOST_IN_A_LIST, _MOST_IN_A_GROUP = 120, 8
_MOST_SOUND_BYTES = 200_000


def require_free(path: Path) -> Path:
    if path.is_file():
        with path.open("rb") as file:
            if f"<title>{_TITLE}</title>".encode() in file.read(1000):
                return path
    if path.exists():
        raise CnnkitError(f"{path} is not a page of an audit, so it will not be replaced.")
    return path


def _shown(one: Split) -> dict[str, Any]:
    facts = {"name": one.names()[0], "split": one.name, "label": one.task.in_words(one.targets[0])}
    if one.examples.are_pictures:
        pixels = next(iter(one.pixels()))
        return facts | {"picture": pages.thumbnail(pixels.reshape(pixels.shape[-3:]))}
    if one.examples.kind == TextInput.kind:
        return facts | {"text": one.texts()[0]}
    sound = next(one.examples.contents(one.rows))
    return facts | {"sound": len(sound) <= _MOST_SOUND_BYTES and pages.data_url("audio/wav", sound)}


def _example_at(splits: Sequence[Split], place: int) -> Split:
    for split in splits:
        if place < len(split):
            break
        place -= len(split)
    return split.subset(np.array([place]))


def write(
    path: Path,
    splits: Sequence[Split],
    suspects: Sequence[Suspect],
    groups: Sequence[Sequence[int]],
    outliers: Iterable[int],
) -> None:
    """Examples go by their places in all the splits together."""
    strays = list(outliers)
    counts = len(suspects), len(groups), len(strays)
    suspects, strays = suspects[:_MOST_IN_A_LIST], strays[:_MOST_IN_A_LIST]
    groups = [group[:_MOST_IN_A_GROUP] for group in groups[:_MOST_IN_A_LIST]]
    places = {*(own.place for own in suspects), *(p for group in groups for p in group), *strays}
    page = pages.render(
        "audit.html.jinja",
        title=_TITLE,
        examples=sum(map(len, splits)),
        shown={place: _shown(_example_at(splits, place)) for place in places},
        counts=counts,
        suspects=suspects,
        groups=groups,
        outliers=strays,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_text(path, page)
