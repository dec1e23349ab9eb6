import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cnnkit
from tests.helpers import assert_close, python, write_photos

COMMAND = [sys.executable, "-m", "cnnkit_cli"]


def test_help_does_not_import_tensorflow():
    assert python("import sys, cnnkit_cli.main; print('tensorflow' in sys.modules)") == "False\n"


def test_a_terminated_run_goes_on_to_the_same_model_quietly(few_digits):
    np.savez("few.npz", x=few_digits[0][0], y=few_digits[0][1])
    held = int(np.round(np.bincount(few_digits[0][1]) * 0.1).sum())
    words = [*COMMAND, "train", "lenet1", "few.npz", "--epochs", "16", "--out", "run", "--json"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as first:
        assert [first.stderr.readline() for _ in range(5)] == [
            "Read as NumPy arrays.\n",
            "Training lenet1 on the CPU, to give one class for each example.\n",
            f"Pictures: {640 - held} train, {held} validation.\n",
            "Input: all of each picture, at 28x28x1.\n",
            "Stage 1: 16 epochs of adam, in batches of 10, with affine.\n",
        ]
        assert [first.stderr.readline()[:8] for _ in range(3)] == [f"Epoch {n}/" for n in "123"]
        first.terminate()
        assert first.stderr.read().splitlines()[-1].endswith("run the same command.")
    assert first.returncode == 143
    second = subprocess.run(words, capture_output=True, text=True, check=True)
    assert json.loads(second.stdout)["epochs"] == 16
    assert all(line.startswith("Epoch") for line in second.stderr.splitlines()[5:])
    assert "Epoch 1/" not in second.stderr
    whole = cnnkit.train("lenet1", "few.npz", epochs=16, out="whole", verbose=False)
    for ours, theirs in zip(
        cnnkit.models.load("run").get_weights(), whole.get_weights(), strict=True
    ):
        assert_close(ours, theirs, 1e-6)


@pytest.mark.whole_report
def test_from_a_folder_to_answers(command):
    odd = "<b>$x^$ [bold]猫"
    write_photos("photos", {"red": 4, odd: 4})
    Path("photos/red/bad.jpg").write_text("no")
    found = json.loads(command("inspect", "photos", "--json").stdout)
    assert (found["counts"], found["skipped"][0]["path"]) == (
        {"all": {odd: 4, "red": 4}},
        "red/bad.jpg",
    )
    assert odd in command("inspect", "photos").stdout
    Path("photos/red/\x1b[2J.jpg").write_text("no")
    trained = command("train", "lenet1", "photos", "--epochs", 1)
    assert "\\x1b[2J.jpg" in trained.stderr
    assert "\x1b" not in trained.stderr
    assert "(validation split, 2 examples; 95% interval" in trained.stdout
    assert (
        trained.stdout.splitlines()[0] in command("evaluate", "runs/lenet1-photos", "photos").stdout
    )
    report = Path("runs/lenet1-photos/report.html").read_text("utf-8")
    assert "&lt;b&gt;$x^$ [bold]猫" in report
    assert odd not in report
    assert report.count("data:image/svg") == 8
    result = json.loads(command("evaluate", "runs/lenet1-photos", "photos", "--json").stdout)
    assert (result["examples"], result["accuracy"]) == (2, 1 - result["errors"] / 2)
    assert (
        json.loads(command("export", "runs/lenet1-photos", "models/m", "--json").stdout)["version"]
        == 1
    )
    kept, served = (
        json.loads(command("predict", target, f"photos/{odd}", "--json").stdout)
        for target in ("runs/lenet1-photos", "models/m")
    )
    assert [list(row) for row in served] == [["input", "label", "score", "unknown"]] * 4
    assert [row["score"] for row in served] == pytest.approx(
        [row["score"] for row in kept], abs=1e-5
    )
    partly = command("predict", "models/m", "photos/red")
    assert (partly.exit_code, partly.stdout.count(".jpg")) == (1, 4)
    assert [line[:6] for line in partly.stderr.splitlines()] == ["Error:"] * 2
    assert "60,965,224" in command("models").stdout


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
def test_a_mistake_gets_one_line(command, words, named):
    result = command(*words.split())
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert named in line


def test_a_file_or_folder_is_never_taken_for_a_sentence(command):
    model = cnnkit.models.textcnn(["no", "yes"], vocabulary=["good", "bad"], dimensions=4)
    model.save("model.keras")
    Path("documents/more").mkdir(parents=True)
    files = {
        "one.csv": 'text\ngood, very good\n"two\nlines"\n',
        "two.csv": "id;Review\n1;bad\n2;\n",
        "rows.jsonl": '{"text": "good"}\n"bad"\n',
        "lines.pos": "good\n\nbad\n",
        "documents/more/1.txt": "good\nbad\n",
    }
    for name, content in files.items():
        Path(name).write_text(content)
    result = command(
        "predict", "model.keras", *[*files][:4], "documents", "nwe.csv", "so-so", "--json"
    )
    assert [(row["input"], "label" in row) for row in json.loads(result.stdout)] == [
        *((text, True) for text in ("good, very good", "two\nlines", "bad")),
        ("two.csv:3", False),
        *((text, True) for text in ("good", "bad", "good", "bad", "documents/more/1.txt")),
        ("nwe.csv", False),
        ("so-so", True),
    ]
    with pytest.raises(cnnkit.CnnkitError, match="as a `Path`"):
        cnnkit.predict(model, "one.csv")
    Path("long.txt").write_text("good\n" * 10 + "bad " * 3000)
    assert len(command("predict", "model.keras", "long.txt").stdout) < 13_000
