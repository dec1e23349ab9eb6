"""Play counts, and their weighted matrix factorisation (Hu, Koren and Volinsky 2008)."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import cnnkit

FACTORS = 40
TOP = 10
HEADINGS = {
    "listener": "listener|user",
    "track": "track|song|artist|item|file",
    "count": "count|plays|weight",
}
# Not 1.200 or 1,200, which are a thousand times apart from country to country.
_COUNT = r"\d+(\.00?)?|\d(\.\d+)?[eE]\+?\d\d?"


def _place(headings: list[str], role: str) -> int | None:
    return next((i for i, h in enumerate(headings) if re.search(HEADINGS[role], h.lower())), None)


def read(path: Path, encoding: str) -> pd.DataFrame:
    """Read the first three columns: listener, track and count, or as their headings say."""
    rows = cnnkit.data.read_table(path, encoding, columns=3)
    if not any(re.fullmatch(_COUNT, cell) for cell in rows[0][1]):
        found = [_place(rows[0][1], role) for role in HEADINGS]
        order = [place for place in found if place is not None]
        order = order if len(set(order)) == 3 else [0, 1, 2]
        rows = [(line, [cells[place] for place in order]) for line, cells in rows[1:]]
    for line, (listener, track, count) in rows:
        if not (listener and track and re.fullmatch(_COUNT, count)):
            raise cnnkit.CnnkitError(
                f"{path}, line {line}: give a listener, a track and a whole count in plain digits; "
                f"got {listener!r}, {track!r} and {count!r}."
            )
    table = pd.DataFrame([cells for _, cells in rows], columns=[*HEADINGS])
    table = table.astype({"count": float}).query("count > 0")
    if table.empty:
        raise cnnkit.CnnkitError(f"{path} has no plays.")
    return table


def as_matrix(table: pd.DataFrame) -> tuple[csr_matrix, list[str], list[str]]:
    """Return counts with a row for each listener and a column for each track, and their names."""
    (rows, listeners), (columns, tracks) = (
        pd.factorize(table[k], sort=True) for k in ("listener", "track")
    )
    return csr_matrix((table["count"], (rows, columns)), dtype="float32"), [*listeners], [*tracks]


def factorise(counts: csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return the listeners' and the tracks' factors. Confidence grows with the log of the plays."""
    confidence = counts.copy()
    confidence.data = 1 + 2 * np.log1p(confidence.data)
    with threadpool_limits(1, "blas"):  # The library has its own threads.
        model = AlternatingLeastSquares(FACTORS, regularization=20, random_state=0)
        model.fit(confidence, show_progress=False)
    return model.user_factors, model.item_factors


def recall_beside_popularity(counts: csr_matrix) -> dict[str, float]:
    """Hide a fifth of the plays, and count those that come back among each listener's top ten."""
    known, hidden = counts.copy(), counts.copy()
    chosen = np.random.default_rng(0).random(counts.nnz) < 0.2
    known.data[chosen], hidden.data[~chosen] = 0, 0
    known.eliminate_zeros()
    hidden.eliminate_zeros()
    listeners, tracks = factorise(known)
    popularity, recalls = known.getnnz(0).astype(float), []
    for row in np.flatnonzero(hidden.getnnz(1)):
        scores = np.stack([tracks @ listeners[row], popularity])
        scores[:, known[row].indices] = -np.inf
        best = np.argpartition(-scores, min(TOP, scores.shape[1]) - 1)[:, :TOP]
        recalls.append(np.isin(best, hidden[row].indices).sum(1) / hidden[row].nnz)
    if not recalls:
        raise cnnkit.CnnkitError("There are too few plays to hide any.")
    return dict(zip(("factorisation", "popularity"), np.mean(recalls, 0).tolist(), strict=True))
