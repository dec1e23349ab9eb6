"""Masks in files: their values, and the class that each value stands for."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from cnnkit.augment.base import UNLABELLED
from cnnkit.data.example_files import ExampleFiles
from cnnkit.data.store import Store
from cnnkit.errors import CnnkitError
from cnnkit.inputs import ImageInput, convert, identity
from cnnkit.inputs.decode import DAMAGED

# A colour is one number, 0xRRGGBB. So is a grey: 0x010101 times its level.
GREY = 0x010101
_MOST_COLOURS = 512


def channels(colours: Any) -> np.ndarray:
    return np.asarray(colours, "int32")[..., None] >> np.array([16, 8, 0], "int32") & 255


def packed(rgb: Any) -> np.ndarray:
    red, green, blue = np.moveaxis(np.asarray(rgb), -1, 0).astype("int32")
    return red << 16 | green << 8 | blue


@dataclass(frozen=True)
class Pixels:
    """A mask's values. With a `palette`, they are places in it, and otherwise colours."""

    values: np.ndarray
    palette: np.ndarray | None
    is_lossy: bool


def _pixels_of(image: Image.Image) -> tuple[np.ndarray, np.ndarray | None]:
    values = np.asarray(image)
    if image.mode == "P":
        return values, packed(np.resize(image.getpalette("RGB") or [0], (256, 3)))
    if _is_drawn_in_transparency(image.mode, values):
        values = values[..., -1]
    elif values.ndim == 3:
        rgb = np.asarray(image.convert("RGB"))
        if (rgb != rgb[..., :1]).any():
            return packed(rgb), None
        values = rgb[..., 0]
    if values.dtype != np.uint8:
        values = np.where(values.astype("float32") == 65535, UNLABELLED, values)
        if not (values.min() >= 0 and values.max() <= UNLABELLED):
            raise CnnkitError(f"it has values beyond 0 to {UNLABELLED}")
        values = np.rint(values).astype("uint8")
    return values, np.arange(256, dtype="int32") * GREY


def _is_drawn_in_transparency(mode: str, values: np.ndarray) -> bool:
    if mode not in ("RGBA", "LA"):
        return False
    colours, alpha = values[..., :-1], values[..., -1]
    return bool((colours == colours[0, 0]).all() and np.ptp(alpha) > 0)


def read_mask(path: Path) -> Pixels:
    """Errors give the reason alone."""
    try:
        with Image.open(path, formats=convert.FORMATS) as image:
            is_lossy = image.format in ("JPEG", "MPO", "AVIF", "HEIF")
            return Pixels(*_pixels_of(ImageOps.exif_transpose(image)), is_lossy)
    except CnnkitError:
        raise
    except Exception as error:  # Pillow's plug-ins raise many kinds for a damaged file.
        raise CnnkitError(DAMAGED) from error


@dataclass(frozen=True)
class Survey:
    """A mask's commonest values.

    Attributes:
        numbers: Each one's grey level or place in the palette. None if the mask has neither.
        counts: The pixels that have it.
        inner: Those among them whose four neighbours have it too.
    """

    shape: tuple[int, int]
    colours: np.ndarray
    numbers: np.ndarray | None
    counts: np.ndarray
    inner: np.ndarray
    is_lossy: bool

    @property
    def is_grey(self) -> bool:
        return not (self.colours % GREY).any()


def survey(path: Path) -> Survey:
    pixels = read_mask(path)
    values, is_inner = pixels.values, np.ones(pixels.values.shape, bool)
    for same, before, after in (
        (values[1:] == values[:-1], is_inner[1:], is_inner[:-1]),
        (values[:, 1:] == values[:, :-1], is_inner[:, 1:], is_inner[:, :-1]),
    ):
        before &= same
        after &= same
    # Few pixels are at an edge, so those are the ones to count.
    at_edges = values[~is_inner]
    if pixels.palette is None:
        found, counts = np.unique(values, return_counts=True)
        edges = np.bincount(np.searchsorted(found, at_edges), minlength=len(found))
    else:
        found, counts = np.arange(256), np.array(Image.fromarray(values).histogram())
        edges = np.bincount(at_edges, minlength=256)
    top = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_COLOURS)]
    colours, numbers = (found[top], None) if pixels.palette is None else (pixels.palette[top], top)
    return Survey(
        values.shape, colours, numbers, counts[top], (counts - edges)[top], pixels.is_lossy
    )


def flatness(path: Path) -> float | None:
    """Return the share of a picture that is in a few colours, or None if it cannot say."""
    try:
        with Image.open(path, formats=convert.FORMATS) as image:
            image.draft(None, (256, 256))
            is_lossy = image.format == "JPEG"
            width, height = min(image.width, 128), min(image.height, 128)
            small = image.resize((width, height), Image.Resampling.NEAREST)
            distinct = np.unique(np.asarray(small).reshape(width * height, -1), axis=0)
            if not is_lossy and len(distinct) <= min(32, width * height / 8):
                return 1.0
            if small.mode.startswith(("I", "F")):
                return 0.0
            rgb = np.asarray(small.convert("RGB"), "int32").reshape(-1, 3)
    except Exception:  # It is reported when it is decoded.
        return None
    # The few must be far apart, since a dim photo has all of its colours close together.
    colours, counts = np.unique(packed(rgb), return_counts=True)
    is_near = np.zeros(len(rgb), bool)
    chosen: list[np.ndarray] = []
    for colour in channels(colours[np.argsort(-counts)[:200]]):
        if len(chosen) < 8 and all(abs(colour - other).max() > 60 for other in chosen):
            chosen.append(colour)
            is_near |= abs(rgb - colour).max(1) <= 12
    if len(colours) == 1:  # An empty mask, or a blank photo.
        return None
    # JPEG blurs a mask's edges. One colour alone is likelier a plain background.
    return float(is_near.mean()) * (1.08 if len(chosen) > 1 else 0.5)


@dataclass(frozen=True)
class Coding:
    """How a mask's values become classes: by their numbers, or by the nearest colour.

    Attributes:
        values: The number or the colour of each class, and then any that mean no label.
        count: How many of them are classes.
    """

    values: tuple[int, ...]
    count: int
    by_colour: bool

    def classes_of(self, values: np.ndarray) -> np.ndarray:
        if not self.by_colour:
            table = np.full(256, UNLABELLED, "uint8")
            table[list(self.values)] = range(self.count)
            return table[values]
        gaps = ((channels(values)[:, None] - channels(self.values)) ** 2).sum(-1)
        nearest = gaps.argmin(1)
        return np.where(nearest < self.count, nearest, UNLABELLED).astype("uint8")

    def applied(self, pixels: Pixels, size: tuple[int, int]) -> np.ndarray:
        resized = Image.fromarray(pixels.values).resize(size[::-1], Image.Resampling.NEAREST)
        values = np.asarray(resized)
        if pixels.palette is not None:
            return self.classes_of(pixels.palette if self.by_colour else np.arange(256))[values]
        colours, places = np.unique(values, return_inverse=True)
        return self.classes_of(colours)[places].reshape(size)


class MaskFiles(ExampleFiles):
    """Masks by their names relative to `root`. `shown` says for each whether it has each class."""

    def __init__(
        self, root: Path, names: Sequence[str], part: str, coding: Coding, shown: np.ndarray
    ) -> None:
        summary = hashlib.sha256(repr(coding).encode()).hexdigest()
        super().__init__(root, names, f"{part}:masks:{summary}")
        self._coding, self._shown = coding, shown

    def __len__(self) -> int:
        return len(self._shown)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._shown[rows]

    def at_size(self, size: tuple[int, int]) -> Store:
        return self.prepared(ImageInput((*size, 1), size))

    def _reader(self, input_spec: Any) -> Callable[[Any], tuple[np.ndarray, int]]:
        def read(path: Path) -> tuple[np.ndarray, int]:
            mask = self._coding.applied(read_mask(path), input_spec.resize)
            return mask[..., None], identity.UNKNOWN

        return read

    def _identify(self, row: int) -> int:
        return identity.UNKNOWN  # A scene is known by its picture.
