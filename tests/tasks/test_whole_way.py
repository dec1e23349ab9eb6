"""Labels and a number, from a table to a served answer."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image

import cnnkit
from cnnkit import CnnkitError
from tests.helpers import assert_close, pixels, tiny_classifier, write_sounds

# Each picture's left and right halves are dark or light.
FLAGS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 30)
PICTURES = (FLAGS[:, None].repeat(8, 1).repeat(4, 2) * 150 + pixels(120, 8, 8) // 4).astype("uint8")
COSTS = 1000 + FLAGS @ [300.5, 100]


@pytest.fixture
def table():
    Path("set").mkdir()
    rows = ["path,sides,cost,split"]
    for i, (picture, flags, cost) in enumerate(zip(PICTURES, FLAGS, COSTS, strict=True)):
        Image.fromarray(picture).save(f"set/{i}.png")
        sides = ";".join(np.array(["left", "right"])[flags > 0])
        rows.append(f"{i}.png,{sides},{cost},{'test' if i < 20 else 'train'}")
    Path("set/labels.csv").write_text("\n".join(rows))


@pytest.mark.parametrize(
    ("label", "task", "figure", "key", "expected"),
    [
        ("sides", "labels", "f1", "labels", [[], ["right"], ["left"], ["left", "right"]]),
        ("cost", "number", "r2", "value", pytest.approx(COSTS[:4], abs=30)),
    ],
)
def test_through_the_command_line(table, command, label, task, figure, key, expected):
    def as_json(*words):
        return json.loads(command(*words, "--json").stdout)

    assert as_json("inspect", "set", "--label", label)["task"] == task
    metrics = as_json("train", "lenet1", "set", "--label", label, "--epochs", 8)
    run = f"runs/lenet1-set-{label}"
    assert as_json("evaluate", run, "set")[figure] == metrics[f"test_{figure}"] > 0.95
    assert "(test split, 20 examples)" in command("evaluate", run, "set").stdout
    assert "(test split, 20 examples)" in Path(run, "report.html").read_text()
    command("export", run, "models/m")
    files = [f"set/{i}.png" for i in range(4)]
    with cnnkit.serving.serve("models", port=0, engine="embedded") as server:
        for target in (run, server.urls["m"]):
            assert [row[key] for row in as_json("predict", target, *files)] == expected
    assert key.capitalize() in command("predict", run, *files).stdout


def test_plain_fit_gives_a_number_in_its_own_units_and_stores_them():
    data = cnnkit.data.load((PICTURES, COSTS))
    own = keras.Sequential([keras.Input((8, 8, 1)), keras.layers.Flatten(), keras.layers.Dense(1)])
    model = cnnkit.describe(own, data.task, scaling="-1..1")
    model.compile(keras.optimizers.Adam(0.01), jit_compile=False)
    model.fit(cnnkit.data.pipeline(data.train, model, 8), epochs=6, verbose=0)
    model.save("model.keras")
    assert_close(
        keras.saving.load_model("model.keras").predict(PICTURES, verbose=0)[:, 0], COSTS, 0.06
    )
    # Its head has now learned deviations from the mean, which `describe` must take as they are.
    again = cnnkit.describe(own, data.task, scaling="-1..1")
    assert_close(again(PICTURES), own(PICTURES / 127.5 - 1))
    with pytest.raises(CnnkitError, match=r"gives one class.*has a number.*data.task"):
        cnnkit.data.pipeline(data.train, tiny_classifier(2))


def test_labels_are_matched_by_name_and_thresholds_are_stored():
    data = cnnkit.data.load((PICTURES, FLAGS), class_names=["left", "right"])
    own = keras.Sequential(
        [keras.Input((8, 8, 1)), keras.layers.Flatten(), keras.layers.Dense(3, "sigmoid")]
    )
    model = cnnkit.describe(own, ["right", "top", "left"], "-1..1", task="labels")
    _, targets = next(iter(cnnkit.data.pipeline(data.train, model, shuffle=False)))
    assert (targets.numpy()[:, [2, 0]] == FLAGS[data.train.rows[:64]]).all()
    cnnkit.train(model, data, cnnkit.Recipe((cnnkit.Stage(2, 8, 0.02),)), verbose=False)
    assert len(model.spec.output.thresholds) == 3
    assert cnnkit.evaluate(model, data).f1 == 1


def test_sentences_and_sounds_take_both_tasks():
    texts = [f"w{i} {'red ' * left}{'big ' * right}" for i, (left, right) in enumerate(FLAGS)]
    model = cnnkit.train("textcnn", (texts, FLAGS), epochs=3, verbose=False)
    assert cnnkit.predict(model, ["red big", "big"])[1].labels == ["1"]
    write_sounds("sounds", {"300.5": 300, "900.5": 900}, 4)
    data = cnnkit.data.load("sounds", task="number")
    model = cnnkit.models.musicnet(data.task, (2000,), sample_rate=8000)
    model.get_layer("head").set_weights([np.zeros((2048, 1)), np.ones(1)])
    assert cnnkit.predict(model, "sounds/300.5/300.50.wav")[0].value == pytest.approx(
        data.train.targets.mean() + data.train.targets.std()
    )
