import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import cnnkit
from cnnkit_cli.main import app
from tests.helpers import assert_close, python, write_photos

COMMAND = [sys.executable, "-m", "cnnkit_cli"]


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_help_does_not_import_tensorflow():
    assert python("import sys, cnnkit_cli.main; print('tensorflow' in sys.modules)") == "False\n"


def test_a_terminated_run_goes_on_to_the_same_model_quietly(few_digits):
    np.savez("few.npz", x=few_digits[0][0], y=few_digits[0][1])
    command = [*COMMAND, "train", "lenet1", "few.npz", "--epochs", "30", "--out", "run", "--json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        assert [first.stderr.readline()[:8] for _ in range(3)] == [
            "Epoch 1/",
            "Epoch 2/",
            "Epoch 3/",
        ]
        first.terminate()
        assert first.stderr.read().splitlines()[-1].endswith("run the same command.")
    assert first.returncode == 143
    second = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(second.stdout)["epochs"] == 30
    assert all(line.startswith("Epoch") for line in second.stderr.splitlines())
    assert "Epoch 1/" not in second.stderr
    whole = cnnkit.train("lenet1", "few.npz", epochs=30, out="whole", verbose=False)
    for ours, theirs in zip(
        cnnkit.models.load("run").get_weights(), whole.get_weights(), strict=True
    ):
        assert_close(ours, theirs, 1e-6)


def test_from_a_folder_to_answers(run):
    odd = "<b>$x^$ [bold]猫"
    write_photos("photos", {"red": 4, odd: 4})
    Path("photos/red/bad.jpg").write_text("no")
    found = json.loads(run("inspect", "photos", "--json").stdout)
    assert (found["counts"], found["skipped"][0]["path"]) == (
        {"all": {odd: 4, "red": 4}},
        "red/bad.jpg",
    )
    assert odd in run("inspect", "photos").stdout
    assert run("train", "lenet1", "photos", "--epochs", 1).exit_code == 0
    report = Path("runs/lenet1-photos/report.html").read_text("utf-8")
    assert "&lt;b&gt;$x^$ [bold]猫" in report
    assert odd not in report
    result = json.loads(run("evaluate", "runs/lenet1-photos", "photos", "--json").stdout)
    assert (result["examples"], result["accuracy"]) == (8, 1 - result["errors"] / 8)
    assert (
        json.loads(run("export", "runs/lenet1-photos", "models/m", "--json").stdout)["version"] == 1
    )
    kept, served = (
        json.loads(run("predict", target, f"photos/{odd}", "--json").stdout)
        for target in ("runs/lenet1-photos", "models/m")
    )
    assert [list(row) for row in served] == [["input", "label", "score"]] * 4
    assert [row["score"] for row in served] == pytest.approx(
        [row["score"] for row in kept], abs=1e-5
    )
    assert "60,965,224" in run("models").stdout


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("train lenet6 digits", "lenet5"),
        ("train lenet5 nowhere", "nowhere"),
        ("evaluate nowhere digits", "nowhere"),
        ("export nowhere models/m", "nowhere"),
        ("serve nowhere", "cnnkit export"),
        ("serve --engine steam", "embedded"),
        ("predict nowhere nothing.png", "nowhere"),
        ("rollback nowhere", "nowhere"),
    ],
)
def test_a_mistake_gets_one_line(run, words, named):
    result = run(*words.split())
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert named in line
