"""Recipes on PyTorch and JAX. `make test-backends` runs these with each."""

from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError, Recipe, Stage
from cnnkit.training import methods
from tests.helpers import (
    SMALL_SHAPES,
    TRAINED,
    Interrupt,
    assert_close,
    data_and_example,
    pixels,
    tiny_classifier,
    write_photos,
)

pytestmark = pytest.mark.skipif(
    keras.backend.backend() == "tensorflow", reason="This is TensorFlow."
)
RECIPES = [(name, recipe) for name in TRAINED for recipe in cnnkit.models.info(name).recipes]


@pytest.mark.parametrize(("name", "recipe"), RECIPES)
def test_every_recipe_trains_or_is_refused(name, recipe, small_backbones):
    own = cnnkit.models.info(name).recipes[recipe]
    own = replace(
        own, stages=tuple(replace(stage, epochs=1, least_steps=1) for stage in own.stages)
    )
    model = cnnkit.models.build(name, 2, SMALL_SHAPES.get(name))
    data, _ = data_and_example(model.spec)
    if any(methods.of(stage).needs_tensorflow for stage in own.stages):
        with pytest.raises(CnnkitError, match=r"method '\w+' needs .* KERAS_BACKEND=tensorflow"):
            cnnkit.train(model, data, own, out="run")
        assert not Path("run/run.json").exists()
        return
    before = model.trainable_weights[-2].numpy()
    own = replace(
        own,
        stages=tuple(
            replace(s, schedule="constant") if s.schedule == "plateau" else s for s in own.stages
        ),
    )
    cnnkit.train(model, data, own, validation_fraction=0, verbose=False)
    assert (model.trainable_weights[-2].numpy() != before).any()
    assert 0 <= cnnkit.evaluate(model, data, split="all").accuracy <= 1


@pytest.mark.parametrize("optimizer", ["adam", "muon", "momentum"])
def test_an_interrupted_run_ends_as_a_whole_one(optimizer):
    data = (pixels(60, 8, 8, 3), np.arange(60) % 2)
    recipe = Recipe((Stage(epochs=4, batch_size=8, optimizer=optimizer, augment={"flip": {}}),))

    def weights(out, stop_at=None):
        keras.utils.set_random_seed(0)
        model = tiny_classifier(
            2, keras.layers.Dense(16), keras.layers.Dropout(0.3), keras.layers.Dense(16)
        )
        stop = Interrupt(0)
        stop.epoch = stop_at and np.int64(stop_at)  # Not a plain value, so no setting of the run.
        cnnkit.train(model, data, recipe, out=out, verbose=False, callbacks=[stop])
        return np.concatenate(model.get_weights(), axis=None), Path(out, "history.csv").read_text()

    whole = weights("whole")
    with pytest.raises(KeyboardInterrupt):
        weights("broken", stop_at=2)
    resumed = weights("broken")
    assert (resumed[0] == whole[0]).all()
    assert resumed[1] == whole[1]


@pytest.mark.whole_report
def test_a_run_is_reported_and_exported_under_tensorflow(few_digits, digit_files, capsys):
    model = cnnkit.train("lenet5", few_digits, epochs=5, out="run")
    notes = capsys.readouterr().err
    assert f"with {cnnkit.backend.name()}" in notes
    assert "The report has no" not in notes
    assert cnnkit.evaluate("run", few_digits).accuracy > 0.8
    ours, served = (
        cnnkit.predict(own, digit_files[0]) for own in (model, cnnkit.export(model, "models/m"))
    )
    assert_close(*(np.array([a.probabilities for a in own]) for own in (served, ours)), 1e-3)
    assert [a.unknown for a in served] == [a.unknown for a in ours]
    assert cnnkit.features(model, digit_files[0]).shape == (12, 84)
    with pytest.raises(CnnkitError, match="whole repository"):
        cnnkit.export("run", "models")


@pytest.mark.parametrize("name", ["resnet18", "vgg11"])
def test_a_head_and_then_the_backbone_learn(name, small_backbones):
    cnnkit.models.build(name, 3, (32, 32, 3)).save("start.keras")
    photos = write_photos("photos", {"red": 12, "blue": 6})
    model = cnnkit.train(name, photos, "finetune", 1, weights="start.keras", verbose=False)
    assert cnnkit.predict(model, "photos/blue/0.jpg")[0].label == "blue"


@pytest.mark.parametrize("task", ["labels", "number"])
def test_the_other_tasks(task):
    flags = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 30)
    pictures = (flags[:, None].repeat(8, 1).repeat(4, 2) * 150 + pixels(120, 8, 8) // 4).astype(
        "uint8"
    )
    data = (pictures, flags if task == "labels" else flags @ [3.5, 1])
    model = cnnkit.train("lenet1", data, epochs=8, verbose=False, task=task)
    assert cnnkit.evaluate(model, data).quality > 0.9
