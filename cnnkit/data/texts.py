"""Sentences in memory."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from cnnkit import batching
from cnnkit.data import store
from cnnkit.data.examples import DIGEST_TYPE, Examples, digest
from cnnkit.inputs import Input, TextInput
from cnnkit.inputs.text import MOST_BYTES, TOO_LONG, identities


class Texts(Examples):
    kind = "text"

    def __init__(
        self,
        origin: str,
        texts: Sequence[str],
        names: Sequence[str] = (),
        failures: Mapping[int, str] | None = None,
    ) -> None:
        super().__init__(origin, names)
        self._encoded = np.array([text.encode(errors="replace") for text in texts], object)
        self._failures = dict(failures or {})

    def __len__(self) -> int:
        return len(self._encoded)

    @cached_property
    def digests(self) -> np.ndarray:
        return np.array([digest(text) for text in self._encoded], DIGEST_TYPE)

    @cached_property
    def identities(self) -> np.ndarray:
        batches = batching.by_size(self._encoded, len, 4096, 16 * MOST_BYTES)
        return np.concatenate([identities([text.decode() for text in some]) for some in batches])

    def unreadable(self, input_spec: Input | None) -> dict[int, str]:
        too_long = (row for row, text in enumerate(self._encoded) if len(text) > MOST_BYTES)
        return dict.fromkeys(too_long, TOO_LONG) | self._failures

    def _build_store(self, input_spec: TextInput) -> store.Store:
        return store.MemoryStore(self._encoded, store.Findings())
