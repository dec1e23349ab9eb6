"""A collection of pictures, sounds or sentences."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from cnnkit.data import store
from cnnkit.errors import CnnkitError
from cnnkit.inputs.kinds import NOUNS
from cnnkit.spec import Input

DIGEST_TYPE = "S16"


def spread_rows(count: int, most: int) -> np.ndarray:
    """Return up to `most` rows, evenly spaced."""
    return np.arange(0, count, -(-count // most))


def median_proportions(sizes: Sequence[Sequence[int]]) -> float:
    """Take heights and widths. A median of logarithms treats upright and level pictures alike."""
    return float(np.exp(np.median([np.log(width / height) for height, width in sizes] or 0)))


def digest(data: Any) -> bytes:
    return hashlib.sha256(data).digest()[:16]


class Examples:
    """Examples by row number, prepared once for each input that asks for them.

    Attributes:
        origin: Says which collection this is, in messages and in the cache.
        kind: The kind of input that can take them.
    """

    kind = "image"

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self._stores: dict[Input, store.Store] = {}

    @cached_property
    def digests(self) -> np.ndarray:
        """A hash of each example's bytes."""
        raise NotImplementedError

    @cached_property
    def identities(self) -> np.ndarray:
        """For each example, a number that follows from its pixels, samples or words alone."""
        raise NotImplementedError

    def proportions(self) -> float:
        """Return the pictures' median width over height."""
        raise NotImplementedError

    def name(self, row: int) -> str:
        return f"{self.origin}[{row}]"

    def originals(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield these pictures at their own sizes, singly or in batches. `rows` is sorted."""
        raise CnnkitError(f"This needs pictures, and {self.origin} has {NOUNS[self.kind]}.")

    def unreadable(self, taken: Input | None) -> dict[int, str]:
        """Return the reason for each example that cannot be read. `taken` will be needed next."""
        return {}

    def _prepare(self, taken: Any) -> Iterable[store.Prepared]:
        raise NotImplementedError

    def _build_store(self, taken: Any) -> store.Store:
        return store.build(self.origin, self.digests, taken, partial(self._prepare, taken))

    def require(self, kind: str) -> None:
        if NOUNS[kind] != NOUNS[self.kind]:
            raise CnnkitError(
                f"The model takes {NOUNS[kind]}, and {self.origin} has {NOUNS[self.kind]}."
            )

    def prepared(self, taken: Input) -> store.Store:
        self.require(taken.kind)
        if taken not in self._stores:
            self._stores[taken] = self._build_store(taken)
        return self._stores[taken]
