"""From a folder of labelled photos to a served answer, with plain `compile` and `fit`."""

import argparse
from dataclasses import replace
from pathlib import Path

import cnnkit
from apps import running
from cnnkit.augment import PCAColor, RandomFlip, RandomWarp
from cnnkit.progress import printable

# isort: split
import keras


def job(given: argparse.Namespace) -> None:
    data = cnnkit.data.load(given.photos)
    for item in data.skipped:
        print(printable(f"Skipped {item.path}: {item.reason}"))
    model = cnnkit.models.alexnet(data.class_names, (given.size, given.size, 3))
    model.spec = replace(model.spec, input=model.spec.image.whole())  # The paper takes the centre.
    cnnkit.adapt(model, data.train)

    augment = [RandomWarp(), PCAColor.fit(data.train), *[RandomFlip()] * given.flip]
    batches = cnnkit.data.pipeline(data.train, model, batch_size=32, augment=augment)
    rate = keras.optimizers.schedules.CosineDecay(2e-4, given.epochs * len(batches))
    model.compile(keras.optimizers.Adam(rate), metrics=["accuracy"])
    validation = data.validation and cnnkit.data.pipeline(data.validation, model)
    model.fit(batches, validation_data=validation, epochs=given.epochs)
    if data.test:
        result = cnnkit.evaluate(model, data.test)
        print(
            "Accuracy:", cnnkit.training.accuracy_in_words(result.accuracy, "test", result.examples)
        )

    cnnkit.export(model, given.out)
    with cnnkit.serving.serve(given.out, port=0, engine="embedded") as server:
        for answer in cnnkit.predict(server.urls[given.out.name], given.query):
            if not answer.error:
                print(printable(f"{answer.input}: {answer.label} ({answer.score:.0%})"))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", help="a folder with a subfolder for each class")
    parser.add_argument("query", nargs="+", help="photos to classify at the end")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--size", type=int, default=227, help="the side of the network's input")
    parser.add_argument("--flip", action="store_true", help="if mirroring changes no photo's class")
    parser.add_argument("--out", type=Path, default=Path("saved_models/photos"))
    running.run(parser, arguments, job)


if __name__ == "__main__":
    main()
