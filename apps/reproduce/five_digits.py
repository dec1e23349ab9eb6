"""Fukushima's 1980 experiment: five digits, shown without labels at shifting places."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

import cnnkit

# Our own drawings of 0 to 4, as strokes through (x, y) points on a 7x10 grid.
STROKES = (
    [[(2, 0), (4, 0), (6, 2), (6, 7), (4, 9), (2, 9), (0, 7), (0, 2), (2, 0)]],
    [[(3, 0), (3, 9)]],
    [[(0, 2), (2, 0), (4, 0), (6, 2), (6, 3), (0, 9), (6, 9)]],
    [[(0, 0), (6, 0), (2, 4), (4, 4), (6, 6), (6, 7), (4, 9), (0, 9)]],
    [[(5, 9), (5, 0), (0, 5), (0, 6), (6, 6)]],
)
SHIFTS = list(itertools.product((-1, 0, 1), repeat=2))
PRESENTATIONS = 20


def drawn(digit: int, shift: tuple[int, ...]) -> np.ndarray:
    picture = Image.new("L", (16, 16))
    for stroke in STROKES[digit]:
        ImageDraw.Draw(picture).line([(x + 4 + shift[0], y + 3 + shift[1]) for x, y in stroke], 255)
    return np.asarray(picture)


def winners(seed: int) -> np.ndarray:
    """Return the strongest C3 cell for each digit at each shift, and -1 where none fires."""
    random = np.random.default_rng(seed)
    digits = np.tile(np.arange(5), PRESENTATIONS)
    shown = np.array([drawn(int(digit), SHIFTS[random.integers(len(SHIFTS))]) for digit in digits])
    model = cnnkit.models.neocognitron()
    data = cnnkit.data.load((shown, digits), validation_fraction=0)
    # The digits come in turn: a digit that repeats early takes cells from the others. Only a split
    # called "train" is shuffled.
    cnnkit.train(model, replace(data, train=replace(data.train, name="in turn")), verbose=False)
    tests = np.array([drawn(digit, shift) for digit in range(5) for shift in SHIFTS])
    cells = model.predict(tests, verbose=0).reshape(5, len(SHIFTS), -1)
    return np.where(cells.max(2) > 0, cells.argmax(2), -1)


def each_has_its_own_cell(found: np.ndarray) -> bool:
    return bool((found == found[:, :1]).all() and found.min() >= 0 and len(set(found[:, 0])) == 5)


def job(seeds: Iterable[int]) -> None:
    for seed in seeds:
        found = winners(seed)
        cells = ", ".join(
            f"{digit}: {sorted(set(row))}" for digit, row in enumerate(found.tolist())
        )
        verdict = (
            "each digit has its own cell" if each_has_its_own_cell(found) else "they do not part"
        )
        print(f"five-digits, seed {seed}: {verdict} ({cells})")
