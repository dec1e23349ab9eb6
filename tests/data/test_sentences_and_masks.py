import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cnnkit
from cnnkit import CnnkitError
from cnnkit.augment import RandomCrop, RandomFlip
from cnnkit.data import fetching
from tests.helpers import write_photos, write_scenes, write_sounds

ROWS = [
    ('"Fine", she said', "good"),
    ("café… très bon", "good"),
    ("dull; very", "bad"),
    ("no", "bad"),
]
QUOTED = (
    '"""Fine"", she said"{0}good\r\ncafé… très bon{0}good\r\n"dull; very"{0}bad\r\nno{0}bad\r\n'
)
FILES = {
    "a.csv": "text,label\n" + QUOTED.format(","),
    "excel.csv": "\ufeffMy reviews;\r\n;\r\nReview;Sentiment\r\n" + QUOTED.format(";") + ";\r\n",
    "bare.csv": QUOTED.format(","),
    "raw.tsv": "label\tsentence\n" + "".join(f"{label}\t{text}\n" for text, label in ROWS),
    "excel.tsv": "text\tlabel\n" + QUOTED.format("\t"),
    "a.jsonl": "".join(
        json.dumps({"id": 1, "Text": t, "label": label}) + "\n\n" for t, label in ROWS
    ),
    "a.json": json.dumps([{"text": t, "label": label} for t, label in ROWS], indent=1),
}


def rows(source, **settings):
    split = cnnkit.data.load(source, 0, **settings).train
    return sorted(zip(split.texts(), (split.class_names[i] for i in split.labels), strict=True))


@pytest.mark.parametrize("name", FILES)
def test_each_form_gives_the_same_sentences(name):
    Path(name).write_bytes(FILES[name].encode())
    assert rows(name, kind="text" if name == "bare.csv" else None) == sorted(ROWS)


@pytest.mark.parametrize("names", [("good.txt", "bad.txt"), ("reviews.good", "reviews.bad")])
def test_a_file_for_each_class(names):
    Path("data").mkdir()
    Path("data/README.txt").write_text("About these files")
    for name, part in zip(names, (ROWS[:2], ROWS[2:]), strict=True):
        Path("data", name).write_text(
            "\r\n\r\n".join(text for text, _ in part), "cp1252", newline=""
        )
    assert rows("data", encoding="cp1252") == sorted(ROWS)
    with pytest.raises(CnnkitError, match=r"good.*line 3.*--encoding"):
        rows("data")


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("a.csv", FILES["a.csv"].encode("utf-16"), "--encoding"),
        ("a.csv", FILES["a.csv"].encode("utf-16-le"), "--encoding"),
        ("a.csv", b'text,label\n"open,good\nnext,bad\nlast,good\n', "line 2.*quote"),
        ("a.csv", b"text,label\nyes, very,good\nno,bad\n", "line 2.*2 cells"),
        ("a.jsonl", b'{"text": "a", "label": 1}\n{text}\n', "line 2 is not JSON"),
    ],
)
def test_an_ambiguous_file_names_its_cause(name, content, named):
    Path(name).write_bytes(content)
    with pytest.raises(CnnkitError, match=named):
        cnnkit.data.load(name)


def test_the_wrong_kind_of_data_is_named():
    write_photos("photos", {"red": 2, "blue": 2})
    write_sounds("sounds", {"low": 300, "high": 900}, 2)
    write_scenes("scenes", 2)
    for model, data, named in (
        ("textcnn", "photos", "takes sentences"),
        ("musicnet", "photos", "takes sounds"),
        ("lenet5", "sounds", "takes pictures"),
        (cnnkit.models.scenenet(2, (16, 16, 3)), "photos", "needs a class for each pixel"),
        (cnnkit.models.lenet1(), "scenes", "has a class for each pixel"),
    ):
        with pytest.raises(CnnkitError, match=named):
            cnnkit.train(model, data, verbose=False)


def test_masks_follow_crops_and_flips():
    write_scenes("data", 6, values=(0, 255))
    for path in Path("data").glob("*/*.png"):
        Image.open(path).transpose(Image.Transpose.TRANSPOSE).save(path)
    data, model = (
        cnnkit.data.load("data", 0),
        cnnkit.models.scenenet(2, (32, 24, 3), hidden_units=2),
    )
    assert data.class_names == ["0", "255"]
    augment = [RandomCrop((32, 24), padding=3), RandomFlip()]
    pictures, masks = next(cnnkit.data.pipeline(data.train, model, 6, augment).as_numpy_iterator())
    expected = np.where(pictures.max(-1) == 0, 255, pictures[..., 1] > 128)
    assert (masks == expected).all()
    assert (masks == 255).any()


def test_unlabelled_pixels_count_in_no_loss_or_measure():
    write_scenes("data", 2, values=(7, 1))
    Path("data/classes.txt").write_text("sky\r\nfield\r\n\r\n")
    Image.new("RGB", (32, 24), "red").save("data/masks/2.png")
    Image.new("RGB", (32, 24)).save("data/images/2.png")
    data = cnnkit.data.load("data", 0)
    assert data.counts == {"all": {"sky": 0, "field": 2}}
    assert [(item.path, item.reason[:14]) for item in data.skipped] == [
        ("masks/2.png", "it has colours")
    ]
    model = cnnkit.models.scenenet(["field", "sky"], (24, 32, 3), hidden_units=2)
    model.get_layer("classifier").set_weights([np.zeros((1, 1, 2, 2)), np.log([3.0, 1.0])])
    model.compile("sgd")
    loss = model.evaluate(cnnkit.data.pipeline(data.train, model), verbose=0)
    assert loss == pytest.approx(np.log(4 / 3), 1e-4)
    assert cnnkit.evaluate(model, data).confusion().tolist() == [[(18 + 17) * 32, 0], [0, 0]]


def test_partners_are_of_the_same_class_half_of_the_time():
    labels = np.arange(600, dtype="int32") % 200
    feed = fetching.in_pairs(
        fetching.Feed(lambda places, _: places, fetching.gathering(labels), 600), labels
    )
    places, targets = next(cnnkit.data.batches.epochs_of(feed, 600, True).as_numpy_iterator())
    assert (targets == labels[places]).all()
    assert (places[:600] != places[600:]).all()
    assert 0.44 < (targets[:600] == targets[600:]).mean() < 0.56


def test_one_split_given_alone_keeps_its_sets_class_names():
    write_scenes("data/val", 2)
    Path("data/classes.txt").write_text("sky\nfield")
    assert cnnkit.data.load("data/val").class_names == ["sky", "field"]


def test_a_mask_that_was_not_turned_with_its_photo_is_named():
    write_scenes("data", 2)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open("data/images/1.png").save("data/images/1.png", exif=exif)
    (skipped,) = cnnkit.data.load("data").skipped
    assert (skipped.path, skipped.reason[:15]) == ("masks/1.png", "its proportions")
