"""Features that are kept on disk, so that no picture goes through one backbone twice."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from itertools import islice

import numpy as np

from cnnkit import progress
from cnnkit.data import store
from cnnkit.data.split import Split
from cnnkit.models import inference
from cnnkit.models.model import Model, spec_of
from cnnkit.models.observing import FEATURES

_ROWS_AT_ONCE = 256
# Given the places of the keys that are missing, yields a row for each, or None if it has none.
type Compute = Callable[[np.ndarray], Iterable[np.ndarray | None]]


def _opened(name: str) -> sqlite3.Connection:
    """The cache only saves time, so one that cannot be used is done without."""
    table = "CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, vector BLOB)"
    with suppress(OSError, sqlite3.Error):
        database = sqlite3.connect(store.cache_folder() / f"{name}.features", timeout=30)
        return database.execute(table).connection
    return sqlite3.connect(":memory:").execute(table).connection


def cached(
    probe: np.ndarray, setting: object, keys: Sequence[bytes], compute: Compute
) -> np.ndarray:
    """Return a row for each key, of NaN where there is none.

    Args:
        probe: The backbone's features for a fixed input. They tell it from any other.
        setting: Whatever else changes the features.
    """
    name = hashlib.sha256(probe.tobytes() + ascii((setting, store.CACHE_VERSION)).encode())
    found = np.full((len(keys), probe.shape[-1]), np.nan, "float32")
    with closing(_opened(name.hexdigest()[:24])) as database, progress.bars() as bars:
        with suppress(sqlite3.Error):
            for place, key in enumerate(keys):
                for (vector,) in database.execute("SELECT vector FROM features WHERE key=?", [key]):
                    found[place] = np.frombuffer(vector, "float32")
        missing = np.flatnonzero(np.isnan(found[:, 0]))
        computed = zip(missing.tolist(), compute(missing) if len(missing) else (), strict=True)
        rows = iter(bars.track(computed, len(missing), description="Features"))
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            places = [place for place, row in some if row is not None]
            for place, row in some:
                found[place] = row
            with suppress(sqlite3.Error), database:
                pairs = ((keys[place], found[place].tobytes()) for place in places)
                database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", pairs)
    return found


def features(model: Model, split: Split) -> np.ndarray:
    """Return the pooled features under a model's head. Those of trained weights are cached."""
    spec, observe = spec_of(model), inference.observing(model)

    def compute(places: np.ndarray) -> Iterable[np.ndarray]:
        for batch in spec.input.batches(split.subset(places)):
            yield from observe(batch).layers[FEATURES].numpy()

    if not (spec.pretrained and (image := spec.input.as_image())):
        return np.array([*compute(np.arange(len(split)))])
    noise = np.random.default_rng(0).integers(0, 256, (1, *image.canvas), "uint8")
    keys = split.examples.digests[split.rows].tolist()
    return cached(observe(noise).layers[FEATURES].numpy(), image, keys, compute)
