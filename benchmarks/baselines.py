"""Train a network's `fast` recipe on any data, and set it beside the best of two simple methods.

The better simple method is chosen on the validation split.
"""

import argparse
import time
from typing import Any

import cnnkit
from cnnkit.data import Split
from cnnkit.inputs import ImageInput

# isort: split
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

_THUMBNAILS = ImageInput((28, 28, 3), (28, 28), "stretch")


def simple_methods(kind: str) -> dict[str, Any]:
    if kind == "text":
        return {
            "naive Bayes": make_pipeline(CountVectorizer(), MultinomialNB()),
            "linear SVM": make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC()),
        }
    return {
        "linear": LogisticRegression(C=0.05, max_iter=300),
        "nearest neighbour": KNeighborsClassifier(1),
    }


def plain_inputs(split: Split) -> Any:
    if split.examples.kind == "text":
        return split.texts()
    return np.concatenate([*split.prepared(_THUMBNAILS)]).reshape(len(split), -1) / 255


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="pictures or sentences")
    parser.add_argument("networks", nargs="+")
    parser.add_argument("--split", default="test", choices=("validation", "test"))
    parser.add_argument("--side", type=int, help="build the networks with this smaller input")
    given = parser.parse_args()
    data = cnnkit.data.load(given.data)
    inputs = {name: (plain_inputs(split), split.labels) for name, split in data.splits.items()}
    methods = simple_methods(data.train.examples.kind)
    best = max(methods, key=lambda m: methods[m].fit(*inputs["train"]).score(*inputs["validation"]))
    print(f"{best}: {methods[best].score(*inputs[given.split]):.1%}", flush=True)
    for name in given.networks:
        recipe, started = cnnkit.models.info(name).recipes["fast"], time.perf_counter()
        if given.side:
            build = {**recipe.build, "input_shape": (given.side, given.side, 3)}
            recipe = cnnkit.Recipe(recipe.stages, build, recipe.scaling, recipe.whole_pictures)
        # The simple methods are not balanced either, and the figure is plain accuracy.
        model = cnnkit.train(name, data, recipe, verbose=False, balance=False)
        result = cnnkit.evaluate(model, data, split=given.split)
        print(
            f"{name}: {result.accuracy:.1%} of {result.examples}, in "
            f"{time.perf_counter() - started:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
