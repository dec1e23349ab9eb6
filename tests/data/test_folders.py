import shutil
from pathlib import Path

import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError
from cnnkit.data import load
from cnnkit.data.loading import inventory
from tests.helpers import write_photos


def test_classes_sort_naturally_and_keep_their_names():
    names = ["2", "10", "apple [old]", "Banana", "crème", "猫"]
    write_photos("data", {name.replace("è", "e\u0300"): 1 for name in names})
    assert load("data").class_names == names


def test_clutter_is_ignored_and_bad_files_are_listed():
    root = write_photos(
        "data", {"cat": 2, "cat/2023": 1, "dog": 2, "__MACOSX/cat": 1, ".git": 1, "fox": 0}
    )
    for name in (
        "cat/._0.jpg",
        "cat/Thumbs.db",
        "dog/README.txt",
        "README",
        "dog/empty.jpg",
        "dog/clip.mov",
    ):
        (root / name).write_bytes(b"" if "empty" in name else b"no picture")
    (root / "cat/cut.jpg").write_bytes((root / "cat/0.jpg").read_bytes()[:-50])
    shutil.move(root / "dog/1.jpg", root / "dog/no_extension")
    shutil.copy(root / "dog/0.jpg", root / "loose.jpg")
    (root / "dog/up").symlink_to("..")
    (root / "dog/gone.jpg").symlink_to("nowhere")
    data = load(root)
    assert data.counts == {"all": {"cat": 3, "dog": 2}}
    skipped = {"fox", "loose.jpg", "cat/cut.jpg", "dog/empty.jpg", "dog/clip.mov", "dog/gone.jpg"}
    assert {item.path for item in data.skipped} == skipped
    assert data.test is None


def test_a_tree_that_lacks_a_class_does_not_shift_labels():
    write_photos(
        "data",
        {"Train/a": 2, "Train/bb": 2, "Train/cc": 2, "valid/CC": 1, "test/bb": 1, "test/new": 1},
    )
    data = load("data")
    assert (data.validation.labels.tolist(), data.test.labels.tolist()) == ([2], [1])
    assert [(item.path, item.reason) for item in data.skipped] == [
        ("test/new/0.jpg", "class 'new' has no training examples")
    ]


def test_a_class_may_be_called_train():
    write_photos("data", {"car": 1, "train": 1, "train/steam": 1})
    assert load("data").counts == {"all": {"car": 1, "train": 2}}


def test_the_cut_is_stratified_seeded_and_keeps_copies_together():
    root = write_photos("data", {"a": 30, "b": 10})
    for file in list(root.glob("a/*")):
        shutil.copy(file, file.with_stem(f"{file.stem} copy"))
    data = load(root)
    assert np.bincount(data.validation.labels).tolist() == [6, 1]
    held, kept = (
        {(root / name).read_bytes() for name in s.names()} for s in (data.validation, data.train)
    )
    assert not held & kept
    assert len(data.train) + len(data.validation) == 70
    assert len(data.duplicates) == 30
    assert (
        load(root).validation.names()
        == data.validation.names()
        != load(root, seed=1).validation.names()
    )


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({}, "does not exist"),
        ({"": 2}, "no labelled examples"),
        ({"cat": 2}, "one class 'cat'"),
        ({"test/a": 1}, "no training"),
    ],
)
def test_an_unusable_folder_says_why(counts, message):
    with pytest.raises(CnnkitError, match=f"data.*{message}"):
        load(write_photos("data", counts))


CLEAN = "path,label\nimg/0.jpg,dog\nimg/1.jpg,chèvre\nimg/2.jpg,dog\n"
FORMS = {
    "clean": CLEAN,
    "excel": "\ufeff" + CLEAN.replace(",", ";").replace("/", "\\").replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no headings": CLEAN.partition("\n")[2],
    "own headings": CLEAN.replace("path,label", "Bild,Tier"),
    "title and gaps": "My pets\n\n" + CLEAN.replace("\n", ",\n,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "mixed case": CLEAN.replace("2.jpg,dog", "2.jpg,Dog."),
    "more columns": 'id,Class,note,File Name\n1,dog,"a, b",img/0.jpg\n'
    "2,chèvre,,./img/1.jpg\n3,dog,,img/2.jpg",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("given", ["data", "data/labels.csv"])
def test_lists_as_people_save_them(text, given):
    (write_photos("data", {"img": 3}) / "labels.csv").write_bytes(text.encode())
    found = inventory(given)
    assert found.class_names == ["chèvre", "dog"]
    assert found.splits["all"].names() == ["img/0.jpg", "img/1.jpg", "img/2.jpg"]
    assert found.splits["all"].labels.tolist() == [1, 0, 1]
    assert not found.skipped


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.encode("cp1252"), "line 3.*UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (b"path,label\nimg/0.jpg,", "no column that looks like labels"),
        (b"path,label\nimg/0.jpg,dog\1", "line 2.*control"),
        (b"a,b,c\n1,2,3", "columns are: a, b, c"),
        (CLEAN.replace("chèvre", "goat, small").encode(), "line 3"),
        (CLEAN.replace("chèvre", '"goat').encode(), "line"),
        (b"path,label,split\nimg/0.jpg,dog,later", "line 2.*'later'"),
    ],
)
def test_an_ambiguous_list_names_the_cause(data, message):
    (write_photos("data", {"img": 3}) / "labels.csv").write_bytes(data)
    with pytest.raises(CnnkitError, match=f"labels.csv.*{message}"):
        load("data")


def test_lists_give_splits_and_report_their_gaps():
    root = write_photos("data", {"img": 4})
    (root / "train.csv").write_text(CLEAN + "img/9.jpg,dog\nimg/3.jpg,\n", "utf-8")
    (root / "test.csv").write_text("path,label\nimg/3.jpg,dog\n")
    data = load(root)
    assert data.counts == {"train": {"chèvre": 1, "dog": 2}, "test": {"chèvre": 0, "dog": 1}}
    assert {item.path for item in data.skipped} == {"img/9.jpg", "img/3.jpg"}


def test_a_stray_table_does_not_hide_class_folders():
    root = write_photos("data", {"cat": 2, "dog": 2})
    (root / "some.csv").write_text("path,label\ncat/0.jpg,cat\n")
    (root / "credits.csv").write_text("file,photographer\ncat/0.jpg,Ann\ndog/0.jpg,Bo\n")
    assert load(root).counts == {"all": {"cat": 2, "dog": 2}}


def first_batch(data, model):
    return next(iter(cnnkit.data.pipeline(data.train, model)))[0].numpy()


def test_the_disk_cache_equals_memory_and_is_never_stale(monkeypatch, mnist_model):
    root = write_photos("data", {"1": 3, "2": 3})
    (root / "1/bad.jpg").write_bytes(b"bad")
    in_memory = first_batch(load(root, 0), mnist_model)
    monkeypatch.setenv("CNNKIT_MEMORY_MB", "0")
    for _ in range(2):
        data = load(root, 0)
        assert (first_batch(data, mnist_model) == in_memory).all()
        assert [item.path for item in data.skipped] == ["1/bad.jpg"]
    cached = len(list(Path("cache").glob("*.pixels")))
    shutil.copy2(root / "2/0.jpg", root / "1/0.jpg")
    assert (first_batch(load(root, 0), mnist_model) != in_memory).any()
    assert len(list(Path("cache").glob("*.pixels"))) == cached > 0


def test_a_file_changed_after_loading_is_not_cached_under_its_old_name(mnist_model):
    root = write_photos("data", {"1": 2, "2": 2})
    data = load(root)
    (root / "1/0.jpg").write_bytes((root / "2/0.jpg").read_bytes() + b"more")
    with pytest.raises(CnnkitError, match=r"0.jpg changed"):
        first_batch(data, mnist_model)
