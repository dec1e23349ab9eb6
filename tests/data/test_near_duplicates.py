"""Copies of a picture are found through their changes, and stay on one side of the cut."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from cnnkit.data import load, near_duplicates
from tests.helpers import encode, scene

CHANGES = {
    "smaller": lambda image: image.resize((60, 45)),
    "compressed": lambda image: Image.open(io.BytesIO(encode(image, "JPEG", quality=30))),
    "darker": lambda image: ImageEnhance.Brightness(image).enhance(0.7),
    "grey": lambda image: image.convert("L"),
    "mirrored": ImageOps.mirror,
    "cropped": lambda image: image.crop((6, 5, 122, 91)),
    "cropped on one side": lambda image: image.crop((6, 3, 128, 96)),
    "turned": lambda image: image.rotate(2, Image.Resampling.BILINEAR),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_changed_copy_shares_its_key_and_no_other_picture_does(change):
    pictures = [scene(i) for i in range(12)]
    pictures += [change(picture) for picture in pictures[:6]]
    keys = near_duplicates.keys_of(load((pictures, [0, 1] * 9), 0).train)
    assert (keys[12:] == keys[:6]).all()
    assert len(set(keys)) == 12


def test_no_group_straddles_the_cut():
    for i in range(30):
        Path("set", "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        for name, change in {"plain": lambda x: x, **dict(list(CHANGES.items())[:3])}.items():
            change(scene(i)).save(f"set/{'ab'[i % 2]}/{i}-{name}.jpg")
    data = load("set", 0.3)
    train, held = ({name.split("-")[0] for name in own.names()} for own in data.splits.values())
    assert (len(held), len(data.validation), train & held) == (8, 32, set())


def test_pictures_from_a_fixed_camera_still_give_a_validation_split():
    pictures = np.stack([np.asarray(scene(0))] * 60)
    pictures[np.arange(60), np.arange(60), 5] = 0
    assert len(load((pictures, [0, 1] * 30)).validation) == 6
