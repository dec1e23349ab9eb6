"""What users stored with each release still opens. Add a folder for a release; never change one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import cnnkit
from tests.helpers import ROOT, assert_close, pixels, tiny_classifier

STORED = ROOT / "tests" / "stored"
RELEASES = sorted(path for path in STORED.iterdir() if path.is_dir())
RECIPE = cnnkit.Recipe((cnnkit.Stage(3, 16, 1e-2),), {"kernel_initializer": "lecun_uniform"})
DIGITS = STORED / "digits.npz"
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@each_release
def test_models_answer_as_they_did(release):
    for name, expected in json.loads((release / "answers.json").read_bytes()).items():
        given = "a good film" if "text" in name else STORED / "digit.png"
        (answer,) = cnnkit.predict(release / name, given)
        assert_close(np.array(answer.probabilities or [answer.value]), np.array(expected))


@each_release
def test_the_same_call_finds_a_finished_run_and_continues_a_stopped_one(release):
    shutil.copytree(release, "copy")
    finished, continued = (
        cnnkit.train("lenet1", DIGITS, RECIPE, out=f"copy/{run}", verbose=False)
        for run in ("run", "interrupted")
    )
    stored = cnnkit.models.load(release / "run")
    assert (finished.get_weights()[0] == stored.get_weights()[0]).all()
    losses = [np.array(model.history.history["loss"]) for model in (finished, continued)]
    assert (losses[0][:2] == losses[1][:2]).all()
    assert_close(*losses, 1e-2)
    for run in (release / "run", "copy/interrupted"):
        result = cnnkit.evaluate(run, DIGITS)
        assert (result.split, result.examples) == ("validation", 18)
    stored_accuracy = json.loads((release / "run/metrics.json").read_bytes())["validation_accuracy"]
    assert cnnkit.evaluate(release / "run", DIGITS).accuracy == pytest.approx(stored_accuracy)


def test_a_named_recipe_goes_on_as_it_was():
    """This run cropped the centres of wide pictures and flipped them, as `fast` did then."""
    shutil.copytree(STORED / "0.2.0" / "described", "run")
    expected = json.loads(Path("run/expected.json").read_bytes())
    data = (pixels(40, 8, 16, 3), ["cat", "dog"] * 20)
    model = cnnkit.train(tiny_classifier(2), data, epochs=3, out="run", verbose=False)
    assert model.spec.input.framing == "centre"
    assert model.history.history["loss"] == pytest.approx(expected, rel=1e-4)
