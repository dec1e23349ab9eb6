"""One data set, laid out in random combinations of ways, must always read the same."""

import json
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.laying_out import read, write
from tests.helpers import pixels

CLASSES = ["ant", "sea bee", "wasp"]
# Each example is its number, its class and its split.
EXAMPLES = [(n, n % 3, ("train", "train", "validation", "test")[n // 6]) for n in range(24)]
PICTURES = pixels(30, 8, 8)
TEXTS = [f"it flew {n} times, round and round" for n in range(30)]

any_of = st.sampled_from
WAYS = st.fixed_dictionaries(
    {
        "kind": any_of(["pictures", "pictures", "texts", "documents", "pixels"]),
        "labels": any_of(["folders", "names", "numbers", "decimals", "flags"]),
        "splits": any_of(["above", "below", "files", "column", "folder of each table"]),
        "split names": any_of(
            [
                ("train", "val", "test"),
                ("seg_train", "seg_valid", "seg_test"),
                ("Training", "dev", "test1"),
                ("train_set", "validation_set", "eval"),
            ]
        ),
        "wrapper": any_of(["", "archive/", "insects/v2/"]),
        "tables in": any_of(["", "meta/"]),
        "separator": any_of([",", ";", "\t", "|", " ", "json"]),
        "headings": any_of([None, ("file", "label"), ("Quelle", "Art")]),
        "label first": st.booleans(),
        "index": st.booleans(),
        "named by": any_of(["path", "name", "stem", "windows"]),
        "clutter": st.booleans(),
        "unlabelled": st.booleans(),
    }
)


def table_of(rows, headings, way):
    separator = way["separator"]
    if separator == "json":
        return "jsonl", [json.dumps(dict(zip(headings, row, strict=True))) for row in rows]
    has_headings = way["headings"] or way["labels"] == "flags"
    lines = [
        separator.join(f'"{cell}"' if separator in cell else cell for cell in row)
        for row in [headings] * bool(has_headings) + rows
    ]
    return {" ": "txt", "\t": "tsv"}.get(separator, "csv"), lines


def label_cells(label, way):
    flags = [str(int(label == other)) for other in range(3)]
    cells = {"flags": flags, "numbers": [str(label)], "decimals": [f"{label}.0"]}
    return cells.get(way["labels"], [CLASSES[label]])


def settled(way):
    """Change the choices that cannot go with the others."""
    way = dict(way)
    has_files = way["kind"] in ("pictures", "documents")
    if not has_files and way["labels"] == "folders":
        way["labels"] = "names"
    if not has_files and way["splits"] in ("above", "below"):
        way["splits"] = "files"
    if way["separator"] == " " and (
        way["kind"] != "pictures" or way["labels"] not in ("numbers", "decimals")
    ):
        way["separator"] = "\t"
    if way["kind"] == "documents" and way["named by"] == "stem":
        way["named by"] = "name"
    return way


def laid_out(way):
    written, tables = {}, {}
    split_names = dict(zip(("train", "validation", "test"), way["split names"], strict=True))
    suffix = {"pictures": "png", "documents": "txt"}.get(way["kind"])
    for n, label, split in EXAMPLES:
        own, folder = split_names[split], CLASSES[label] if way["labels"] == "folders" else "images"
        folders = {"above": f"{own}/{folder}", "below": f"{folder}/{own}"}
        path = f"{folders.get(way['splits'], folder)}/e{n}k.{suffix}"
        if suffix:
            written[path] = PICTURES[n] if suffix == "png" else [TEXTS[n]]
            forms = {"path": path, "name": Path(path).name, "stem": f"e{n}k"}
            value = forms.get(way["named by"], "D:\\mine\\" + path.replace("/", "\\"))
        else:
            value = TEXTS[n] if way["kind"] == "texts" else " ".join(map(str, PICTURES[n].ravel()))
        labels = [] if way["labels"] == "folders" else label_cells(label, way)
        cells = [*labels, value] if way["label first"] else [value, *labels]
        cells = [str(n)] * way["index"] + cells + [own] * (way["splits"] == "column")
        name = {"files": own, "folder of each table": f"{own}/list"}.get(way["splits"], "all")
        if way["labels"] != "folders" or way["splits"] not in folders:
            tables.setdefault(name, []).append(cells)
    value, label = way["headings"] or ("file", "label")
    value = (
        {"texts": "text", "pixels": "pixels"}.get(way["kind"], value) if value == "file" else value
    )
    labels = {"folders": [], "flags": CLASSES}.get(way["labels"], [label])
    headings = [*labels, value] if way["label first"] else [value, *labels]
    headings = ["id"] * way["index"] + headings + ["split"] * (way["splits"] == "column")
    for name, rows in tables.items():
        extension, lines = table_of(rows, headings, way)
        written[f"{way['tables in']}{name}.{extension}"] = lines
    if way["labels"] in ("numbers", "decimals"):
        written["classes.txt"] = CLASSES
    if way["clutter"]:
        written |= dict.fromkeys(("README.md", "LICENSE", "images/.DS_Store", "__MACOSX/a/b.txt"))
    if way["unlabelled"] and suffix:
        own = PICTURES if suffix == "png" else [[text] for text in TEXTS]
        written |= {f"unlabelled/u{n}.{suffix}": own[n] for n in range(24, 30)}
    return {way["wrapper"] + name: content for name, content in written.items()}


@settings(max_examples=150)
@given(WAYS.map(settled))
def test_each_layout_gives_the_same_examples_labels_and_splits(way):
    with tempfile.TemporaryDirectory() as folder:
        found, examples = read(write(laid_out(way), folder)), []
        for name, split in found.splits.items():
            if way["kind"] in ("texts", "documents"):
                numbers = map(TEXTS.index, split.texts())
            else:
                pictures = (
                    one for own in split.pixels() for one in own.reshape(-1, 8, 8, own.shape[-1])
                )
                numbers = ((one[..., 0] == PICTURES).all((1, 2)).argmax() for one in pictures)
            examples += zip(numbers, split.labels, [name] * len(split), strict=True)
    assert found.class_names == CLASSES
    assert sorted(examples) == EXAMPLES
