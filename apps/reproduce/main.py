"""Reproduce a row of docs/results.md. The test split is read once, after training."""

import argparse
import json
import os
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import cnnkit


@dataclass(frozen=True)
class Row:
    network: str
    recipe: str
    data: str
    seeds: int
    paper: str


ROWS = {
    "lenet5-paper": Row("lenet5", "paper", "mnist", 3, "0.95%"),
    "lenet5-distorted": Row("lenet5", "paper_distorted", "mnist", 3, "0.8%"),
    "lenet5-best": Row("lenet5", "best", "mnist", 1, "none"),
    "lenet1": Row("lenet1", "fast", "mnist", 1, "1.7%"),
    "lenet4": Row("lenet4", "fast", "mnist", 1, "1.1%"),
    "lecun89": Row("lecun89", "fast", "usps", 3, "5.0%"),
    "lecun89-paper": Row("lecun89", "paper", "usps", 3, "5.0%"),
    "dbn": Row("dbn", "fast", "mnist", 1, "1.25%"),
}


def reproduce(name: str, data: Path, seeds: list[int] | None, out: Path) -> None:
    row, errors = ROWS[name], []
    # As in the papers, every training example is trained on, and the last epoch's weights count.
    loaded = cnnkit.data.load(data / row.data, validation_fraction=0)
    for seed in seeds or range(row.seeds):
        run = out / f"{name}-{seed}"
        cnnkit.train(row.network, loaded, row.recipe, seed=seed, out=run)
        metrics = json.loads((run / "metrics.json").read_bytes())
        errors.append(1 - metrics["test_accuracy"])
        print(
            f"{name}, seed {seed}: {errors[-1]:.2%} error in {metrics['train_seconds']:.0f} s",
            flush=True,
        )
    print(f"{name}: {mean(errors):.2%} mean error (paper: {row.paper})")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=ROWS)
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("CNNKIT_DATA", "."),
        help="the folder that holds mnist/ and usps/",
    )
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--out", type=Path, default=Path("runs"))
    given = parser.parse_args(arguments)
    try:
        reproduce(given.row, given.data, given.seeds, given.out)
    except cnnkit.CnnkitError as error:
        parser.exit(1, f"Error: {error}\n")


if __name__ == "__main__":
    main()
