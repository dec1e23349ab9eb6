"""Masks in files: a class number for each pixel of a picture."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cnnkit.augment.base import UNLABELLED
from cnnkit.data.example_files import ExampleFiles
from cnnkit.data.store import Store
from cnnkit.errors import CnnkitError
from cnnkit.inputs import ImageInput, identity
from cnnkit.inputs.decode import DAMAGED


def read_mask(path: Path) -> np.ndarray:
    """Return a mask's places in its palette, or its greys. Errors give the reason alone."""
    try:
        with Image.open(path, formats=("PNG", "BMP", "TIFF", "GIF", "PPM")) as image:
            values = np.asarray(image)
    except Exception as error:  # Pillow's plug-ins raise many kinds for a damaged file.
        raise CnnkitError(f"{DAMAGED}, or is a JPEG, which blurs class numbers") from error
    if values.ndim == 3:
        colours = values[..., : 3 if values.shape[2] >= 3 else 1]
        if (colours != colours[..., :1]).any():
            raise CnnkitError("it has colours; save class numbers as greys, or with a palette")
        values = values[..., 0]
    if values.min() < 0 or values.max() > UNLABELLED:
        raise CnnkitError(f"it has values beyond 0 to {UNLABELLED}")
    return values.astype("uint8")


class MaskFiles(ExampleFiles):
    """Masks by their names relative to `root`.

    Args:
        classes: The class of each of the 256 values.
        shown: For each mask, whether it has each class.
    """

    def __init__(
        self, root: Path, names: Sequence[str], part: str, classes: np.ndarray, shown: np.ndarray
    ) -> None:
        super().__init__(root, names, f"{part}:masks:{classes.tobytes().hex()}")
        self._classes, self._shown = classes, shown

    def __len__(self) -> int:
        return len(self._shown)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._shown[rows]

    def at_size(self, size: tuple[int, int]) -> Store:
        return self.prepared(ImageInput((*size, 1), size))

    def _reader(self, input_spec: Any) -> Callable[[Path], tuple[np.ndarray, int]]:
        def read(path: Path) -> tuple[np.ndarray, int]:
            mask = Image.fromarray(self._classes[read_mask(path)])
            mask = mask.resize(input_spec.resize[::-1], Image.Resampling.NEAREST)
            return np.asarray(mask)[..., None], identity.UNKNOWN

        return read

    def _identify(self, row: int) -> int:
        return identity.UNKNOWN  # A scene is known by its picture.
