"""Reproduce a row of docs/results.md. The test split is read once, after training."""

import argparse
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import cnnkit
from apps import running
from apps.reproduce import five_digits, pooling, sparse_autoencoder


@dataclass(frozen=True)
class Row:
    network: str
    recipe: str
    data: str
    seeds: int
    paper: str
    # By default, as in the papers, every training example is trained on and the last weights count.
    validation_fraction: float | None = 0


ROWS = {
    "lenet5-paper": Row("lenet5", "paper", "mnist", 3, "0.95%"),
    "lenet5-distorted": Row("lenet5", "paper_distorted", "mnist", 3, "0.8%"),
    "lenet5-best": Row("lenet5", "best", "mnist", 1, "none"),
    "lenet1": Row("lenet1", "fast", "mnist", 1, "1.7%"),
    "lenet4": Row("lenet4", "fast", "mnist", 1, "1.1%"),
    "lecun89": Row("lecun89", "fast", "usps", 3, "5.0%"),
    "lecun89-paper": Row("lecun89", "paper", "usps", 3, "5.0%"),
    "dbn": Row("dbn", "fast", "mnist", 1, "1.25%"),
    "neocognitron": Row("neocognitron", "fast", "mnist", 1, "none", None),
    "nin-mnist": Row("nin", "mnist", "mnist", 1, "0.47%", None),
    "nin-cifar": Row("nin", "fast", "cifar10-part", 1, "10.41%, from five times the data", None),
    "zfnet": Row("zfnet", "fast", "flowers", 1, "none", None),
    "googlenet": Row("googlenet", "fast", "flowers", 1, "none", None),
}
EXPERIMENTS: dict[str, Callable[[argparse.Namespace], None]] = {
    "five-digits": lambda given: five_digits.job(given.seeds or range(5)),
    "sparse-autoencoder": lambda given: sparse_autoencoder.job(
        given.data / "cifar10-part", given.out
    ),
    "pooling": lambda given: pooling.job(given.data / "cifar10-part", given.out),
}


def reproduce(given: argparse.Namespace) -> None:
    name, row, errors = given.row, ROWS[given.row], []
    loaded = cnnkit.data.load(given.data / row.data, row.validation_fraction)
    if loaded.test is None:
        raise cnnkit.CnnkitError(f"{given.data / row.data} has no test split.")
    for seed in given.seeds or range(row.seeds):
        run = given.out / f"{name}-{seed}"
        cnnkit.train(row.network, loaded, row.recipe, seed=seed, out=run)
        metrics = json.loads((run / "metrics.json").read_bytes())
        errors.append(1 - metrics["test_accuracy"])
        accuracy = cnnkit.training.accuracy_in_words(
            1 - errors[-1], "test", metrics["test_examples"]
        )
        print(f"{name}, seed {seed}: {accuracy} in {metrics['train_seconds']:.0f} s", flush=True)
    print(f"{name}: {mean(errors):.2%} mean error (paper: {row.paper})")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=[*ROWS, *EXPERIMENTS])
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("CNNKIT_DATA", "."),
        help="the folder that holds mnist/, usps/, cifar10-part/ and flowers/",
    )
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--out", type=Path, default=Path("runs"))
    running.run(parser, arguments, lambda given: EXPERIMENTS.get(given.row, reproduce)(given))


if __name__ == "__main__":
    main()
