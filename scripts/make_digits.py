"""Write the embedded `digits` sample. Usage: python scripts/make_digits.py MNIST_FOLDER"""

import gzip
import struct
import sys
from pathlib import Path

import numpy as np

from cnnkit.data.layouts import DIGITS, idx

PER_CLASS = {"train": 1000, "t10k": 200}


def write(path: Path, array: np.ndarray) -> None:
    header = struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.tobytes(), mtime=0))


def main(mnist: Path) -> None:
    random = np.random.default_rng(0)
    for split, count in PER_CLASS.items():
        names = (f"{split}-images-idx3-ubyte.gz", f"{split}-labels-idx1-ubyte.gz")
        images, labels = (idx.read_array(mnist / name) for name in names)
        rows = [random.choice(np.flatnonzero(labels == d), count, replace=False) for d in range(10)]
        chosen = np.sort(np.concatenate(rows))
        write(DIGITS / names[0], images[chosen])
        write(DIGITS / names[1], labels[chosen])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
