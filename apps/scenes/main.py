"""Label every pixel of your own scenes, beside the commonest class at each place."""

import argparse

import cnnkit
from apps import running
from cnnkit.data import Split
from cnnkit.training import MaskEvaluation

# isort: split
import numpy as np


def commonest_at_each_place(model: cnnkit.Model, train: Split, test: Split) -> MaskEvaluation:
    classes = np.arange(len(train.class_names))

    def tally(split: Split) -> np.ndarray:
        batches = cnnkit.data.pipeline(split, model, 8).as_numpy_iterator()
        return np.asarray(sum((masks[..., None] == classes).sum(0) for _, masks in batches))

    guesses, truths = tally(train).argmax(-1), tally(test)
    counts = np.array([truths[guesses == guess].sum(0) for guess in classes]).T
    masks = (mask for _, batch in cnnkit.data.pipeline(test, model, 8) for mask in batch.numpy())
    by_picture = np.array([((m == guesses).sum(), np.isin(m, classes).sum()) for m in masks])
    return MaskEvaluation(train.class_names, counts, len(test), test.name, by_picture)


def job(given: argparse.Namespace) -> None:
    data = cnnkit.data.load(given.data)
    model, test = (
        running.train(given, "scenenet", data, flip=given.flip or None),
        running.held_out(data),
    )
    running.export(given, model)
    results = {
        "scenenet": cnnkit.evaluate(model, test),
        "the commonest class at each place": commonest_at_each_place(model, data.train, test),
    }
    for name, result in results.items():
        figures = result.accuracy, test.name, result.examples, result.interval
        print(
            f"{name}: {cnnkit.training.accuracy_in_words(*figures)} of the pixels,",
            f"and {result.mean_iou:.2%} mean IoU",
        )
    running.save(cnnkit.plots.overlays(model, test), given.out / "overlays.png")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder of images/ and masks/, with or without splits")
    parser.add_argument("--flip", action="store_true", help="if mirroring changes no pixel's class")
    running.add_training(parser, "scenes")
    running.run(parser, arguments, job)


if __name__ == "__main__":
    main()
