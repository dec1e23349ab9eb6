"""ONNX and LiteRT files, run in their own runtimes."""

import json
import re
import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import soundfile
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import cnnkit
from cnnkit import CnnkitError, layers
from cnnkit.ops import placement, resizing
from tests.helpers import (
    ROOT,
    assert_close,
    noise,
    pixels,
    scene,
    tiny_classifier,
    tone,
    write_photos,
)

both_formats = pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
SIDES = st.tuples(st.integers(1, 40), st.integers(1, 40))


@given(SIDES, SIDES)
def test_resizing_by_gathering_is_tensorflows(given_size, size):
    images = tf.constant(pixels(2, *given_size, 3))
    assert_close(resizing.by_gathering(images, size), tf.image.resize(images, size, antialias=True))


def network(classes, **options):
    own = [
        layers.Conv2D(8, 3, activation="gelu"),
        layers.MaxPooling2D(),
        layers.Conv2D(600, 3, activation="relu"),
    ]
    model = keras.Sequential(
        [keras.Input((12, 12, 3)), *own, keras.layers.Flatten(), layers.Dense(len(classes))]
    )
    return cnnkit.describe(model, classes, "-1..1", **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("portable")
    counts = {f"{split}/{colour}": 12 for split in ("train", "test") for colour in ("red", "blue")}
    recipe = cnnkit.Recipe((cnnkit.Stage(epochs=3, batch_size=8, learning_rate=0.01),))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CNNKIT_CACHE", str(root / "cache"))
        patch.setattr("cnnkit.plots.report._of_the_network", lambda *_: ())
        photos = write_photos(root / "photos", counts)
        cnnkit.train(
            network(["blue", "red"], resize=(14, 14)),
            photos,
            recipe,
            out=root / "run",
            verbose=False,
        )
    return root / "run"


@pytest.fixture(scope="module", params=[".onnx", ".tflite"])
def file(request, run):
    return cnnkit.export(run, run.with_name(f"photos{request.param}"))


def assert_answers_alike(file, model, inputs):
    for theirs, ours in zip(
        cnnkit.predict(file, inputs), cnnkit.predict(model, inputs), strict=True
    ):
        assert theirs.outputs.keys() == ours.outputs.keys()
        for key, value in ours.outputs.items():
            is_number = np.asarray(value).dtype.kind == "f"
            assert theirs.outputs[key] == (pytest.approx(value, abs=2e-3) if is_number else value)


def test_a_file_answers_as_its_run_does_at_any_size(file, run):
    pictures = [scene(0).resize(size) for size in ((5, 9), (14, 14), (300, 41))]
    assert_answers_alike(file, run, [*pictures, run.with_name("photos") / "test/red/0.jpg"])
    assert [answer.unknown for answer in cnnkit.predict(file, pictures[:1])] == [True]


def test_evaluate_takes_a_file_and_leaves_out_what_it_has_seen(file, run):
    photos = run.with_name("photos")
    assert cnnkit.evaluate(file, photos).summary() == cnnkit.evaluate(run, photos).summary()
    assert (
        cnnkit.evaluate(file, photos / "train").examples
        == cnnkit.evaluate(run, photos / "train").examples
        < 24
    )


def test_the_manuals_lines_need_no_cnnkit(file, run):
    blocks = re.findall(r"```py\n(.*?)```", (ROOT / "docs/portable.md").read_text(), re.S)
    (block,) = [block for block in blocks if f"photos{file.suffix}" in block]
    Path(file.name).write_bytes(file.read_bytes())
    Image.new("RGB", (50, 30), (220, 30, 30)).save("new.jpg")
    exec(block, names := {})
    assert "cnnkit" not in block
    assert names["labels"] == ["blue", "red"]
    assert names["probabilities"].argmax() == 1


@both_formats
def test_int8_is_measured_on_the_runs_own_data(suffix, run, command):
    result = json.loads(command("export", run, f"small{suffix}", "--int8", "--json").stdout)
    assert result["float32"] == result["int8"]
    assert (result["int8"]["split"], result["int8"]["examples"], result["int8"]["accuracy"]) == (
        "test",
        24,
        1,
    )
    small, exact = (cnnkit.predict(own, scene(1))[0].probabilities for own in (result["path"], run))
    assert small != exact
    assert small == pytest.approx(exact, abs=0.05)


def test_int8_that_loses_over_a_point_is_refused_and_replaces_nothing():
    # The class is in a difference that is far smaller than one of 256 steps.
    first, last = layers.Conv2D(2, 1), layers.Dense(2)
    own = keras.Sequential([keras.Input((1, 1, 3)), first, keras.layers.Flatten(), last])
    first.set_weights([np.reshape([1, 0, 0, 1e-4, 0, 0], (1, 1, 3, 2)), np.zeros(2)])
    last.set_weights([np.array([[0, 0], [-1e4, 1e4]]), np.zeros(2)])
    pictures = pixels(80, 1, 1, 3)
    labels = (pictures[:, 0, 0, 1] > 127).astype(int)
    model = cnnkit.describe(own, 2, "-1..1")
    before = cnnkit.export(model, "kept.tflite").read_bytes()
    with pytest.raises(CnnkitError, match=r"loses \d+\.\d points.*float32: 100.00%.*int8: "):
        data = ((pictures[:40], labels[:40]), (pictures[40:], labels[40:]))
        cnnkit.export(model, "kept.tflite", int8=True, data=data)
    assert [path.read_bytes() for path in Path().glob("*kept*")] == [before]


@both_formats
@pytest.mark.parametrize("task", ["Labels", "Number", "Mask"])
def test_every_task(task, suffix):
    names = ["weight"] if task == "Number" else ["\u00e4, 'b'", "c"]
    model = cnnkit.models.lenet1(getattr(cnnkit.tasks, task).of(names))
    assert_answers_alike(
        cnnkit.export(model, f"m{suffix}"), model, [scene(0), scene(1).resize((20, 60))]
    )


def test_a_drawn_digit_is_found_inside_the_file(mnist_model, digit_files):
    digit = Image.open(digit_files[0][0])
    page = Image.new("L", (200, 150), 255)
    page.paste(digit.resize((84, 84)).point(lambda value: 255 - value), (100, 20))
    answers = cnnkit.predict(cnnkit.export(mnist_model, "digits.tflite"), [digit, page])
    assert [answer.label for answer in answers] == [digit_files[2][0]] * 2


@both_formats
def test_sentences_export_with_their_vocabulary(suffix):
    model = cnnkit.models.textcnn(vocabulary=["a", "fine", "film"])
    file = cnnkit.export(model, f"m{suffix}")
    assert_answers_alike(file, model, ["A fine film!", "film"])
    if suffix == ".tflite":
        assert json.loads(zipfile.ZipFile(file).read("vocabulary.json")) == ["a", "fine", "film"]


def test_a_sound_is_answered_from_all_of_its_stretches():
    model = cnnkit.models.musicnet(2, (2000,), sample_rate=8000)
    soundfile.write("long.wav", np.r_[tone(300, 0.5), tone(900, 0.5)], 8000)
    assert_answers_alike(cnnkit.export(model, "m.tflite"), model, ["long.wav"])


def test_the_forms_for_other_runtimes_equal_the_usual_ones():
    top = layers.CompetitiveOutput(3, cells=5, mixed=3)
    top.build((None, 6))
    top.references.assign(abs(noise(3, 5, 6)))
    for layer, x in (
        (top, abs(noise(4, 6, seed=1))),
        (layers.LogMelSpectrogram(8000, 16, 32, 8), noise(2, 64)),
    ):
        with placement.converting():
            converted = layer(x)
        assert_close(converted, layer(x))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("export RUN models/m --int8", "ends in .onnx or .tflite"),
        ("export RUN m.onnx --ten-crop", "is for a SavedModel"),
        ("export RUN m.onnx --data digits", "only for `--int8`"),
        ("export lenet5 m.onnx --int8", "with `--data`"),
        ("export RUN cut.onnx", "will not be replaced"),
        ("predict gone.onnx cut.onnx", "gone.onnx does not exist"),
        ("predict cut.onnx cut.onnx", "cut.onnx is damaged"),
        ("evaluate cut.tflite digits", "cut.tflite is damaged"),
    ],
)
def test_errors_are_one_line(words, message, run, command):
    for name in ("cut.onnx", "cut.tflite"):
        Path(name).write_text("no model")
    result = command(*words.replace("RUN", str(run)).split())
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("suffix", "module", "extra"),
    [(".onnx", "tf2onnx", "onnx"), (".tflite", "ai_edge_litert", "litert")],
)
def test_a_missing_extra_is_named(suffix, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(CnnkitError, match=rf"pip install \"\.\[{extra}\]\""):
        cnnkit.export("lenet5", f"m{suffix}")


def test_what_cannot_be_converted_is_refused():
    with pytest.raises(CnnkitError, match="only a SavedModel"):
        cnnkit.export(cnnkit.models.tracknet(), "m.onnx")
    odd = tiny_classifier(2, keras.layers.Lambda(lambda x: tf.math.digamma(x + 3)))
    with pytest.raises(CnnkitError, match="does not have the op Digamma"):
        cnnkit.export(odd, "m.onnx")
    assert not [*Path().glob("*m.onnx*"), *Path().glob(".*")]
