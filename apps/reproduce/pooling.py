"""One small network, with each kind of pooling and with ReLU and tanh."""

from collections.abc import Callable
from pathlib import Path

import keras

import cnnkit
from apps import running
from cnnkit import layers

POOLINGS: dict[str, Callable[[], keras.Layer]] = {
    "max": lambda: layers.MaxPooling2D(2),
    "mean": lambda: keras.layers.AveragePooling2D(2),
    "L2": layers.LpPooling2D,
    "stochastic": layers.StochasticPooling2D,
    "mixed": layers.MixedPooling2D,
}


def network(classes: list[str], pooling: str, activation: str) -> cnnkit.Model:
    stack = [keras.Input((32, 32, 3))]
    for maps in (16, 32):
        stack += [layers.Conv2D(maps, 5, activation=activation), POOLINGS[pooling]()]
    stack += [keras.layers.Flatten(), layers.Dense(64, activation), layers.Dense(len(classes))]
    return cnnkit.describe(keras.Sequential(stack), classes, layers.Scaling(120, 64))


def job(data: Path, out: Path, epochs: int = 8) -> None:
    loaded, scores = cnnkit.data.load(data, validation_fraction=0), {}
    recipe = cnnkit.Recipe((cnnkit.Stage(epochs, 64, 2e-3),))
    for activation in ("relu", "tanh"):
        for pooling in POOLINGS:
            keras.utils.set_random_seed(0)
            model = cnnkit.train(
                network(loaded.class_names, pooling, activation), loaded, recipe, verbose=False
            )
            scores[f"{activation}, {pooling}"] = cnnkit.evaluate(model, loaded).accuracy
    running.compare(scores, "test accuracy", out / "pooling.png")
