"""Masks as people publish them: how they pair with pictures, and what their values mean."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageFilter

from cnnkit import CnnkitError
from tests.data.laying_out import each, files, in_brief, read, square, write
from tests.helpers import encode

BLACK_AND_WHITE = "0 4, 255 4"
ALL, SPLIT = f"all: {BLACK_AND_WHITE}", f"train: {BLACK_AND_WHITE}; test: {BLACK_AND_WHITE}"


def scenes(picture, mask, *choices):
    """The mask of the picture numbered i has its square at the place i."""
    masks = {name: square(place=row % 4) for row, name in enumerate(each(mask, *choices))}
    return files(each(picture, *choices)) | masks


def masks_of(found, split="all", size=(16, 16)):
    own = found.splits[split]
    return own.column.at_size(size).gather(own.rows).numpy()[..., 0]


PAIRS = {
    "any folders": (scenes("A/{i}.jpg", "B/{i}.png"), ALL),
    "a suffix": (scenes("{i}_sat.jpg", "{i}_zz.png"), ALL),
    "a prefix": (scenes("x/img00{i}.png", "y/mask{i}.png"), ALL),
    "only the extension": (scenes("view{i}.jpg", "view{i}.png"), ALL),
    "a folder for each": (scenes("case{i}/scan.png", "case{i}/truth.png"), ALL),
    "numbers in the suffix": (
        scenes("images/2{i}_training.tif", "1st_manual/2{i}_manual1.gif"),
        "all: 0 4, 1 4",
    ),
    "splits below": (
        scenes("images/{0}/{i}.jpg", "annotations/{0}/{i}.png", "training test"),
        SPLIT,
    ),
    "splits in names": (scenes("{0}/{0}{i}.png", "{0}_labels/{0}{i}_L.png", "train test"), SPLIT),
    "tiles": (
        scenes("Tile {0}/images/part_{i}.jpg", "Tile {0}/masks/part_{i}.png", "1 2"),
        "all: 0 8, 255 8",
    ),
    "among classes": (
        scenes("{0}/{0} ({i}).png", "{0}/{0} ({i})_mask.png", "benign malign"),
        "all: 0 8, 255 8",
    ),
    "a test part without masks": (
        scenes("train/{i}.jpg", "train_masks/{i}_mask.gif") | files(each("test/{i}.jpg", count=30)),
        "train: 0 4, 1 4",
    ),
    "lists, and masks of objects too": (
        scenes("JPEGImages/{0}_{i}.jpg", "SegmentationClass/{0}_{i}.png", "2007 2008")
        | {name: square(7) for name in each("SegmentationObject/{0}_{i}.png", "2007 2008")}
        | {"Sets/train.txt": each("2007_{i}"), "Sets/test.txt": each("2008_{i}")},
        SPLIT,
    ),
    "several kinds in one folder": (
        scenes(
            "left8bit/{0}/ulm/ulm_{i}_left8bit.png",
            "gtFine/{0}/ulm/ulm_{i}_gtFine_labelIds.png",
            "train test",
        )
        | {
            n: square((9, 0, 99))
            for n in each("gtFine/{0}/ulm/ulm_{i}_gtFine_color.png", "train test")
        }
        | {
            n: square(26)
            for n in each("gtFine/{0}/ulm/ulm_{i}_gtFine_instanceIds.png", "train test")
        },
        SPLIT,
    ),
}


@pytest.mark.parametrize(("given", "expected"), PAIRS.values(), ids=PAIRS)
def test_masks_pair_with_pictures_by_name(given, expected):
    write(given)
    found = read()
    assert (found.task.kind, in_brief(found)) == ("mask", expected)
    for split in found.splits:
        masks = masks_of(found, split)
        assert (masks == [square(1, row % 4) for row in range(len(masks))]).all()


def test_doubts_about_masks_give_their_options():
    write(
        scenes("images/{i}.png", "vessels/{i}.png") | {n: square(1) for n in each("mask/{i}.png")}
    )
    with pytest.raises(CnnkitError, match="`--label mask` or `--label vessels`"):
        read()
    assert in_brief(read(label="vessels")) == ALL
    write(scenes("images/{i}.png", "masks/{i}.png") | files(each("images/x{i}.png")), "some")
    with pytest.raises(CnnkitError, match=r"x0.png: it has no mask.*`--label masks`"):
        read("some")
    assert in_brief(read("some", label="masks")) == ALL
    table = {"a.csv": ["file,label", *(f"{i}.png,{'ab'[i % 2]}" for i in range(4))]}
    write(scenes("images/{i}.png", "masks/{i}.png") | table, "both")
    with pytest.raises(CnnkitError, match=r"`--task mask`.*`--label label`"):
        read("both")
    assert in_brief(read("both", task="mask")) == ALL
    assert in_brief(read("both", label="label")) == "all: a 2, b 2"


def test_drawings_in_class_folders_are_no_masks():
    write({name: square(place=i % 4) for i, name in enumerate(each("{0}/{i}.png", "left right"))})
    assert read().task.kind == "classes"


def with_masks(masks, suffix="png", **others):
    named = {f"masks/{i}.{suffix}": mask for i, mask in enumerate(masks)}
    write(files(each("images/{i}.png", count=len(masks))) | named | others)
    return read()


def blurred(mask):
    return np.asarray(Image.fromarray(mask).filter(ImageFilter.GaussianBlur(1)))


def as_jpeg(mask):
    return encode(Image.fromarray(mask), "JPEG", quality=60)


def with_pixel(value):
    def change(mask):
        mask = mask.copy()
        mask[0, 0] = value
        return mask

    return change


SOFTENED = {
    "blurred": blurred,
    "resized": lambda mask: np.asarray(Image.fromarray(mask[::2, ::2]).resize((64, 64), 2)),
    "JPEG": as_jpeg,
    "a PNG that was a JPEG": lambda mask: np.asarray(Image.open(io.BytesIO(as_jpeg(mask)))),
    "RGB": lambda mask: np.stack([blurred(mask)] * 3, -1),
    "a grey pixel": with_pixel(100),
    "a dark pixel": with_pixel(1),
    "16 bits": lambda mask: mask.astype("uint16") * 257,
    "transparency": lambda mask: np.stack([0 * mask] * 3 + [mask], -1),
}


@pytest.mark.parametrize("soften", SOFTENED.values(), ids=SOFTENED)
@pytest.mark.parametrize("thin", [False, True])
def test_two_classes_survive(soften, thin):
    rows, columns = np.indices((64, 64)) // 2
    shapes = [
        abs(rows - columns + i) < 2 if thin else np.hypot(rows - 15, columns - 12 - i) < 9
        for i in range(4)
    ]
    found = with_masks([soften(np.uint8(255) * shape) for shape in shapes])
    assert len(found.class_names) == 2
    assert (masks_of(found, size=(64, 64)) == shapes).mean() > 0.98


def banded(*values):
    """Return a mask with a band of each value."""
    return np.repeat(np.array(values, "uint8"), 8, 0)[:, None].repeat(8 * len(values), 1)


RED, GREEN, BLACK = (200, 0, 0), (0, 128, 0), (0, 0, 0)
COLOURS = ["name,r,g,b", "void,0,0,0", "roof,200,0,0", "tree,0,128,0"]
TITLES = [{"title": "a", "color": "#C80000"}, {"title": "b", "color": "#008000"}]


@pytest.mark.parametrize(
    ("values", "others", "names", "classes"),
    [
        ((0, 128, 255), {}, "0 128 255", (0, 1, 2)),
        ((0, 1, 255), {}, "0 1", (0, 1, 255)),
        ((0, 127, 255), {"classes.txt": ["a", "b", "c"]}, "a b c", (0, 1, 2)),
        ((1, 2, 3), {"classes.txt": ["a", "b", "c"]}, "a b c", (0, 1, 2)),
        ((0, 7, 9), {"labels.txt": ["9 c", "0 a", "7 b"]}, "c a b", (1, 2, 0)),
        ((BLACK, RED, GREEN), {}, "0 #008000 #c80000", (0, 2, 1)),
        ((BLACK, RED, GREEN), {"class_dict.csv": COLOURS}, "void roof tree", (0, 1, 2)),
        ((BLACK, RED, (0, 0, 250)), {"class_dict.csv": COLOURS}, "void roof tree", (0, 1, 255)),
        ((BLACK, RED), {"key.txt": ["200 0 0\troof", "0 0 0\tvoid"]}, "roof void", (1, 0)),
        (
            (BLACK, RED),
            {"labelmap.txt": ["# label:rgb", "void:0,0,0::", "roof:200,0,0::"]},
            "void roof",
            (0, 1),
        ),
        (
            (GREEN, RED),
            {"c.json": [json.dumps({"classes": TITLES})]},
            "a b",
            (1, 0),
        ),
    ],
)
def test_the_values_of_masks(values, others, names, classes):
    found = with_masks([banded(*values)] * 4, **others)
    assert found.class_names == names.split()
    assert (masks_of(found, size=banded(*values).shape[:2]) == banded(*classes)).all()


@pytest.mark.parametrize("soften", [blurred, as_jpeg])
def test_colours_survive_soft_edges(soften):
    mask = banded(BLACK, RED, GREEN).repeat(3, 0).repeat(3, 1)
    found = with_masks([soften(np.roll(mask, i, 0)) for i in range(4)])
    assert len(found.class_names) == 3
    assert masks_of(found, size=(3, 3))[0].tolist() == [[0] * 3, [2] * 3, [1] * 3]


def test_palettes_in_different_orders_give_the_same_classes():
    def stored(colours):
        image = Image.fromarray(banded(*map(colours.index, (BLACK, RED))))
        image.putpalette(np.ravel(colours).tolist())
        return encode(image, "PNG")

    found = with_masks([stored([BLACK, RED]), stored([RED, BLACK])])
    assert (masks_of(found) == banded(0, 1)).all()


def test_masks_that_contradict_their_names_are_refused():
    with pytest.raises(CnnkitError, match=r"do not have the values that classes.txt names"):
        with_masks([banded(0, 20, 21)] * 2, **{"classes.txt": ["a", "b", "c", "d"]})
    with pytest.raises(CnnkitError, match="dark JPEGs"):
        with_masks([as_jpeg(banded(0, 1, 2))] * 2)
