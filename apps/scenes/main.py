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
    return MaskEvaluation(train.class_names, counts, len(test))


def job(given: argparse.Namespace) -> None:
    data = cnnkit.data.load(given.data)
    model, test = running.train(given, "scenenet", data), running.held_out(data)
    running.export(given, model)
    results = {
        "scenenet": cnnkit.evaluate(model, test),
        "the commonest class at each place": commonest_at_each_place(model, data.train, test),
    }
    for name, result in results.items():
        print(
            f"{name}: {result.accuracy:.2%} {test.name} pixel accuracy,",
            f"{result.mean_iou:.2%} mean IoU",
        )
    running.save(cnnkit.plots.overlays(model, test), given.out / "overlays.png")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder of images/ and masks/, with or without splits")
    running.add_training(parser, "scenes")
    running.run(parser, arguments, job)


if __name__ == "__main__":
    main()
