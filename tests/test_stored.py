"""What users stored with each release still opens. Add a folder for a release; never change one."""

import json
import shutil

import numpy as np
import pytest

import cnnkit
from tests.helpers import ROOT, assert_close

STORED = ROOT / "tests" / "stored"
RELEASES = sorted(path for path in STORED.iterdir() if path.is_dir())
RECIPE = cnnkit.Recipe((cnnkit.Stage(3, 16, 1e-2),), {"kernel_initializer": "lecun_uniform"})
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@each_release
def test_models_answer_as_they_did(release):
    for name, expected in json.loads((release / "answers.json").read_bytes()).items():
        given = "a good film" if "text" in name else STORED / "digit.png"
        (answer,) = cnnkit.predict(release / name, given)
        assert_close(np.array(answer.probabilities), np.array(expected))


@each_release
def test_the_same_call_finds_a_finished_run_and_continues_a_stopped_one(release, few_digits):
    shutil.copytree(release, "copy")
    data = tuple(part[:200] for part in few_digits[0])
    finished, continued = (
        cnnkit.train("lenet1", data, RECIPE, out=f"copy/{run}", verbose=False)
        for run in ("run", "interrupted")
    )
    stored = cnnkit.models.load(release / "run")
    assert (finished.get_weights()[0] == stored.get_weights()[0]).all()
    losses = [np.array(model.history.history["loss"]) for model in (finished, continued)]
    assert (losses[0][:2] == losses[1][:2]).all()
    assert_close(*losses, 1e-2)
