"""Whether mirroring a picture keeps its class, judged from the training pictures.

Each picture gets simple features, which split into a part that mirroring keeps and a part that it
negates. Mirroring does harm if a class leans one way in the second part, as digits and arrows do.
It is safe if none does, and the first part alone tells every class from every other.
"""

from typing import Literal

import numpy as np

from cnnkit.data import Split
from cnnkit.inputs import ImageInput
from cnnkit.optional import tf

type Verdict = Literal["safe", "harmful", "unsure"]

_SIDE, _CELLS, _DIRECTIONS, _LEVELS = 32, 4, 8, 4
_MOST_IN_A_CLASS, _MOST_PICTURES = 300, 2000
# In standard errors: how clearly a class must lean, and how clearly two classes must differ.
_LEANING, _APART = 6.0, 2.5


def _features(pictures: np.ndarray) -> np.ndarray:
    """Return each cell's edges by direction and mean colour, and the share of each colour."""
    count, cell = len(pictures), _SIDE // _CELLS
    down, across = np.gradient(pictures.mean(-1), axis=(1, 2))
    angles = np.arange(_DIRECTIONS) * 2 * np.pi / _DIRECTIONS
    along = down[..., None] * np.sin(angles, dtype="f") + across[..., None] * np.cos(
        angles, dtype="f"
    )
    maps = np.concatenate([along.clip(0) ** 2, pictures], -1)
    cells = maps.reshape(count, _CELLS, cell, _CELLS, cell, -1).mean((2, 4))
    edges = cells[..., :_DIRECTIONS].reshape(count, -1) ** 0.25
    edges /= edges.mean(1, keepdims=True).clip(1e-3)
    levels = (pictures * _LEVELS / 256).astype(int) @ _LEVELS ** np.arange(pictures.shape[-1])
    shares = [np.bincount(own.ravel(), minlength=_LEVELS**3) ** 0.5 for own in levels]
    return np.hstack([edges, cells[..., _DIRECTIONS:].reshape(count, -1), shares])


def _leaning(negated: np.ndarray, members: np.ndarray) -> float:
    """Return how far pictures of a class agree in direction: in any one class, or over them all."""
    unit = negated / np.linalg.norm(negated, axis=1, keepdims=True).clip(1e-3)
    agreements = [(unit[own] @ unit[own].T)[np.triu_indices(own.sum(), 1)] for own in members.T]
    groups = (*agreements, np.concatenate(agreements))
    return max(float(group.sum() / max(np.linalg.norm(group), 1e-9)) for group in groups)


def _least_difference(kept: np.ndarray, members: np.ndarray) -> float:
    """Return how clearly a linear model tells the two most alike classes apart.

    It is a ridge regression, and each picture is scored by the fit to all the others.
    """
    x, sizes = kept - kept.mean(0), members.sum(0)
    targets = members - members.mean(0)
    solved = np.linalg.solve(x.T @ x + x.shape[1] * np.eye(x.shape[1]), x.T)
    own_share = (x * solved.T).sum(1, keepdims=True) + 1 / len(x)
    scores = (x @ (solved @ targets) - own_share * targets) / (1 - own_share)
    # For a picture of class a, its score for a less its score for b.
    leads = (scores * members).sum(1, keepdims=True) - scores
    means = members.T @ leads / sizes[:, None]
    variances = (members.T @ leads**2 / sizes[:, None] - means**2) / (sizes[:, None] - 1)
    clarity = (means + means.T) / np.sqrt((variances + variances.T).clip(1e-12))
    return float(clarity[~np.eye(len(sizes), dtype=bool)].min(initial=np.inf))


def judge(train: Split, image: ImageInput) -> Verdict:
    if (labels := train.task.class_numbers(train.targets)) is None:
        return "unsure"  # There are no classes of pictures to compare.
    _, first = np.unique(train.identities(), return_index=True)
    classes = [first[labels[first] == label] for label in np.unique(labels[first])]
    most = min(_MOST_IN_A_CLASS, max(_MOST_PICTURES // len(classes), 20))
    judged = classes[: _MOST_PICTURES // 20]
    some = train.subset(np.sort(np.concatenate([places[:most] for places in judged])))
    small = (tf.image.resize(batch, (_SIDE, _SIDE), "area") for batch in some.prepared(image))
    pictures = np.concatenate([*small])
    plain, mirrored = _features(pictures), _features(pictures[:, :, ::-1])
    spread = np.concatenate([plain, mirrored]).std(0).clip(0.05)
    kept, negated = (plain + mirrored) / 2 / spread, (plain - mirrored) / 2 / spread
    members = some.targets[:, None] == np.unique(some.targets)
    if _leaning(negated, members) > _LEANING:
        return "harmful"
    if len(judged) < len(classes) or members.sum(0).min() < 5:
        return "unsure"
    return "safe" if _least_difference(kept, members.astype(float)) > _APART else "unsure"
