"""MNIST as float arrays, for processes that do not have cnnkit."""

import gzip
import os
from pathlib import Path

import numpy as np


def read(split: str) -> tuple[np.ndarray, np.ndarray]:
    folder = Path(os.environ["CNNKIT_DATA"], "mnist")
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes()), "uint8")
        for name in ("images-idx3", "labels-idx1")
    )
    pixels = images[16:].reshape(-1, 28, 28, 1).astype("float32")
    return (pixels - 33.3) / 78.6, labels[8:].astype("int64")
