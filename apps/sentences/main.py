"""Classify your own sentences with Kim's network, beside a bag of words and an LSTM."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cnnkit
from apps import running
from cnnkit.data import Data, Split

# isort: split
import keras
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline


def bag_of_words(train: Split, test: Split) -> float:
    model = make_pipeline(TfidfVectorizer(token_pattern=r"\S+"), LogisticRegression(C=4))
    return model.fit(train.texts(), train.labels).score(test.texts(), test.labels)


def lstm(train: Split, test: Split, like: cnnkit.Model) -> float:
    """Stock Keras, with the textcnn's words, embedding size and batches."""
    words, epochs = len(like.spec.input.vocabulary) + 2, 3
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.layers.Embedding(words, 300, mask_zero=True),
            keras.layers.LSTM(100),
            keras.layers.Dropout(0.5),
            keras.layers.Dense(len(train.class_names), "softmax"),
        ]
    )
    batches = cnnkit.data.pipeline(train, like, 64)
    rate = keras.optimizers.schedules.CosineDecay(1.5e-3, epochs * len(batches))
    model.compile(
        keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    model.fit(batches, epochs=epochs, shuffle=False, verbose=0)
    return model.evaluate(cnnkit.data.pipeline(test, like), verbose=0)[1]


def folds(data: Data, count: int) -> Iterator[tuple[Data, Split]]:
    whole = data.train
    if not 2 <= count <= np.bincount(whole.labels).min():
        raise cnnkit.CnnkitError("`--folds` must be from 2 to the size of the smallest class.")
    # Copies of a sentence stay in one fold.
    folder = StratifiedGroupKFold(count, shuffle=True, random_state=0)
    for train, test in folder.split(whole.rows, whole.labels, whole.identities()):
        yield replace(data, train=whole.subset(train), validation=None), whole.subset(test, "test")


def job(given: argparse.Namespace) -> None:
    data = cnnkit.data.load(
        given.data, 0 if given.folds else None, encoding=given.encoding, kind="text"
    )
    model = running.train(given, "textcnn", data, vectors=given.vectors)
    running.export(given, model)
    results: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def timed(name: str, method: Callable[..., float], *arguments: object) -> None:
        started = time.perf_counter()
        results[name].append((method(*arguments), time.perf_counter() - started))

    def textcnn(part: Data, test: Split) -> float:
        nonlocal model
        if given.folds:
            model = cnnkit.train(
                "textcnn", part, epochs=given.epochs, vectors=given.vectors, verbose=False
            )
        return cnnkit.evaluate(model, test).accuracy

    for part, test in folds(data, given.folds) if given.folds else [(data, running.held_out(data))]:
        timed("textcnn", textcnn, part, test)
        timed("bag of words", bag_of_words, part.train, test)
        if given.lstm:
            timed("LSTM", lstm, part.train, test, model)
    means = {name: np.mean(rows, 0) for name, rows in results.items()}
    measured = data.train if given.folds else running.held_out(data)
    counted = "cross-validation" if given.folds else measured.name, len(measured)
    scores = {name: row[0] for name, row in means.items()}
    running.compare(scores, "accuracy", given.out / "accuracy.png", counted)
    if given.folds:
        print("Seconds for each fold:", ", ".join(f"{n} {row[1]:.1f}" for n, row in means.items()))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a CSV, TSV or JSON Lines file, or a file for each class")
    parser.add_argument("--encoding", default="utf-8")
    parser.add_argument("--vectors", type=Path, help="a word2vec or GloVe text file")
    parser.add_argument("--folds", type=int, help="cross-validate on the training sentences")
    parser.add_argument("--lstm", action="store_true", help="also train a Keras LSTM")
    running.add_training(parser, "sentences")
    running.run(parser, arguments, job)


if __name__ == "__main__":
    main()
