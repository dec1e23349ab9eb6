"""The patterns of +1 and -1 that `RBFOutput` measures distances to."""

import numpy as np

from cnnkit.errors import CnnkitError

GLYPH_SHAPE = (12, 7)

_DIGITS = """
..###.. ...##.. .#####. ####### ....##. ####### ...###. ####### .#####. .#####.
.##.##. ..###.. ##...## .....## ...###. ##..... ..##... ##...## ##...## ##...##
##...## .####.. ##...## ....##. ..####. ##..... .##.... .....## ##...## ##...##
##...## ...##.. .....## ...##.. .##.##. ##..... ##..... ....##. .##.##. ##...##
##...## ...##.. ....##. ..####. ##..##. ######. ##..... ....##. ..###.. ##...##
##...## ...##.. ...##.. .....## ##..##. .....## ##.###. ...##.. ..###.. .######
##...## ...##.. ..##... .....## ####### .....## ###..## ...##.. .##.##. .....##
##...## ...##.. .##.... .....## ####### .....## ##...## ..##... ##...## .....##
##...## ...##.. ##..... .....## ....##. .....## ##...## ..##... ##...## ....##.
##...## ...##.. ##..... ##...## ....##. ....##. ##...## ..##... ##...## ...##..
.##.##. ...##.. ####### ##...## ....##. ##.##.. .##..## ..##... ##...## ..##...
..###.. .###### ####### .#####. ....##. .###... ..####. ..##... .#####. .##....
"""


def digit_glyphs() -> np.ndarray:
    """Return the ten digits, 12 high and 7 wide, as rows of 84 values with +1 for ink."""
    ink = np.array([[list(row) for row in line.split()] for line in _DIGITS.strip().splitlines()])
    return np.where(ink == "#", 1, -1).transpose(1, 0, 2).reshape(10, -1).astype("float32")


def seeded_codes(count: int, length: int, seed: int) -> np.ndarray:
    """Return distinct random codes, each the farthest of several tries from those before it."""
    if count > 2**length:
        raise CnnkitError(f"{length} inputs give only {2**length} codes, too few for {count}.")
    random = np.random.default_rng(seed)
    codes = np.zeros((count, length), "float32")
    done = 0
    while done < count:
        tries = random.choice(np.array([-1, 1], "float32"), (16, length))
        likeness = (tries @ codes[:done].T).max(axis=1, initial=-length)
        if likeness.min() < length:
            codes[done] = tries[likeness.argmin()]
            done += 1
    return codes
