"""Kernels learned with no labels: a softmax on their pooled features, beside one on raw pixels."""

from pathlib import Path

import keras
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cnnkit
from apps import running

PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1)


def softmax_accuracy(features: list[np.ndarray], labels: list[np.ndarray]) -> float:
    """Take training, validation and test rows. The validation rows choose the penalty."""
    fitted = [
        make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=300, tol=1e-3)).fit(
            features[0], labels[0]
        )
        for c in PENALTIES
    ]
    return max(fitted, key=lambda model: model.score(features[1], labels[1])).score(
        features[2], labels[2]
    )


def job(data: Path, out: Path, filters: int = 400, epochs: int = 30) -> None:
    loaded = cnnkit.data.load(data)
    splits = [loaded.train, loaded.validation or loaded.train, running.held_out(loaded)]
    pixels = [np.concatenate(list(split.pixels())) for split in splits]
    convolution = cnnkit.training.learn_kernels(loaded.train, filters, epochs=epochs)
    running.save(cnnkit.plots.filters(convolution), out / "kernels.png")
    block = (pixels[0].shape[1] - 7) // 3
    pooled = keras.Sequential(
        [
            keras.Input(pixels[0].shape[1:]),
            convolution,
            keras.layers.AveragePooling2D(block),
            keras.layers.Flatten(),
        ]
    )
    labels = [split.labels for split in splits]
    scores = {
        "pooled features": softmax_accuracy([pooled.predict(x, verbose=0) for x in pixels], labels),
        "raw pixels": softmax_accuracy(
            [x.reshape(len(x), -1).astype("float32") for x in pixels], labels
        ),
    }
    running.compare(scores, "test accuracy", out / "sparse_autoencoder.png")
