"""Ridge regression, with the answer that each example would get if it had been left out.

One eigendecomposition gives the fit and the exact cross-validation for every penalty.
"""

from dataclasses import dataclass

import numpy as np

from cnnkit.statistics import groups_of

# For each feature, once the features are standardised.
_PENALTIES = np.logspace(-2, 1.5, 8)
_MOST_COMPARED = 4000


@dataclass(frozen=True)
class Fit:
    """`held_out` has each example's scores from a fit to all but it and its group."""

    kernel: np.ndarray
    bias: np.ndarray
    held_out: np.ndarray
    penalty: float


def _left_out(basis: np.ndarray, residuals: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """Return the residuals if each row, or its group, is left out. The hat matrix is B B'."""
    found = residuals / (1 - np.einsum("ij,ij->i", basis, basis)).clip(1e-6)[:, None]
    for rows in groups:
        own, errors = basis[rows].astype(float), residuals[rows]
        if len(rows) <= own.shape[1]:
            found[rows] = np.linalg.solve(np.eye(len(rows)) * (1 + 1e-6) - own @ own.T, errors)
        else:
            rest = np.eye(own.shape[1]) * (1 + 1e-6) - own.T @ own
            found[rows] = errors + own @ np.linalg.solve(rest, own.T @ errors)
    return found


def _spread_of(features: np.ndarray) -> np.ndarray:
    """Return each feature's deviation, raised a little so that a nearly dead one stays small."""
    deviations = features.std(0)
    alive = deviations[deviations > 0]
    return deviations + (0.1 * np.quantile(alive, 0.2) if len(alive) else 1.0)


def fit(features: np.ndarray, targets: np.ndarray, weights: np.ndarray, keys: np.ndarray) -> Fit:
    """Fit scores to weighted examples. Those that share a key are left out together."""
    weights = (weights / weights.mean()).astype("float32")
    roots, count = np.sqrt(weights)[:, None], len(features)
    mean, spread = weights @ features / count, _spread_of(features)
    mean_target = weights @ targets / count
    points, wanted = (features - mean) / spread * roots, (targets - mean_target) * roots
    variances, axes = np.linalg.eigh((points.T @ points).astype(float))
    points = points @ axes.astype("float32")
    products = points.T @ wanted

    def solved(penalty: float) -> tuple[np.ndarray, np.ndarray]:
        factors = (1 / (variances.clip(0) + penalty * len(variances))).astype("float32")
        return factors, factors[:, None] * products

    def errors(penalty: float, rows: np.ndarray | slice) -> np.ndarray:
        factors, kernel = solved(penalty)
        # The last column stands for the bias, which has no penalty.
        basis = np.hstack([points[rows] * np.sqrt(factors), roots[rows] / count**0.5])
        return _left_out(basis, wanted[rows] - points[rows] @ kernel, groups_of(keys[rows]))

    distinct = np.unique(keys)  # They are hashes, so the first are a fair sample.
    compared = np.flatnonzero(keys <= distinct[:_MOST_COMPARED][-1])
    penalty = min(_PENALTIES, key=lambda penalty: np.square(errors(penalty, compared)).sum())
    kernel = axes @ solved(penalty)[1] / spread[:, None]
    held_out = targets - errors(penalty, slice(None)) / roots
    return Fit(kernel, mean_target - mean @ kernel, held_out.astype("float32"), float(penalty))
