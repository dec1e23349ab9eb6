"""A collection of pictures, sounds or sentences."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from cnnkit.data import store
from cnnkit.errors import CnnkitError
from cnnkit.inputs import KINDS, Input
from cnnkit.inputs.depth import ValueRange
from cnnkit.statistics import spread_rows

DIGEST_TYPE = "S16"


def digest(data: Any) -> bytes:
    return hashlib.sha256(data).digest()[:16]


class Examples:
    """Examples by row number, prepared once for each input that asks for them.

    Attributes:
        origin: Says which collection this is, in messages and in the cache.
        kind: The kind of input that can take them.
    """

    kind = "image"

    def __init__(self, origin: str, names: Sequence[str] = ()) -> None:
        self.origin, self._names = origin, names
        self._leader: Examples | None = None
        self._stores: dict[Input, store.Store] = {}

    def __len__(self) -> int:
        return len(self._names)

    @cached_property
    def digests(self) -> np.ndarray:
        """A hash of each example's bytes."""
        raise NotImplementedError

    @cached_property
    def identities(self) -> np.ndarray:
        """For each example, a number that follows from its pixels, samples or words alone."""
        raise NotImplementedError

    def _own_range(self) -> ValueRange | None:
        return None

    @cached_property
    def value_range(self) -> ValueRange | None:
        """For pictures of more than 8 bits, the values that are black and white."""
        return (self._leader and self._leader.value_range) or self._own_range()

    def scaled_as(self, training: Examples) -> None:
        """Take the training examples' range, so that a data set has one."""
        self._leader = None if training is self else training

    def sizes(self, rows: np.ndarray) -> list[tuple[int, int]]:
        """Return the height and the width of those of these pictures that can be read."""
        raise NotImplementedError

    def proportions(self) -> float:
        """Return the pictures' median width over height."""
        # A median of logarithms treats upright and level pictures alike.
        sizes = self.sizes(spread_rows(len(self), 200))
        return float(np.exp(np.median([np.log(width / height) for height, width in sizes] or 0)))

    def longer_side(self, rows: np.ndarray) -> float:
        """Return the median longer side of a sample of these pictures, or NaN if none is read."""
        sizes = self.sizes(rows[spread_rows(len(rows), 50)])
        return float(np.median([max(size) for size in sizes] or np.nan))

    def contents(self, rows: np.ndarray) -> Iterator[bytes]:
        """Yield these files in a format that an export reads."""
        raise NotImplementedError

    def rates_and_seconds(self, rows: np.ndarray) -> list[tuple[int, float]]:
        raise NotImplementedError

    @property
    def are_pictures(self) -> bool:
        return self.kind == Examples.kind

    @property
    def noun(self) -> str:
        return KINDS[self.kind].noun

    def name(self, row: int) -> str:
        return self._names[row] if self._names else f"{self.origin}[{row}]"

    def originals(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield these pictures at their own sizes, singly or in batches. `rows` is sorted."""
        raise CnnkitError(f"This needs pictures, and {self.origin} has {self.noun}.")

    def unreadable(self, input_spec: Input | None) -> dict[int, str]:
        """Say why each unreadable example is so. `input_spec` will be needed next."""
        return {}

    def _prepare(self, input_spec: Any) -> Iterable[store.Prepared]:
        raise NotImplementedError

    def _build_store(self, input_spec: Any) -> store.Store:
        return store.build(
            self.origin, self.digests, input_spec, partial(self._prepare, input_spec)
        )

    def require(self, kind: str) -> None:
        if (noun := KINDS[kind].noun) != self.noun:
            raise CnnkitError(f"The model takes {noun}, and {self.origin} has {self.noun}.")

    def prepared(self, input_spec: Input) -> store.Store:
        self.require(input_spec.kind)
        if input_spec not in self._stores:
            self._stores[input_spec] = self._build_store(input_spec)
        return self._stores[input_spec]
