"""The ways in which people publish pictures, sounds and texts."""

import json

import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError
from tests.data.laying_out import each, files, in_brief, read, write
from tests.helpers import pixels

PETS = "cat dog"
ALL, TRAIN = "all: cat 4, dog 4", "train: cat 4, dog 4"
TRAIN_TEST = f"{TRAIN}; test: cat 4, dog 4"
TRAIN_VALIDATION = f"{TRAIN}; validation: cat 4, dog 4"
CLASS_FOLDERS, FLAT = each("{0}/{i}.png", PETS), each("images/{0}{i}x.jpg", "a b")


def rows(pattern, heading=None, **given):
    """Return eight rows. `{id}` is a file of FLAT, and `{pet}` or `{n}` its class."""
    lines = [
        pattern.format(
            id=f"{'ab'[n]}{i}x", pet=pet, n=n, m=n + 1, o=1 - n, i=i, k=4 * n + i, **given
        )
        for n, pet in enumerate(PETS.split())
        for i in range(4)
    ]
    return [heading, *lines] if heading else lines


def with_table(name, *given, others=FLAT):
    return files(others) | {name: rows(*given)}


def two_tables(pattern, heading=None, name="{}.csv"):
    return {name.format(s): rows(pattern, heading, s=s) for s in ("train", "test")}


def pixel_rows(pattern, size=64, separator=","):
    values = pixels(8, size)
    return [
        line.replace("*", separator.join(map(str, own)))
        for line, own in zip(rows(pattern), values, strict=True)
    ]


IN_FOLDERS = {
    "wrapped": (each("archive/pets/pets/{0}/{i}.png", PETS), ALL),
    "names around splits": (each("seg_{0}/seg_{0}/{1}/{i}.png", "train test", PETS), TRAIN_TEST),
    "camel case": (each("{0}Images/{1}/{i}.png", "Training Testing", PETS), TRAIN_TEST),
    "splits below": (each("{0}/{1}/{i}.png", PETS, "train test"), TRAIN_TEST),
    "splits in the classes' names": (each("{0}_{1}/{i}.png", PETS, "train test"), TRAIN_TEST),
    "splits in the files' names": (each("{0}/{1}_{i}.png", PETS, "train test"), TRAIN_TEST),
    "eval": (each("{0}/{1}/{i}.png", "train eval", PETS), TRAIN_TEST),
    "eval and test": (
        each("{0}/{1}/{i}.png", "train eval test", PETS),
        f"{TRAIN_VALIDATION}; test: cat 4, dog 4",
    ),
    "only a test folder": (CLASS_FOLDERS + each("test/{0}/{i}.png", PETS), TRAIN_TEST),
    "unlabelled test": (each("train/{0}/{i}.png", PETS) + each("test1/{i}.png", count=20), TRAIN),
    "unlabelled test in one folder": (
        each("train/{0}/{i}.png", PETS) + each("test/unknown/{i}.png", count=20),
        TRAIN,
    ),
    "flat test beside classes": (CLASS_FOLDERS + each("test/{i}.png", count=9), ALL),
    "to predict": (
        each("seg_{0}/{1}/{i}.png", "train test", PETS) + each("seg_pred/seg_pred/{i}.png"),
        TRAIN_TEST,
    ),
    "a class called train": (
        each("{0}/{1}/{i}.png", "train test", "car train"),
        "train: car 4, train 4; test: car 4, train 4",
    ),
    "classes with splits' words": (
        each("{0}/{i}.png", "bullet_train cat dog fox test_tube"),
        "all: bullet_train 4, cat 4, dog 4, fox 4, test_tube 4",
    ),
    "valid and invalid": (each("{0}/{i}.png", "invalid valid"), "all: invalid 4, valid 4"),
    "a picture for show": ([*each("images/{0}/{i}.png", PETS), "docs/banner.png"], ALL),
    "numbered parts": (each("part_{0}/{1}/{i}.png", "1 2", PETS, count=2), ALL),
    "images in each class": (each("{0}/images/{i}.png", PETS), ALL),
    "years in each class": (each("{0}/{1}/{i}.png", PETS, "2023 2024", count=2), ALL),
    "a second copy": (each("{0}/{i}.png", "cat dog pets/cat pets/dog", count=2), ALL),
    "classes in names": (each("train/{0}.{i}.jpg", PETS) + each("test1/{i}.jpg"), TRAIN),
    "faces with and without masks": (each("{0}/{i}.jpg", "mask no_mask"), "all: mask 4, no_mask 4"),
    "sounds and lists": (
        files(each("{0}/{i}.wav", PETS, count=8))
        | {"testing_list.txt": each("{0}/{i}.wav", PETS), "LICENSE": None},
        TRAIN_TEST,
    ),
    "lists without extensions": (
        files(each("images/{0}/{1}{i}.jpg", PETS, "7 8"))
        | {f"meta/{s}.txt": each(f"{{0}}/{n}{{i}}", PETS) for s, n in (("train", 7), ("test", 8))}
        | {"meta/classes.txt": PETS.split()},
        TRAIN_TEST,
    ),
    "numbers with names": (
        files(each("{0}/{i}.png", "0 1")) | {"names.json": ['{"0": "cat", "1": "dog"}']},
        ALL,
    ),
    "boxes beside the pictures": (
        files(CLASS_FOLDERS) | dict.fromkeys(each("{0}/{i}.txt", PETS), ("0 0.5 0.5 0.2 0.2",)),
        ALL,
    ),
}
IN_TABLES = {
    "tables that share ids": (
        with_table("images.txt", "{k} images/{id}.jpg")
        | {"image_class_labels.txt": rows("{k} {m}")[::-1], "classes.txt": ["1 cat", "2 dog"]}
        | {"train_test_split.txt": [f"{k} {int(k % 4 > 0)}" for k in range(8)]},
        "train: cat 3, dog 3; test: cat 1, dog 1",
    ),
    "numbered splits in a table of their own": (
        with_table("labels.csv", "{id}.jpg,{pet}", "image,label")
        | {
            "list_eval_partition.csv": [
                "image,partition",
                *(f"{name},{part}" for name, part in zip(FLAT, "00010002", strict=True)),
            ]
        },
        "train: cat 3, dog 3; validation: cat 1; test: dog 1",
    ),
    "several folds": (
        files(CLASS_FOLDERS)
        | {f"train{k}.txt": [f for f in CLASS_FOLDERS if f"/{k}" not in f] for k in (1, 2)}
        | {f"test{k}.txt": [f for f in CLASS_FOLDERS if f"/{k}" in f] for k in (1, 2)},
        "train: cat 3, dog 3; test: cat 1, dog 1",
    ),
    "ids": (with_table("labels.csv", "{id},{pet}", "id,breed"), ALL),
    "unknown headings": (with_table("a.csv", "{k};{pet};{id}", "Nr;Tier;Bild"), ALL),
    "spaces": (with_table("list.txt", "images/{id}.jpg {pet}"), ALL),
    "spaces and ids": (with_table("list.txt", "{id} {pet}"), ALL),
    "spaces in labels": (with_table("a.txt", "{id}.jpg big {pet}"), "all: big cat 4, big dog 4"),
    "spaces in paths": (
        with_table("a.txt", "my pets/{k} b.png {pet}", others=each("my pets/{i} b.png", count=8)),
        ALL,
    ),
    "in a subfolder": (with_table("meta/all.tsv", "{id}.jpg\t{pet}"), ALL),
    "another machine's paths": (with_table("a.csv", r"C:\pets\{id}.JPG,{pet}"), ALL),
    "another extension": (with_table("a.csv", "{id}.png,{pet}"), ALL),
    "numbers that lost their zeros": (
        with_table("a.csv", "{k},{pet}", "id,label", others=each("x/00{i}.png", count=8)),
        ALL,
    ),
    "pandas's index": (with_table("a.csv", "{k},{id},{n}.0", ",image_id,y"), "all: 0 4, 1 4"),
    "a list of names": (with_table("a.csv", "{id},{n}") | {"classes.txt": ["cat", "dog"]}, ALL),
    "names from 1": (with_table("a.csv", "{id},{m}") | {"classes.txt": ["cat", "dog"]}, ALL),
    "a table of names": (
        with_table("a.csv", "{id},{m}", "file,ClassId")
        | {"signs.csv": ["ClassId,SignName", "2,dog", "1,cat"]},
        ALL,
    ),
    "names to numbers": (
        with_table("a.csv", "{id},{n}") | {"label_map.json": ['{"dog": 1, "cat": 0}']},
        ALL,
    ),
    "number and name": (
        with_table("a.csv", "{id}.jpg,{i},{n},{pet}", "slice_file_name,fold,classID,class"),
        ALL,
    ),
    "flags": (with_table("a.csv", "{id},{o}.0,{n}.0", "image,cat,dog"), ALL),
    "flags and a total": (
        files(FLAT) | {"a.csv": [*rows("{id},{o},{n}", "image,cat,dog"), "Total,4,4"]},
        ALL,
    ),
    "json lines": (
        with_table("images/metadata.jsonl", '{{"file_name": "{id}.jpg", "label": "{pet}"}}'),
        ALL,
    ),
    "a json mapping": (
        files(FLAT)
        | {"labels.json": [json.dumps(dict(x.split() for x in rows("{id}.jpg {pet}")))]},
        ALL,
    ),
    "markdown": (
        files(FLAT)
        | {"a.txt": ["```", "| file | label |", "|---|---|", *rows("| {id} | {pet} |"), "```"]},
        ALL,
    ),
    "a contest": (
        files(each("train_images/{0}{i}x.jpg", "a b"), each("test_images/t{i}.jpg", count=20))
        | {"train.csv": rows("{id}.jpg,{pet}", "image_id,label")}
        | {"sample_submission.csv": ["image_id,label", *each("t{i}.jpg,cat", count=20)]},
        TRAIN,
    ),
    "the same names in each split": (
        files(each("{0}/{i}.png", "train test", count=8)) | two_tables("{k}.png,{pet}"),
        TRAIN_TEST,
    ),
    "a table in each split": (
        files(each("{0}/img/{i}.png", "train test", count=8))
        | two_tables("{k},{pet}", "id,label", "{}/labels.csv"),
        TRAIN_TEST,
    ),
    "a test table without labels": (
        with_table("train.csv", "{id},{pet}", "id,label", others=FLAT + each("images/t{i}.jpg"))
        | {"test.csv": ["id", *each("t{i}")]},
        TRAIN,
    ),
    "a test table of -1": (
        with_table("train.csv", "{id},{pet}", "id,label", others=FLAT + each("images/t{i}.jpg"))
        | {"test.csv": ["id,label", *each("t{i},-1")]},
        TRAIN,
    ),
    "a column of splits": (
        files(each("x/{0}{i}.png", "a b", count=8))
        | {
            "a.csv": [
                "file,Usage,label",
                *rows("a{k},Training,{pet}"),
                *rows("b{k},PublicTest,{pet}"),
            ]
        },
        TRAIN_TEST,
    ),
    "a flag for the split": (
        files(each("x/{0}{i}.png", "a b", count=8))
        | {"a.csv": ["file,kind,is_valid", *rows("a{k},{pet},False"), *rows("b{k},{pet},True")]},
        TRAIN_VALIDATION,
    ),
    "labels in one table and splits in lists": (
        files(each("x/{0}{i}.png", "a b", count=8))
        | {"labels.csv": [*rows("a{k}.png,{pet}"), *rows("b{k}.png,{pet}")]}
        | {"splits/train.txt": rows("a{k}"), "splits/test.txt": rows("b{k}")},
        TRAIN_TEST,
    ),
    "the whole set and its splits": (
        files(each("x/{0}{i}.png", "train test", count=8))
        | two_tables("{s}{k}.png,{pet}")
        | {"all.csv": [*rows("train{k}.png,{pet}"), *rows("test{k}.png,{pet}")]},
        TRAIN_TEST,
    ),
    "folds that are no classes": (
        with_table(
            "a.csv",
            "{k}.wav,{pet}",
            "name,sound",
            others=[f"fold{k % 2}/{k}.wav" for k in range(8)],
        ),
        ALL,
    ),
    "numbers for class folders": (
        files(each("{0}/{1}{i}.png", PETS, "train test"))
        | two_tables("{pet}/{s}{i}.png {n}", name="{}.txt"),
        TRAIN_TEST,
    ),
    "folders for training and a table for validation": (
        files(each("train/{0}/images/{i}.jpg", PETS), each("val/images/v{i}.jpg", count=8))
        | {"val/val_annotations.txt": rows("v{k}.jpg\t{pet}\t{i}\t3{i}\t{k}")},
        TRAIN_VALIDATION,
    ),
    "pixels": ({"a.csv": pixel_rows("{pet},*")}, ALL),
    "pixels before the label": ({"a.csv": pixel_rows("*,{n}", 192)}, "all: 0 4, 1 4"),
    "pixels with spaces": ({"a.txt": pixel_rows("{n} *", 64, " ")}, "all: 0 4, 1 4"),
    "pixels in one cell": ({"a.csv": ["emotion,pixels", *pixel_rows("{pet},*", 81, " ")]}, ALL),
    "pixels with a test part": (
        {
            "train.csv": [
                ",".join(["id,label", *each("p{i}", count=64)]),
                *pixel_rows("{k},{pet},*"),
            ],
            "test.csv": [",".join(["id", *each("p{i}", count=64)]), *pixel_rows("{k},*")],
        },
        TRAIN,
    ),
}
SAID = "the {s} split says {k} things"
OF_TEXTS = {
    "semicolons": (two_tables(SAID + ", or more;{pet}", name="{}.txt"), TRAIN_TEST),
    "a label and a space": (two_tables("{pet} " + SAID, name="{}.txt"), TRAIN_TEST),
    "fastText": (two_tables("__label__{pet} " + SAID, name="reviews.{}"), TRAIN_TEST),
    "no extension": ({"Messages": rows("{pet}\tcall me at {k}, please")}, ALL),
    "empty columns": ({"a.csv": rows("{pet},call me at {k},,,", "v1,v2,,,")}, ALL),
    "ids, dates and users": (
        {
            "a.csv": rows(
                '"{pet}","14678{k}","Mon Apr 06 22:1{i}:45 2009","NO","u{k}","so it is {k}"'
            )
        },
        ALL,
    ),
    "single words": ({"a.csv": rows("Mc{pet}{s},{pet}".replace("{s}", "{id}"), "text,kind")}, ALL),
    "numbered parts": (
        {
            f"part-{s}.jsonl": rows('{{"text": "word {s} {k}", "label": "{pet}"}}', s=s)[s::2]
            for s in (0, 1)
        },
        ALL,
    ),
    "a table for each class": (
        {
            f"{pet}.csv": ["title,text", *each(f"A {pet} {{i}} story,it went on {{i}} days")]
            for pet in PETS.split()
        },
        ALL,
    ),
    "a file for each class and split": (
        {
            f"{s}_{pet}.txt": each(f"{s} {pet} number {{i}}")
            for s in ("train", "test")
            for pet in PETS.split()
        },
        TRAIN_TEST,
    ),
    "a file for each class in each split": (
        {
            f"{s}/{pet}.txt": each(f"{s} {pet}, number {{i}}")
            for s in ("train", "test")
            for pet in PETS.split()
        },
        TRAIN_TEST,
    ),
    "labels in a file of their own": (
        two_tables(SAID, name="{}_text.txt")
        | two_tables("{n}", name="{}_labels.txt")
        | {"mapping.txt": ["0\tcat", "1\tdog"]},
        TRAIN_TEST,
    ),
    "documents": (each("news-bydate-{0}/{1}/{i}", "train test", PETS), TRAIN_TEST),
    "documents and lists of addresses": (
        files(each("{0}/{1}/{i}.txt", "train test", PETS), each("train/unsup/{i}.txt", count=20))
        | dict.fromkeys(("train/urls_pos.txt", "train/urls_neg.txt", "imdb.vocab"), ("a", "b")),
        TRAIN_TEST,
    ),
    "documents in a table": (
        files(each("docs/{i}.txt", count=8)) | {"labels.csv": rows("{k}.txt,{pet}", "file,label")},
        ALL,
    ),
    "beside a logo": (
        {"logo.png": None, "a.csv": rows("{k},it is day {k},{pet}", "id,text,label")},
        ALL,
    ),
}
LAYOUTS = IN_FOLDERS | IN_TABLES | {f"texts, {name}": own for name, own in OF_TEXTS.items()}


@pytest.mark.parametrize(("given", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_it_is_read_with_no_hints_and_every_file_is_accounted_for(given, expected):
    write(given)
    found = read()
    assert in_brief(found) == expected
    named = {item.path for item in found.skipped}
    assert len(set(given) - found.found.files - named) == found.found.clutter
    assert (
        not {n for n in given if n.endswith((".png", ".jpg", ".wav"))}
        - named
        - {name for split in found.splits.values() for name in split.names()}
    )


DOUBTS = {
    "a table against the folders": (
        files(CLASS_FOLDERS)
        | {"a.csv": ["path,label", *each("cat/{i}.png,dog"), *each("dog/{i}.png,cat")]},
        "disagree on 8 labels.*`--label label`.*`--label folder`",
        {"label": "folder"},
        ALL,
    ),
    "a table of other labels": (
        with_table(
            "a.csv",
            "{pet}/{i}.png,pose{s}".replace("{s}", "{i}"),
            "file,pose",
            others=CLASS_FOLDERS,
        ),
        "`--label pose`.*`--label folder`",
        {"label": "pose"},
        "all: pose0 2, pose1 2, pose2 2, pose3 2",
    ),
    "several columns": (
        with_table("a.csv", "{id},site{i},{pet}", "id,place,animal"),
        "several columns.*place.*animal.*`--label`",
        {"label": "animal"},
        ALL,
    ),
    "several columns with no headings": (
        with_table("a.txt", "{id} {i} {pet}"),
        "several columns.*2 .*3 .*`--label`",
        {"label": "3"},
        ALL,
    ),
    "many files that no table lists": (
        with_table("a.csv", "{id},{pet}", "id,label", others=FLAT + each("images/{i}.png")),
        "leaves out 4 of its 12.*`--label label`",
        {"label": "label"},
        ALL,
    ),
    "many files outside the classes": (
        CLASS_FOLDERS + each("{i}.png"),
        "leaves out 4 of its 12.*`--label folder`",
        {"label": "folder"},
        ALL,
    ),
    "a folder that is no split": (
        each("{0}/{1}/{i}.png", "train test extra", PETS),
        "extra/cat/0.png: it is in no split.*`--label folder`",
        {"label": "folder"},
        TRAIN_TEST,
    ),
    "numbered folders": (
        each("batch_{0}/{i}.png", "1 2"),
        "do not look like classes.*`--label folder`",
        {"label": "folder"},
        "all: batch_1 4, batch_2 4",
    ),
    "tables that may be classes": (
        {
            f"{pet}.csv": ["text,desk", *(f"a {pet} on day {i},{pet}{i % 2}" for i in range(4))]
            for pet in PETS.split()
        },
        "several tables.*`--label filename`",
        {"label": "filename"},
        ALL,
    ),
}


@pytest.mark.parametrize(("given", "message", "hints", "expected"), DOUBTS.values(), ids=DOUBTS)
def test_a_doubt_is_refused_with_the_option_that_settles_it(given, message, hints, expected):
    write(given)
    with pytest.raises(CnnkitError, match=message):
        read()
    assert in_brief(read(**hints)) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (each("{0}_images/{i}.png", "train test"), "no labelled examples"),
        (each("{0}_{i}.jpg", "IMG DSC"), "no labelled examples"),
        ({"a.csv": rows("{id}.jpg,{pet}")}, "names files, such as a0x.jpg, but none"),
        ({"pets.zip": b"PK\3\4\0\0"}, "pets.zip.*unpack"),
        ({"data_batch_1": b"\x80\2\0", "test_batch": b"\x80\2\0"}, "cifar-10-binary"),
        (dict.fromkeys(("train", "test", "meta"), b"\x80\2\0"), "cifar-100-binary"),
        (
            files(CLASS_FOLDERS) | {"test.csv": "cat/0.png,é".encode("cp1252")},
            "test.csv.*--encoding",
        ),
        (
            with_table("a.csv", "{id},{o},{n}", "id,cat,dog")
            | {"a.csv": [*rows("{id},{o},{n}", "id,cat,dog")[:-1], "b3x,0,l"]},
            "line 9: 'l'",
        ),
        ({"a.csv": [*pixel_rows("{pet},*"), "cat,1,2"]}, "line 9.*64 numbers"),
    ],
)
def test_what_cannot_be_read_says_why(given, message):
    write(given)
    with pytest.raises(CnnkitError, match=message):
        read()


def test_patients_folders_are_not_taken_for_classes():
    write(each("patient{0}/{1}/{i}.png", "1 2 3", PETS, count=1))
    with pytest.raises(CnnkitError, match="`--label folder` or `--label subfolder`"):
        read()
    assert in_brief(read(label="subfolder")) == "all: cat 3, dog 3"
    assert in_brief(read(label="folder")) == "all: patient1 2, patient2 2, patient3 2"


def test_the_first_word_of_a_name_can_be_the_class():
    write(each("recordings/{0}_{1}_{i}.wav", "7 8", "ann bob", count=2))
    assert in_brief(read(label="filename")) == "all: 7 4, 8 4"


def test_annotations_for_detection_are_refused():
    coco = {"images": [{"id": 1, "file_name": FLAT[0]}], "annotations": [{"image_id": 1}]}
    with pytest.raises(CnnkitError, match="does not detect objects"):
        read(write(files(FLAT) | {"annotations.json": [json.dumps(coco)]}))


def test_a_missing_file_is_not_taken_for_its_namesake():
    write(files(each("{0}/{i}.png", "train test", count=8)[1:]) | two_tables("{k}.png,{pet}"))
    found = read()
    assert in_brief(found) == "train: cat 3, dog 4; test: cat 4, dog 4"
    assert [item.path for item in found.skipped] == ["0.png"]


def test_one_label_against_its_folder_is_named():
    write(files(CLASS_FOLDERS) | {"a.csv": ["cat/0.png,dog", *rows("{pet}/{i}.png,{pet}")[1:]]})
    (skipped,) = read().skipped
    assert (skipped.path, skipped.reason) == ("cat/0.png", "line 1 of a.csv says that it is 'dog'")


@pytest.mark.parametrize(
    ("heading", "row", "text"),
    [
        (None, '{m},"A title for {k}","And a body, {k}."', "A title for 0 And a body, 0."),
        ("title,text,label", "A title for {k},And body {k},{pet}", "A title for 0 And body 0"),
        (
            "id,text,selected_text,label",
            "{k},it was so good {k},so good {k},{pet}",
            "it was so good 0",
        ),
        ("text,reason,label", "it was good {k},as it is a {pet},{pet}", "it was good 0"),
        ("Nr,Meinung,Tier", "{k}{k},es war gut {k},{pet}", "es war gut 0"),
        (None, "今天的天气很好{k},{pet}", "今天的天气很好0"),
    ],
)
def test_the_columns_of_text_are_chosen_by_what_they_hold(heading, row, text, monkeypatch):
    table = write({"a.csv": rows(row, heading)}) / "a.csv"
    assert read(table).splits["all"].texts()[0] == text
    assert next(cnnkit.data.layouts.unlabelled_texts.texts_in(table, "utf-8"))[1] == text


def test_pixels_keep_their_places_whether_colours_or_planes_come_first():
    ramp = np.arange(8)[:, None, None] + np.arange(8)[:, None] * 4 + [0, 100, 200]
    for stored in (ramp, ramp.transpose(2, 0, 1)):
        write({"a.csv": [f"{n % 2}," + ",".join(map(str, stored.ravel() + n)) for n in range(4)]})
        assert (next(read().splits["all"].pixels())[0] == ramp).all()


@pytest.mark.parametrize(
    ("labels", "classes", "merged"),
    [
        (["cat"] * 9 + ["Cat", "dog", "dog."], ["cat", "dog"], {"Cat": "cat", "dog.": "dog"}),
        (["cat", "Cat", "dog", "Dog"] * 6, ["cat", "dog"], {"Cat": "cat", "Dog": "dog"}),
        (["CO", "Co", "Fe", "Fe"] * 6, ["CO", "Co", "Fe"], {}),
        (["1", "1.0", "2", "2"] * 6, ["1", "2"], {"1.0": "1"}),
        (["cat;dog", "cat;Dog", "cat", "dog"], ["cat", "dog"], {"cat;Dog": "cat;dog"}),
    ],
)
def test_spellings_are_merged_unless_both_are_classes(labels, classes, merged):
    write({"a.csv": ["text,label", *(f"day {i},{label}" for i, label in enumerate(labels))]})
    assert (read().class_names, read().merged) == (classes, merged)


@pytest.mark.parametrize(
    "rows",
    [
        ["Our classes,", "id,name", "1.0,sea lion", "0.0,cat"],
        ["count;name;id;checked", "7;cat;0;yes", "9;sea lion;1;yes"],
    ],
)
def test_a_table_of_names_is_read_as_any_table_is(rows):
    write(files(each("{i}.png")) | {"train.csv": ["0.png,0", "1.png,1", "2.png,1", "3.png,1"]})
    write({"classes.csv": rows})
    assert in_brief(read()) == "train: cat 1, sea lion 3"


@pytest.mark.parametrize("separator", ["\t", ", "])
def test_rows_of_pixels_under_a_title(separator):
    rows = [["label", *(f"pixel{i}" for i in range(64))], [""] * 65]
    rows += [[str(n % 2), *map(str, range(n, n + 64))] for n in range(4)]
    write({"a.csv": ["Our digits", *map(separator.join, rows)]})
    assert next(read().splits["all"].pixels())[3].ravel().tolist() == [*range(3, 67)]
    write({"a.csv": [separator.join(row[::-1]) for row in rows]})
    with pytest.raises(CnnkitError, match="pixels out of order"):
        read()
