"""`audit`, `similar`, and tables of answers."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cnnkit
from cnnkit import CnnkitError
from cnnkit.workflows import predict, similar
from tests.helpers import pixels, scene, tiny_classifier, write_photos, write_sounds


def test_audit_finds_what_was_planted(small_backbones, command):
    write_photos("photos", {"red": 20, "blue": 20})
    Path("photos/red").rename(odd := Path("photos/<b>red"))
    (odd / "0.jpg").rename("photos/blue/wrong.jpg")
    scene(0).save(odd / "stray.png")
    scene(0).resize((64, 48)).save(odd / "stray again.jpg")
    for path in Path("photos").rglob("[0-9w]*.jpg"):
        Image.open(path).resize((48, 40)).save(path)
    found = json.loads(command("audit", "photos", "--json").stdout)
    first = found["mislabelled"][0]
    assert [*first.values()][:3] == ["blue/wrong.jpg", "blue", "<b>red"]
    strays = ["<b>red/stray.png", "<b>red/stray again.jpg"]
    assert [*map(set, found["near_duplicates"])] == [set(strays)]
    assert {row["input"] for row in found["outliers"][:2]} == set(strays)
    page = Path(found["page"]).read_text()
    assert ("&lt;b&gt;red" in page, "<b>red" in page, page.count("<img") >= 5) == (
        True,
        False,
        True,
    )
    assert "blue/wrong.jpg  " in command("audit", "photos").stdout
    Path("mine.html").write_text("mine")
    assert "will not be replaced" in command("audit", "photos", "--page", "mine.html").stderr


def test_audit_of_sounds_labels_and_numbers():
    write_sounds("sounds", {"low": 300, "high": 900}, 10)
    shutil.move("sounds/low/low3.wav", "sounds/high")
    assert [row["input"] for row in cnnkit.audit("sounds", "a.html").mislabelled] == [
        "high/low3.wav"
    ]
    assert "<audio" in Path("a.html").read_text()
    texts = [
        f"{kind} box {i}"
        for i in range(12)
        for kind in ("big red", "big tan", "small red", "small tan")
    ]
    labels = [["red"], *(text.split()[:2] for text in texts[1:])]
    first = cnnkit.audit((texts, labels), task="labels").mislabelled[0]
    assert (first["input"], first["suggested"]) == ("all[0]", ["big", "red"])
    weights = [0.5, *(9.5 if "big" in text else 0.5 for text in texts[1:])]
    first = cnnkit.audit((texts, weights)).mislabelled[0]
    assert (first["input"], first["suggested"] > 6) == ("all[0]", True)


def test_similar_is_the_cosine_of_features_from_any_target(monkeypatch, command, capsys):
    paths = cnnkit.data.files_in([write_photos("photos", {"red": 4, "blue": 4})])
    model = tiny_classifier(2)
    features = cnnkit.features(model, paths)
    cosines = (
        features @ features[0] / np.linalg.norm(features, axis=1) / np.linalg.norm(features[0])
    )
    expected = [str(paths[i]) for i in np.argsort(-cosines)[1:4]]
    Path("photos/broken.jpg").write_bytes(b"no picture")
    version = cnnkit.export(model, "models/m")
    with cnnkit.serving.serve("models", port=0, engine="embedded") as server:
        for target in (model, version, server.urls["m"]):
            matches = cnnkit.similar(paths[0], "photos", 3, target)
            assert [match.input for match in matches] == expected
            assert [match.score for match in matches] == pytest.approx(np.sort(cosines)[-2:-5:-1])
    assert "Skipped photos/broken.jpg" in capsys.readouterr().err
    words = ["similar", paths[0], "--among", "photos", "--model", version, "--top", 1, "--json"]
    assert json.loads(command(*words).stdout)[0]["input"] == expected[0]

    asked, answers_for = [], similar.answers_for
    monkeypatch.setattr(similar, "answers_for", lambda e, p: asked.extend(p) or answers_for(e, p))
    shutil.copyfile(paths[0], paths[7])
    assert cnnkit.similar(Image.open(paths[0]), "photos", 2, model)[1].input == str(paths[7])
    assert [own.name for own in asked if isinstance(own, Path)] == ["broken.jpg", paths[7].name]


def test_similar_sees_the_contrast_of_deep_pictures(small_backbones):
    Path("scans").mkdir()
    for i in range(4):
        Image.fromarray(np.asarray(scene(i).convert("L"), "uint16") * 4).save(f"scans/{i}.png")
    first, second = cnnkit.similar(scene(2).convert("L"), "scans", 2)
    assert (first.input, first.score > 0.9999 > second.score) == ("scans/2.png", True)


def test_cells_stay_text_and_rows_are_written_as_they_come(command):
    model = tiny_classifier(["=1+1", '@b, "c"'])
    model.save("model.keras")
    Image.fromarray(pixels(8, 8, 3)).save("+a.png")
    assert command("predict", "model.keras", "+a.png", "gone.png", "--csv", "a.csv").exit_code == 1
    with Path("a.csv").open(newline="") as file:
        good, bad = csv.DictReader(file)
    (answer,) = cnnkit.predict(model, "+a.png")
    assert (good["input"], good["label"], good["error"]) == ("'+a.png", f"'{answer.label}", "")
    assert float(good["score"]) == pytest.approx(answer.score)
    assert (bad["label"], "does not exist" in bad["error"]) == ("", True)
    next(stream := predict.written([answer] * 3, "a.csv"))
    assert len(Path("a.csv").read_text().splitlines()) == 2
    stream.close()
    Path("labels.csv").write_text("input,label\n")
    with pytest.raises(CnnkitError, match="will not be replaced"):
        cnnkit.predict(model, "+a.png", csv="labels.csv")
