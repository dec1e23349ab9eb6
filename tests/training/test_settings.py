"""What a recipe states is what runs."""

from dataclasses import replace

import keras
import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError, Recipe, Stage
from cnnkit.tasks import Vector
from cnnkit.training import methods, optimizers, recipes
from tests.helpers import SMALL_SHAPES, TRAINED, pixels, tiny_classifier

DATA = pixels(40, 8, 8, 3), [0, 1] * 20
KINDS = {
    "adam": "Adam",
    "muon": "Muon",
    "adadelta": "Adadelta",
    "momentum": "Momentum",
    "nesterov": "Momentum",
}


def check(stage, model):
    methods.require_all_read(stage, model.spec)
    method, task = methods.for_stage(model, stage), model.spec.output
    rate, callbacks = optimizers.schedule_for(stage, 100, task)
    method.prepare(model, stage, rate, 100)
    optimizer, rates = method.optimizer, np.atleast_1d(stage.learning_rate)
    if callable(rate):
        peaks = [float(rate(step)) for step in (0, 5 * stage.epochs, 100 * stage.epochs - 1)]
        first_and_last = (peaks[0], peaks[2]) if rates[1:].size else (peaks[1], peaks[2])
        assert first_and_last == pytest.approx(
            (rates[0], rates[-1] * bool(rates[1:].size)), abs=rates[0] / 50
        )
    else:
        assert (rate, len(callbacks)) == (stage.learning_rate, stage.schedule == "plateau")
    if "optimizer" in method.reads:
        assert type(optimizer).__name__ == KINDS[stage.optimizer]
        assert (getattr(optimizer, "l2", optimizer.weight_decay) or 0) == stage.weight_decay
        assert getattr(optimizer, "rate_factors", {}) == stage.rate_factors
        assert getattr(optimizer, "nesterov", False) == (stage.optimizer in ("nesterov", "muon"))
    if method.supervised:
        for name, default in (("smoothing", 0), ("temperature", 1), ("pull", 0)):
            assert getattr(method.loss, name, default) == getattr(stage, name)
        by_name = {"rbf_map": "RBFMaximumAPosteriori", "tanh_mse": "SquashedSquaredError"}
        assert by_name.get(stage.loss, "Cross") in type(method.loss).__name__


@pytest.mark.parametrize("name", TRAINED)
def test_every_recipe_of_every_network(name, small_backbones):
    model, names = (
        cnnkit.models.build(name, 2, SMALL_SHAPES.get(name)),
        cnnkit.models.info(name).recipes,
    )
    for recipe in (*names, "head", "finetune"):
        spec = replace(model.spec, pretrained=recipe not in names)
        for stage in recipes.resolve(recipe, spec).stages:
            if stage.method != "ridge":
                check(stage, model)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"damping": 0.1}, "damping"),
        ({"rate_factors": {"bias": 2}}, "rate_factors"),
        ({"loss": "tanh_mse", "smoothing": 0.1}, "smoothing"),
        ({"method": "levenberg_marquardt", "optimizer": "muon"}, "optimizer"),
        ({"train_from": "scores", "augment": {"warp": {}}}, "augment"),
        ({"learning_rate": (0.1, 0.2), "schedule": "plateau"}, "schedule"),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(settings, named):
    with pytest.raises(CnnkitError, match=f"`{named}` would have no effect"):
        cnnkit.train(tiny_classifier(2), DATA, Recipe((Stage(1, 8, **settings),)))


def test_a_model_of_vectors_keeps_its_best_epoch_and_callbacks_get_the_whole_model():
    data = cnnkit.data.load(DATA)
    train, validation = (
        s.with_vectors(np.ones((len(s), 3))) for s in (data.train, data.validation)
    )
    own = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Flatten()])
    model = cnnkit.describe(own, Vector(3), "0..1")

    def spoil(epoch, logs):
        if epoch == 2:
            model.set_weights([-weight for weight in model.get_weights()])

    callbacks = [
        keras.callbacks.LambdaCallback(on_epoch_begin=spoil),
        keras.callbacks.ModelCheckpoint("last.keras"),
    ]
    recipe = Recipe((Stage(3, 8, (0.01, 0.01, 0.0)),))
    cnnkit.train(
        model, replace(data, train=train, validation=validation), recipe, callbacks=callbacks
    )
    assert (
        cnnkit.evaluate("last.keras", validation).cosine
        < 0
        < 0.5
        < cnnkit.evaluate(model, validation).cosine
    )


def test_a_pipeline_shuffles_as_it_is_told():
    data, model = cnnkit.data.load((DATA[0], np.arange(40) // 20), 0.5), tiny_classifier(2)
    for split, shuffle in ((data.train, False), (data.validation, True)):
        _, labels = next(iter(cnnkit.data.pipeline(split, model, shuffle=shuffle)))
        assert (labels.numpy() != split.labels).any() == shuffle


def test_a_loss_for_another_task_is_refused():
    with pytest.raises(CnnkitError, match=r"'rbf_map', is not for a model that gives a number"):
        cnnkit.train("lenet5", (DATA[0], np.arange(40) + 0.5), "paper")
