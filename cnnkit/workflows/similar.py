"""Finding the pictures in a folder that are most like one."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cnnkit.data import feature_cache
from cnnkit.data.example_files import ExampleFiles
from cnnkit.data.listing import PICTURE, files_at
from cnnkit.data.split import Skipped, note_skipped
from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.inputs.convert import InMemory
from cnnkit.models.model import Model
from cnnkit.models.observing import FEATURES
from cnnkit.statistics import spread_rows
from cnnkit.training import auto
from cnnkit.workflows.endpoints import Endpoint, answers_for, endpoint_of
from cnnkit.workflows.predict import each_of


@dataclass(frozen=True)
class Match:
    """A picture, and the cosine between its features and the query's: 1 for a copy."""

    input: str
    score: float


def _features(endpoint: Endpoint, pictures: Sequence[Any]) -> Iterator[np.ndarray | CnnkitError]:
    for answer in answers_for(endpoint, pictures):
        if isinstance(answer, CnnkitError):
            yield answer
        else:  # A server does not name a lone output.
            values = np.array(answer[FEATURES] if isinstance(answer, dict) else answer, "float32")
            yield values.reshape(-1, values.shape[-1]).mean(0)


def _of_one(endpoint: Endpoint, picture: Path | InMemory) -> np.ndarray:
    if isinstance(found := next(_features(endpoint, [picture])), CnnkitError):
        raise found
    return found


def _probe(endpoint: Endpoint) -> np.ndarray:
    """A wide picture, so that its features also show how a model frames its pictures."""
    blocks = np.random.default_rng(0).integers(0, 256, (6, 10, 3), "uint8")
    return _of_one(endpoint, InMemory("A plain picture", Image.fromarray(blocks).resize((100, 60))))


def _key(path: Path) -> bytes:
    """Go by the file system's record. Reading 100,000 photos again would take minutes."""
    try:
        status = path.stat()
    except OSError:
        return b""
    stamp = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(ascii((path.name, stamp)).encode()).digest()[:16]


def _of_all(endpoint: Endpoint, paths: Sequence[Path]) -> np.ndarray:
    skipped = []

    def compute(places: np.ndarray) -> Iterator[np.ndarray | None]:
        missing = [paths[place] for place in places]
        for path, found in zip(missing, _features(endpoint, missing), strict=True):
            if isinstance(found, CnnkitError):
                skipped.append(
                    Skipped(str(path), str(found).rpartition("be read: ")[2].rstrip("."))
                )
            yield None if isinstance(found, CnnkitError) else found

    setting = endpoint.model and endpoint.model.spec.input
    features = feature_cache.cached(_probe(endpoint), setting, [*map(_key, paths)], compute)
    note_skipped(skipped)
    return features


def _default_model(paths: Sequence[Path]) -> Model:
    some = [str(paths[row]) for row in spread_rows(len(paths), 100)]
    return auto.backbone(auto.SQUARE.with_range_of(ExampleFiles(Path(), some, kind=PICTURE)))


def similar(
    query: Any,
    among: str | os.PathLike[str],
    top: int = 10,
    model: Any = None,
    timeout: float = 60.0,
) -> list[Match]:
    """Return the pictures under a folder that are most like `query`, the nearest first.

    The folder's features are cached, so a later query computes only those of new or changed files.
    The query's own file is left out.

    Args:
        query: A picture: a file, a Pillow image or an array.
        model: Whose pooled features are compared: anything that `predict` takes as its target. By
            default, the backbone of `train("auto", ...)`, which sees all of each picture.
        timeout: Seconds to wait for each of a server's answers.

    >>> Path("digits").mkdir()
    >>> test = cnnkit.data.load("digits").test.sample(50)
    >>> for i, (picture, label) in enumerate(zip(next(test.pixels()), test.labels)):
    ...     PIL.Image.fromarray(picture[..., 0]).save(f"digits/{label}_{i}.png")
    >>> seven = next(Path("digits").glob("7_*"))
    >>> [Path(match.input).name[0] for match in cnnkit.similar(seven, "digits", 2, "lenet5")]
    ['7', '7']
    """
    require_at_least("top", top, 1)
    given = each_of(query)
    pictures = [own if isinstance(own, InMemory) else Path(own).expanduser() for own in given]
    if len(pictures) != 1 or (isinstance(pictures[0], Path) and pictures[0].is_dir()):
        raise CnnkitError("`query` must be one picture.")
    picture, paths = pictures[0], files_at(among, PICTURE)
    endpoint = endpoint_of(_default_model(paths) if model is None else model, timeout, FEATURES)
    if endpoint.inputs() - {"bytes"} or (
        endpoint.model and not endpoint.model.spec.input.as_image()
    ):
        raise CnnkitError("`model` must be a model of pictures.")
    wanted, features = _of_one(endpoint, picture), _of_all(endpoint, paths)
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features) * (wanted @ wanted))
    scores = features @ wanted / lengths.clip(1e-20)
    matches: list[Match] = []
    # A picture that cannot be read has NaN, which sorts last.
    for place in np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]:
        if len(matches) == top:
            break
        if not (isinstance(picture, Path) and paths[place].resolve() == picture.resolve()):
            matches.append(Match(str(paths[place]), min(float(scores[place]), 1.0)))
    return matches
