import io
import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import cnnkit
from cnnkit import layers, plots
from cnnkit.plots import architecture, insides
from tests.helpers import assert_close, convolve, noise, pixels, tiny_classifier


def test_the_deconvnet_equals_unpooling_rectifying_and_filtering_by_hand():
    first, second = layers.Conv2D(2, 2, activation="relu"), layers.Conv2D(1, 2, activation="relu")
    inputs, x = keras.Input((5, 5, 1)), noise(1, 5, 5, 1)
    model = keras.Model(inputs, second(layers.MaxPooling2D(2)(first(inputs))))
    first.set_weights([noise(2, 2, 1, 2, seed=1), np.full(2, 0.5)])
    second.set_weights([noise(2, 2, 2, 1, seed=2), np.full(1, 9.0)])
    maps, top = (convolve(x, first.get_weights()[0])[0] + 0.5).clip(0), float(model(x)[0, 0, 0, 0])
    expected = np.zeros((5, 5, 1))
    for row, column, number in np.ndindex(2, 2, 2):
        window = maps[2 * row : 2 * row + 2, 2 * column : 2 * column + 2, number]
        y, z = np.add(np.unravel_index(window.argmax(), (2, 2)), (2 * row, 2 * column))
        signal = max(top * second.get_weights()[0][row, column, number, 0], 0)
        expected[y : y + 2, z : z + 2] += signal * first.get_weights()[0][..., number]
    assert_close(insides.projections(model, tf.constant(x), second, 1)[0], expected)
    assert first.activation is keras.activations.relu
    assert "call" not in vars(first)


def test_occlusion_finds_the_pixel_that_decides():
    model, picture = tiny_classifier(2), np.zeros((1, 8, 8, 3), "float32")
    kernel = np.zeros((8, 8, 3, 2))
    kernel[1, 6, :, 1] = picture[0, 1, 6] = 255
    model.set_weights([kernel.reshape(-1, 2), np.zeros(2)])
    covered = insides.occluded(model, tf.constant(picture), 1)
    assert covered[1, 6] < 0.01
    assert covered[4:].min() > 0.99


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("lenet5", {"C1": 5, "S2": 6, "C3": 14, "S4": 16, "C5": 32, "F6": None}),
        ("alexnet", {"conv1": 11, "pool1": 19, "conv2": 51, "conv5": 163, "pool5": 195}),
        ("scenenet", {"features": 4 * 46 + 112}),
    ],
)
def test_receptive_fields(name, fields):
    model = cnnkit.models.build(name, 2, include_top=name == "lenet5")
    rows = architecture.rows(model)
    assert {row.name: row.field for row in rows if row.name in fields} == fields
    assert sum(row.weights for row in rows) == sum(
        np.prod(w.shape) for w in model.trainable_weights
    )


def test_drawing_a_batch_does_not_change_the_epochs(digits, mnist_model):
    batches = cnnkit.data.pipeline(digits.validation, mnist_model)
    plots.augmented_batch(batches)
    assert int(batches.epoch) == 0


def test_the_worst_mistake_comes_first(digits, mnist_model):
    result = cnnkit.evaluate(mnist_model, digits.test)
    surest = max(np.flatnonzero(result.labels != result.predicted), key=result.scores.__getitem__)
    title = plots.worst_mistakes(mnist_model, digits.test).axes[0].get_title()
    assert title.startswith(f"{result.labels[surest]}\nas {result.predicted[surest]}")


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.whole_report
def test_a_report_with_a_thousand_awkward_classes_is_small_and_self_contained():
    names = [f"<b>猫$\\{i}$" for i in range(1000)]
    model = tiny_classifier(names, layers.Conv2D(2, 3, activation="relu"))
    cnnkit.train(model, (pixels(2000, 8, 8, 3), names * 2), epochs=1, out="run", verbose=False)
    page = Path("run/report.html").read_text("utf-8")
    assert len(page) < 1 << 20
    assert "<b>猫" not in page
    assert "&lt;b&gt;猫" in page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', page))
    assert {"Feature maps", "Layers", "The first filters"} <= set(re.findall("<h2>(.*)</h2>", page))
    plots.occlusion(model, pixels(8, 8, 3)).savefig(io.BytesIO())


@pytest.mark.whole_report
def test_a_figure_that_cannot_be_drawn_does_not_end_the_run(monkeypatch):
    monkeypatch.setattr(architecture, "rows", lambda model: 1 / 0)
    cnnkit.train(tiny_classifier(2), (pixels(4, 8, 8, 3), [0, 1] * 2), epochs=1, out="run")
    assert "<h2>Layers" not in Path("run/report.html").read_text("utf-8")
    assert Path("run/metrics.json").exists()
