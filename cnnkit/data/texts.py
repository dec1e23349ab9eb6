"""Sentences in memory."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cnnkit import batching
from cnnkit.data import store
from cnnkit.data.examples import DIGEST_TYPE, Examples, digest
from cnnkit.inputs import Input, TextInput
from cnnkit.inputs.text import MOST_BYTES, TOO_LONG, identities


class Texts(Examples):
    kind = "text"

    def __init__(self, origin: str, texts: Sequence[str], names: Sequence[str] = ()) -> None:
        super().__init__(origin)
        self._encoded = np.array([text.encode(errors="replace") for text in texts], object)
        self._names = names

    def __len__(self) -> int:
        return len(self._encoded)

    def name(self, row: int) -> str:
        return self._names[row] if self._names else super().name(row)

    @cached_property
    def digests(self) -> np.ndarray:
        return np.array([digest(text) for text in self._encoded], DIGEST_TYPE)

    @cached_property
    def identities(self) -> np.ndarray:
        batches = batching.by_size(self._encoded, len, 4096, 16 * MOST_BYTES)
        return np.concatenate([identities([text.decode() for text in some]) for some in batches])

    def unreadable(self, input_spec: Input | None) -> dict[int, str]:
        return {row: TOO_LONG for row, text in enumerate(self._encoded) if len(text) > MOST_BYTES}

    def _build_store(self, input_spec: TextInput) -> store.Store:
        return store.MemoryStore(self._encoded, store.Findings())
