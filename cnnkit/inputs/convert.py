"""Other picture formats to PNG, so that one decoder serves them all."""

import io
import logging
import math
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pi_heif
import tifffile
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from cnnkit.errors import CnnkitError
from cnnkit.inputs import decode, depth, headers

# Naming the formats keeps Pillow from handing a file to Ghostscript or to a rarely used parser.
_CONVERTED = ("GIF", "BMP", "WEBP", "TIFF", "PPM", "AVIF", "HEIF")
FORMATS = ("JPEG", "PNG", *_CONVERTED)
SUFFIXES = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".pgm",
    ".ppm", ".pbm", ".pnm", ".avif", ".heic", ".heif",
}  # fmt: skip
NOT_A_PICTURE = "not a JPEG, PNG, GIF, BMP, WebP, TIFF, PGM, PPM, AVIF or HEIC picture"
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

pi_heif.register_heif_opener()
# Pillow refuses twice this number. Its default would turn away 200-megapixel phone photos.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, decode.MOST_PIXELS // 2)
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin", message="(?i).*corrupt EXIF")
# With no handler, Python would print each of its remarks on a damaged file.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@dataclass(frozen=True, eq=False)
class InMemory:
    """An array or a Pillow image, with its name in answers and messages."""

    name: str
    picture: np.ndarray | Image.Image

    def __str__(self) -> str:
        return self.name

    @property
    def size(self) -> int:
        own = self.picture
        return own.nbytes if isinstance(own, np.ndarray) else 3 * own.width * own.height


def _within(image: Image.Image, most_bytes: float, sample_bytes: int = 1) -> Image.Image:
    """Shrink a picture by a whole factor, until even a PNG that cannot be compressed fits."""
    size = 1.01 * image.width * image.height * len(image.getbands()) * sample_bytes
    return image.reduce(math.ceil(math.sqrt(size / most_bytes))) if size > most_bytes else image


def _png(image: Image.Image) -> bytes:
    image.info.clear()
    image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return buffer.getvalue()


def _deep_png(values: np.ndarray, most_bytes: float) -> bytes:
    """Return 8 bits for any model, and then the values themselves for one that has a range."""
    # A model with no range takes the top byte of 16 bits, as it does from a PNG.
    is_16_bit = values.dtype.kind == "u" and values.dtype.itemsize == 2
    own_range = None if is_16_bit else depth.range_of([values], is_alone=True)
    planes = np.moveaxis(np.atleast_3d(values)[..., :3].astype("float32"), -1, 0)
    planes = planes[:1] if len(planes) == 2 else planes
    shrunk = [_within(Image.fromarray(own), most_bytes, 5 * len(planes)) for own in planes]
    values = np.stack([*map(np.asarray, shrunk)], -1)
    shown = values // 256 if own_range is None else depth.to_eight_bits(values, own_range)
    pixels = np.asarray(shown, "uint8")
    image = Image.fromarray(pixels if len(planes) > 1 else pixels[..., 0])
    return _png(image) + depth.appendix(values)


def _from_image(image: Image.Image, most_bytes: float) -> bytes:
    if image.width * image.height > decode.MOST_PIXELS:
        raise CnnkitError(decode.TOO_LARGE)
    upright = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        # Pillow holds the 16 bits of a PGM in 32.
        values = np.asarray(
            upright, "uint16" if image.format == "PPM" and image.mode == "I" else None
        )
        return _deep_png(values, most_bytes)
    return _png(
        _within(upright.convert("RGBA" if image.has_transparency_data else "RGB"), most_bytes)
    )


def _from_array(array: np.ndarray, most_bytes: float) -> bytes:
    array = array[..., 0] if array.shape[2:] == (1,) else array
    if array.dtype.kind not in "iufb" or array.shape[2:] not in ((), (3,), (4,)) or array.ndim < 2:
        raise CnnkitError(
            "a picture must be numbers of shape (height, width), with or without a last axis of "
            f"1, 3 or 4 channels; got {array.dtype} of shape {array.shape}"
        )
    if not 0 < array.shape[0] * array.shape[1] <= decode.MOST_PIXELS:
        raise CnnkitError(decode.TOO_LARGE if array.size else "the picture is empty")
    if array.dtype in (np.uint8, bool):
        return _from_image(Image.fromarray(array), most_bytes)
    return _deep_png(array, most_bytes)


def _beyond_pillow(file: BinaryIO) -> np.ndarray | None:
    """Read a TIFF that Pillow would cut to 8 bits or refuse: deep colour, or 64-bit floats."""
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page: Any = tiff.pages[0]
        is_deep = page.bitspersample > (32 if page.samplesperpixel == 1 else 8)
        if not is_deep or page.compression not in tifffile.TIFF.DECOMPRESSORS:
            return None
        if page.imagewidth * page.imagelength > decode.MOST_PIXELS:
            raise CnnkitError(decode.TOO_LARGE)
        return np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()


def _from_file(path: Path, most_bytes: float) -> bytes:
    with path.open("rb") as file:
        start = file.read(32)
        if not start:
            raise CnnkitError("the file is empty")
        is_portable = start.startswith((headers.JPEG_SIGNATURE, headers.PNG_SIGNATURE))
        if is_portable and os.fstat(file.fileno()).st_size <= most_bytes:
            return start + file.read()
        if depth.is_deep(start):
            values = decode.deep_pixels(start + file.read())[..., :3]
            return _deep_png(np.asarray(values, "uint16"), most_bytes)
        if start.startswith(_TIFF_SIGNATURES) and (values := _beyond_pillow(file)) is not None:
            return _deep_png(values, most_bytes)
        with Image.open(file, formats=FORMATS) as image:
            return _from_image(image, most_bytes)


def portable_bytes(given: Path | InMemory, most_bytes: float = math.inf) -> bytes:
    """Return a picture as JPEG or PNG: the file itself if it is one, else its first frame.

    Args:
        most_bytes: A picture that would take more is made smaller.

    Raises:
        CnnkitError: With the reason alone. The caller adds the file's name.
    """
    try:
        if isinstance(given, Path):
            return _from_file(given, most_bytes)
        if isinstance(given.picture, np.ndarray):
            return _from_array(given.picture, most_bytes)
        return _from_image(given.picture, most_bytes)
    except CnnkitError:
        raise
    except UnidentifiedImageError:
        raise CnnkitError(NOT_A_PICTURE) from None
    except Image.DecompressionBombError:
        raise CnnkitError(decode.TOO_LARGE) from None
    except Exception as error:  # The libraries raise many kinds for a damaged file.
        raise CnnkitError(getattr(error, "strerror", None) or decode.DAMAGED) from error


def is_deep(path: Path) -> bool:
    """Say from its header whether a picture has more than 8 bits."""
    try:
        if not path.is_file():  # Opening a pipe would wait for ever.
            return False
        with path.open("rb") as file:
            if (start := file.read(32)).startswith(_TIFF_SIGNATURES):
                file.seek(0)
                with tifffile.TiffFile(file) as tiff:
                    return tiff.pages.first.bitspersample > 8
            if start.startswith((b"P2", b"P5", b"Pf")):
                return Image.open(file, formats=FORMATS).mode in ("I", "F")
            return depth.is_deep(start)
    except Exception:  # It is reported when it is decoded.
        return False


def is_picture(path: Path) -> bool:
    """Say whether a file starts as a picture does."""
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except Exception:
        return False


def upright_size(path: Path) -> tuple[int, int] | None:
    """Return a picture's height and width from its header, or None if that cannot be read."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            return (image.width, image.height) if turned else (image.height, image.width)
    except Exception:  # It is reported when it is decoded.
        return None
