"""Load, prepare and read one epoch of many photos at AlexNet's size. Give the count."""

import io
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import cnnkit
from cnnkit.augment import RandomCrop, RandomFlip


def main(count: int) -> None:
    model = cnnkit.models.alexnet(include_top=False)
    blocks = np.random.default_rng(0).integers(0, 256, (16, 20, 3), "uint8")
    Image.fromarray(blocks).resize((320, 256)).save(photo := io.BytesIO(), "JPEG")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CNNKIT_CACHE"] = str(Path(folder, "cache"))
        for i in range(count):
            path = Path(folder, "photos", str(i % 10), f"{i}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(photo.getvalue() + str(i).encode())  # No two are duplicates.
        started = time.perf_counter()
        data = cnnkit.data.load(Path(folder, "photos"), 0, prepare_for=model.spec.input)
        batches = cnnkit.data.pipeline(data.train, model, augment=[RandomCrop(227), RandomFlip()])
        seen = sum(len(labels) for _, labels in batches)
        seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{seen:,} photos: {seconds:.0f} s, peak {peak:,} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]))
