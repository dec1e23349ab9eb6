"""Other picture formats to PNG, so that one decoder serves them all."""

import io
import math
import warnings
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from cnnkit.errors import CnnkitError
from cnnkit.inputs import decode, headers

# Naming the formats keeps Pillow from handing a file to Ghostscript or to a rarely used parser.
_CONVERTED = ("GIF", "BMP", "WEBP", "TIFF", "PPM", "AVIF", "HEIF")
FORMATS = ("JPEG", "PNG", *_CONVERTED)
NOT_A_PICTURE = "not a JPEG, PNG, GIF, BMP, WebP, TIFF, PGM, PPM, AVIF or HEIC picture"

pillow_heif.register_heif_opener()
# Pillow refuses twice this number. Its default would turn away 200-megapixel phone photos.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, decode.MOST_PIXELS // 2)
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin", message="(?i).*corrupt EXIF")


def _eight_bit(image: Image.Image) -> Image.Image:
    # Pillow's own conversion would clip deep grey pictures to white.
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype("uint8"))
    if image.mode == "F":
        values = np.nan_to_num(np.asarray(image))
        values = values * 255 if values.max() <= 1 else values
        return Image.fromarray(values.round().clip(0, 255).astype("uint8"))
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _within(image: Image.Image, most_bytes: float) -> Image.Image:
    """Shrink a picture by a whole factor, until even a PNG that cannot be compressed fits."""
    size = 1.01 * image.width * image.height * len(image.getbands())
    return image.reduce(math.ceil(math.sqrt(size / most_bytes))) if size > most_bytes else image


def portable_bytes(path: Path, most_bytes: float = math.inf) -> bytes:
    """Return a picture as JPEG or PNG: the file itself if it is one, else its first frame.

    Args:
        most_bytes: A picture that would take more is made smaller.

    Raises:
        CnnkitError: With the reason alone. The caller adds the file's name.
    """
    try:
        with path.open("rb") as file:
            start = file.read(len(headers.PNG_SIGNATURE))
            if not start:
                raise CnnkitError("the file is empty")
            is_portable = start.startswith((headers.JPEG_SIGNATURE, headers.PNG_SIGNATURE))
            if is_portable and path.stat().st_size <= most_bytes:
                return start + file.read()
            with Image.open(file, formats=FORMATS) as image:
                if image.width * image.height > decode.MOST_PIXELS:
                    raise CnnkitError(decode.TOO_LARGE)
                converted = _within(_eight_bit(ImageOps.exif_transpose(image)), most_bytes)
    except CnnkitError:
        raise
    except UnidentifiedImageError:
        raise CnnkitError(NOT_A_PICTURE) from None
    except Image.DecompressionBombError:
        raise CnnkitError(decode.TOO_LARGE) from None
    except Exception as error:  # Pillow's plug-ins raise many kinds for a damaged file.
        raise CnnkitError(getattr(error, "strerror", None) or decode.DAMAGED) from error
    converted.info.clear()
    buffer = io.BytesIO()
    converted.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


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
