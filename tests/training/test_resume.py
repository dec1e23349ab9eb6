from pathlib import Path

import keras
import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError
from cnnkit.training import Resume
from tests.helpers import Interrupt, pixels, tiny_classifier


def fit(folder, interrupt_at=None, units=2, seed=0):
    """Labels are noise, so the validation loss stalls and every callback has work to do."""
    keras.utils.set_random_seed(seed)
    data = cnnkit.data.load((pixels(60, 8, 8, 3), np.arange(60) % 2), 0.3)
    model = tiny_classifier(units, keras.layers.Dropout(0.3))
    model.compile(keras.optimizers.Adam(0.03), jit_compile=False)
    callbacks = [
        Resume(folder),
        keras.callbacks.ReduceLROnPlateau(patience=2, factor=0.5),
        keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True),
        keras.callbacks.CSVLogger(f"{folder}.csv"),
        Interrupt(interrupt_at),
    ]
    train = cnnkit.data.pipeline(data.train, model, 8, [cnnkit.augment.RandomFlip()])
    validation = cnnkit.data.pipeline(data.validation, model)
    history = model.fit(
        train, validation_data=validation, epochs=30, callbacks=callbacks, verbose=0
    )
    return history.history, [weight.tolist() for weight in model.get_weights()]


def test_plain_fit_resumes_exactly():
    history, weights = fit("whole")
    assert 6 <= len(history["loss"]) < 30
    assert len(set(history["learning_rate"])) > 1
    with pytest.raises(KeyboardInterrupt):
        fit("broken", interrupt_at=len(history["loss"]) - 2)
    assert fit("broken", seed=1) == (history, weights)
    assert Path("broken.csv").read_text() == Path("whole.csv").read_text()
    assert fit("broken", seed=2) == (history, weights)
    with pytest.raises(CnnkitError, match="another model"):
        fit("broken", units=3)


def test_nan_brings_back_the_last_good_epoch():
    model, x = tiny_classifier(2), pixels(4, 8, 8, 3).astype("float32")
    model.compile("sgd", jit_compile=False)
    model.fit(x, np.arange(4) % 2, callbacks=[Resume("backup")], verbose=0)
    good = model.get_weights()[0]
    with pytest.raises(CnnkitError, match=r"NaN.*epoch 2"):
        model.fit(x * np.nan, np.arange(4) % 2, epochs=3, callbacks=[Resume("backup")], verbose=0)
    assert (model.get_weights()[0] == good).all()
