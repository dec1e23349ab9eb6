"""Labels and numbers, in the forms in which tables and arrays hold them."""

import json
from pathlib import Path

import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError
from tests.helpers import pixels, write_photos

WANTED = [{"ant"}, {"ant", "sea bee"}, {"cat"}, {"sea bee"}, set(), {"cat", "ant"}]


def table(*rows, **options):
    Path("a.csv").write_text("\n".join(rows), "utf-8")
    return cnnkit.data.load("a.csv", 0, **options)


def column(cells, **options):
    return table("text,label", *(f'film {i},"{c}"' for i, c in enumerate(cells)), **options)


def sets_of(data):
    assert data.task.kind == "labels"
    return [{data.class_names[i] for i in np.flatnonzero(row)} for row in data.train.targets]


@pytest.mark.parametrize(
    "written", [";".join, " ; ".join, "|".join, ", ".join, str, lambda names: ";".join(names) + ";"]
)
def test_labels_in_one_cell(written):
    assert sets_of(column(written(sorted(names)) for names in WANTED)) == WANTED


def test_labels_in_columns_in_repeated_rows_in_json_and_in_arrays():
    names = ("ant", "sea bee", "cat")
    flags = [[int(name in own) for name in names] for own in WANTED]
    rows = [f"{i},film {i},{a},{b}.0,{bool(c)}" for i, (a, b, c) in enumerate(flags)]
    assert sets_of(table("id,text,ant,sea bee,cat", *rows)) == WANTED
    some = table("id,text,ant,sea bee,cat", *rows, label="ant,cat")
    assert sets_of(some) == [own - {"sea bee"} for own in WANTED]
    repeated = [f"film {i},{name}" for i, own in enumerate(2 * WANTED) for name in own]
    assert sets_of(table("text,label", *repeated)) == 2 * [own for own in WANTED if own]
    lines = (json.dumps({"text": f"film {i}", "tags": [*own]}) for i, own in enumerate(WANTED))
    Path("a.jsonl").write_text("\n".join(lines))
    assert sets_of(cnnkit.data.load("a.jsonl", 0, label="tags")) == WANTED
    assert sets_of(cnnkit.data.load((pixels(6, 4, 4), WANTED), 0)) == WANTED
    assert sets_of(cnnkit.data.load((pixels(6, 4, 4), flags), 0, class_names=names)) == WANTED


def test_spaces_and_spellings_of_labels():
    assert sets_of(column(["a b", "a", "b", "b a"], task="labels"))[:2] == [{"a", "b"}, {"a"}]
    assert column(["red car", "blue van"], task="labels").class_names == ["blue van", "red car"]
    assert sets_of(column(["Cat;dog", "cat", "cat", "dog."])) == [
        {"cat", "dog"},
        *[{"cat"}] * 2,
        {"dog"},
    ]


@pytest.mark.parametrize(
    "cells",
    [
        ["tench, Tinca tinca", "kite, hawk"],
        ["1", "2", "17"],
        ["1.cat", "2.dog", "3.fox"],
        ["v1.2", "v1.3"],
    ],
)
def test_these_stay_classes(cells):
    data = column(cells)
    assert (data.task.kind, set(data.class_names)) == ("classes", set(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0.5", "-2", "1e3", ".25"], [0.5, -2, 1000, 0.25]),
        (["12.5%", "3 %", "7.25%"], [12.5, 3, 7.25]),
        (["$1,200.50", "$3.00"], [1200.5, 3]),
        (
            ["1 200,25", "13,5", *(f"{n},5" for n in range(20, 40))],
            [1200.25, 13.5, *(n + 0.5 for n in range(20, 40))],
        ),
        ([f"{n},5" for n in range(30)], np.arange(30) + 0.5),
        ([f"{n}.0" for n in range(30)], range(30)),
        (["1.5", "n/a", "2.5", "3.5"], [1.5, 2.5, 3.5]),
    ],
)
def test_decimals_are_a_number(cells, values):
    data = column(cells)
    assert (data.task.kind, data.train.targets.tolist()) == ("number", list(values))
    assert len(data.skipped) == len(cells) - len(values)


def test_the_task_can_be_chosen_and_must_be_where_it_is_in_doubt():
    assert column(["1", "2", "6"], task="number").task.centre == 3
    assert column(["0.5", "1.5"], task="classes").class_names == ["0.5", "1.5"]
    with pytest.raises(CnnkitError, match="`--task number` or `--task labels`"):
        column(["1,5", "2,5", "1"])
    assert column(["1,5", "2,5"], task="number").train.targets.tolist() == [1.5, 2.5]
    with pytest.raises(CnnkitError, match="decimal comma or a thousands"):
        column(["1,500", "2,250"], task="number")
    with pytest.raises(CnnkitError, match=r"Unknown task 'tags'.*labels"):
        column("ab", task="tags")
    with pytest.raises(CnnkitError, match="needs a class for each pixel"):
        column("ab", task="mask")


def test_columns_are_chosen_by_name():
    write_photos("set", {"all": 3})
    rows = [f"all/{i}.jpg,{i}.5,a;b{i},note {i}" for i in range(3)]
    Path("set/list.csv").write_text("\n".join(["Shot,Area,Kinds,Remark", *rows]))
    data = cnnkit.data.load("set", input="shot", label="area")
    assert (data.task.names, data.train.examples.kind) == (("Area",), "image")
    data = cnnkit.data.load("set", input="remark", label="kinds")
    assert (data.class_names, data.train.examples.kind) == (["a", "b0", "b1", "b2"], "text")
    with pytest.raises(CnnkitError, match=r"`--label size`.*Shot, Area, Kinds, Remark"):
        cnnkit.data.load("set", input="shot", label="size")
    with pytest.raises(CnnkitError, match="no table"):
        cnnkit.data.load("digits", label="area")


def test_every_label_reaches_the_validation_split():
    flags = np.stack([np.arange(100) % 2, np.arange(100) < 4, np.ones(100)], 1)
    assert cnnkit.data.load((pixels(100, 4, 4), flags)).validation.targets.any(0).all()
