"""Writing small sources, and saying what was read from them."""

import zlib
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

from cnnkit.data.layouts.found import Hints
from cnnkit.data.loading import inventory
from tests.helpers import pixels, tone

PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".bmp", ".gif")


def write(files, root="set"):
    """Take paths, or a dict of their contents. With none, a file gets its own noise or words."""
    for name, content in (files if isinstance(files, dict) else dict.fromkeys(files)).items():
        path, seed = Path(root, name), zlib.crc32(name.encode())
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif path.suffix.lower() in PICTURES:
            Image.fromarray(pixels(16, 16, 3, seed=seed) if content is None else content).save(path)
        elif path.suffix == ".wav":
            soundfile.write(path, tone(200 + seed % 3000, 0.05), 8000)
        else:
            lines = [f"some words about {seed}"] if content is None else content
            path.write_text("\n".join(lines) + "\n", "utf-8")
    return Path(root)


def each(pattern, *choices, count=4):
    """Fill a pattern's `{0}`, `{1}` with every choice, and its `{i}` with numbers."""
    rows = [()]
    for own in choices:
        rows = [(*row, word) for row in rows for word in own.split()]
    return [pattern.format(*row, i=i) for row in rows for i in range(count)]


def files(*lists, **contents):
    return dict.fromkeys(name for own in lists for name in own) | contents


def read(source="set", **hints):
    return inventory(source, hints=Hints(**hints))


def in_brief(found):
    """Return such as "train: cat 4, dog 4; test: cat 2"."""
    return "; ".join(
        f"{split}: " + ", ".join(f"{name} {count}" for name, count in counts.items() if count)
        for split, counts in found.counts().items()
    )


def square(value=255, place=0, size=16, dtype="uint8"):
    mask = np.zeros((size, size, *np.shape(value)), dtype)
    mask[size // 4 : -size // 4, 2 + place : size // 2 + 2 + place] = value
    return mask
