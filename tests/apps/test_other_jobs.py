"""Each application, on data that the test makes."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from apps.faces import main as faces
from apps.music import main as music
from apps.music import plays
from apps.scenes import main as scenes
from apps.sentences import main as sentences
from apps.tracking import main as tracking
from tests.helpers import noise, pixels, reviews, write_scenes, write_sounds


@pytest.fixture
def scores(capsys):
    def run(app, *words):
        app.main(list(map(str, words)))
        found = re.findall(r"^(.+?): ([\d.]+)%", capsys.readouterr().out, re.M)
        return {name: float(score) for name, score in found}

    return run


def test_sentences(scores):
    rows = zip(*reviews(200), strict=True)
    Path("a.csv").write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in rows))
    found = scores(sentences, "a.csv", "--folds", 2, "--lstm", "--epochs", 6, "--out", "out")
    assert found.keys() == {"textcnn", "bag of words", "LSTM"}
    assert found["textcnn"] > 90
    assert Path("out/saved_models/textcnn/1/saved_model.pb").exists()


def test_cold_start_with_simulated_listeners(scores):
    write_sounds("sounds", {name: 200 * i for i, name in enumerate("abcdef", 1)}, 12)
    found = scores(music, "recommend", "sounds", "--simulate", "--epochs", 4, "--out", "out")
    assert found["from audio (simulated listeners)"] > 70
    assert len(json.loads(Path("out/recommendations.json").read_bytes())["simulated 0"]) == 7


def test_the_factorisation_beats_popularity(scores):
    random = np.random.default_rng(0)
    rows = [f"9;{u};{u % 5 * 30 + t}" for u in range(150) for t in random.permutation(30)[:20]]
    Path("plays.csv").write_text("\ufeffMy plays\nplays;user;track\n" + "\r\n".join(rows))
    assert len(plays.read(Path("plays.csv"), "utf-8")) == 3000
    found = scores(music, "factorise", "plays.csv", "--out", "out")
    assert found["factorisation"] > 3 * found["popularity"]


def test_faces(scores, capsys):
    for person, photo in np.ndindex(12, 3):
        face = pixels(5, 4, seed=person).repeat(9, 0).repeat(9, 1) + 5 * noise(45, 36, seed=photo)
        Path(f"people/{person}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(face.clip(0, 255).astype("uint8")).save(f"people/{person}/{photo}.pgm")
    found = scores(faces, "train", "people", "--network", "deepid", "--epochs", 5)
    assert min(found["deepid"], found["eigenfaces"]) > 80
    for other, verdict in (("0/1", "The same"), ("1/0", "Different")):
        faces.main(["compare", "people/0/0.pgm", f"people/{other}.pgm"])
        assert capsys.readouterr().out.startswith(verdict)


@pytest.mark.whole_report
def test_scenes(scores):
    write_scenes("data/train", 12)
    write_scenes("data/test", 12, seed=12)
    found = scores(scenes, "data", "--epochs", 6, "--out", "out")
    assert found["scenenet"] > found["the commonest class at each place"] == 87.5
    assert Image.open("out/overlays.png").width > 500


@pytest.mark.whole_report
def test_tracking(scores):
    Path("frames").mkdir()
    for i in range(12):
        frame = 100 + pixels(12, 16, 3).repeat(10, 0).repeat(10, 1) // 8
        frame[30:70, 20 + 4 * i :][:, :16] = pixels(10, 4, 3, seed=1).repeat(4, 0).repeat(4, 1)
        Image.fromarray(frame).save(f"frames/{i}.png")
    # As in OTB: a file of settings, frames with no box, and both tabs and spaces.
    Path("frames/cfg.mat").write_bytes(b"MATLAB\0")
    Image.fromarray(frame).save("frames/12.png")
    gaps = " \t" * 6
    Path("truth.txt").write_text("".join(f"{20 + 4 * i}{gaps[i]}30 16 40\n" for i in range(12)))
    words = ["--photos", "frames", "--truth", "truth.txt", "--epochs", 2, "--out", "out"]
    found = scores(tracking, "frames", "--box", 20, 30, 16, 40, *words)
    assert found == {"tracknet": 100, "template matching": 100}
    assert np.loadtxt("out/boxes.csv", delimiter=",", skiprows=1)[-1] == pytest.approx(
        [64, 30, 16, 40], abs=3
    )
    assert Image.open("out/track.gif").n_frames == 12
