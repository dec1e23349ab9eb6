import contextlib
import struct
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from cnnkit import CnnkitError
from cnnkit.data import read_image
from cnnkit.inputs import ImageInput
from cnnkit.inputs.pixels import to_canvas
from cnnkit.inputs.reading import file_reader
from tests.helpers import encode, pixels, png_declaring

PHOTO = Image.fromarray(pixels(4, 6, 3).repeat(8, 0).repeat(8, 1))


def read(data):
    Path("picture.jpg").write_bytes(data)
    return read_image("picture.jpg")


def as_pillow_shows(data):
    Path("reference").write_bytes(data)
    image = ImageOps.exif_transpose(Image.open("reference")).convert("RGBA")
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))[..., :3]


def oriented(orientation, kind, order="<"):
    exif = Image.Exif()
    exif.endian = order
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Orientation] = "camera", orientation
    return encode(PHOTO, kind, exif=exif)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *[("JPEG", mode) for mode in ("RGB", "L", "CMYK")],
        *[("PNG", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
        *[(kind, "RGB") for kind in ("GIF", "BMP", "WEBP", "TIFF", "PPM")],
        *[("BMP", "P"), ("WEBP", "RGBA"), ("TIFF", "CMYK"), ("PPM", "L")],
    ],
)
def test_formats_read_by_content_as_pillow_shows_them(kind, mode):
    image = PHOTO.convert(mode)
    if mode.endswith("A"):
        image.putalpha(Image.fromarray(pixels(32, 48, seed=1)))
    data = encode(image, kind)
    assert np.abs(read(data).astype(int) - as_pillow_shows(data)).max() <= 1


def test_heic_is_read():
    picture = read(Path(__file__).with_name("red_and_blue.heic").read_bytes()).astype(int)
    assert picture.shape == (32, 48, 3)
    assert abs(picture[16, [4, 44]] - [(220, 30, 30), (30, 30, 220)]).max() < 6


@pytest.mark.parametrize("colours", [2, 16, 200])
def test_a_palettes_transparent_colour_is_white(colours):
    data = encode(PHOTO.quantize(colours), "PNG", transparency=0)
    assert (read(data) == as_pillow_shows(data)).all()


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled_and_not_clipped(kind):
    ramp = np.arange(256, dtype="uint16")[None]
    assert (read(encode(Image.fromarray(ramp * 257), kind))[..., 1] == ramp).all()


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(
    ("kind", "order"), [("JPEG", "<"), ("JPEG", ">"), ("PNG", ">"), ("WEBP", "<")]
)
def test_orientation_is_applied(orientation, kind, order):
    data = oriented(orientation, kind, order)
    assert (read(data) == as_pillow_shows(data)).all()


def test_exif_inside_another_segment_is_not_the_pictures():
    plain, inner = encode(PHOTO, "JPEG"), oriented(6, "JPEG")[:200]
    comment = b"\xff\xfe" + struct.pack(">H", len(inner) + 2) + inner
    assert (read(plain[:2] + comment + plain[2:]) == read(plain)).all()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"404 Not Found", "not a JPEG"),
        (encode(PHOTO, "JPEG")[:-100], "damaged"),
        (encode(PHOTO, "PNG")[:-60], "damaged"),
        (encode(PHOTO, "BMP")[:-60], "damaged"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_named(data, message):
    with pytest.raises(CnnkitError, match=f"picture.jpg.*{message}"):
        read(data)


def test_over_200_megapixels_is_refused_from_the_header():
    jpeg = encode(PHOTO, "JPEG").replace(
        struct.pack(">HH", 32, 48), struct.pack(">HH", 20000, 20000)
    )
    for data in (
        png_declaring(20000, 20000),
        png_declaring(2**32 - 1, 2**32 - 1),
        jpeg,
        b"P5 20000 20000 255 ",
    ):
        with pytest.raises(CnnkitError, match="200 megapixels"):
            read(data)


@settings(max_examples=150)
@given(
    st.sampled_from(["JPEG", "PNG"]),
    st.lists(st.tuples(st.integers(2, 110), st.integers(0, 255)), max_size=3),
    st.integers(0, 900),
)
def test_damaged_headers_give_a_picture_or_our_error(kind, changes, cut):
    data = bytearray(oriented(6, kind))
    for place, value in changes:
        data[place] = value
    with contextlib.suppress(CnnkitError):
        assert read(bytes(data[: cut or None])).shape[2] == 3


def canvas(array, shape, resize):
    return to_canvas(tf.constant(array[None]), ImageInput(shape, resize))[0].numpy()


def test_a_photo_is_cropped_and_resized_as_pillow_does():
    photo = pixels(120, 200, 3)
    expected = Image.fromarray(photo[:, 40:160]).resize((32, 32), Image.Resampling.BILINEAR)
    assert np.abs(canvas(photo, (28, 28, 3), (32, 32)).astype(int) - expected).max() <= 1


def test_digits_are_padded_and_not_resized():
    digit, padded = pixels(28, 28, 1), pixels(32, 32, 1)
    assert (canvas(digit, (32, 32, 1), (28, 28))[..., 0] == np.pad(digit[..., 0], 2)).all()
    assert (canvas(padded, (32, 32, 1), (28, 28)) == padded).all()
    tall = canvas(np.full((56, 28, 1), 255, "uint8"), (32, 32, 1), (28, 28))[..., 0]
    assert (tall == np.pad(np.full((28, 14), 255), [(2, 2), (9, 9)])).all()


def test_channels_are_adapted_both_ways():
    photo = pixels(8, 8, 3)
    grey = canvas(photo, (8, 8, 1), (8, 8))
    assert (grey[..., 0] == Image.fromarray(photo).convert("L")).all()
    assert (canvas(grey, (8, 8, 3), (8, 8)) == grey).all()


@pytest.mark.parametrize("size", [(1, 1), (4000, 1), (2600, 1800)])
def test_extreme_sizes_fill_the_canvas(size):
    Image.new("RGB", size, (254, 0, 0)).save("red.jpg")
    assert (file_reader(ImageInput((8, 8, 3), (9, 9)))(Path("red.jpg")) == (254, 0, 0)).all()
