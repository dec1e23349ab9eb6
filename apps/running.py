"""What the applications share: one line for an error, and a folder for what they write."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cnnkit

# isort: split
from matplotlib.figure import Figure


def run(
    parser: argparse.ArgumentParser,
    arguments: list[str] | None,
    job: Callable[[argparse.Namespace], None],
) -> None:
    given = parser.parse_args(arguments)
    try:
        job(given)
    except (cnnkit.CnnkitError, OSError) as error:
        parser.exit(1, f"Error: {error}\n")


def add_training(parser: argparse.ArgumentParser, name: str) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs", name), help="for all results")
    parser.add_argument("--epochs", type=int, help="by default, the recipe's")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier run")


def train(
    given: argparse.Namespace, network: str, data: cnnkit.data.Data, **more: Any
) -> cnnkit.Model:
    """Train into OUT/run. The same command continues it."""
    settings = {"epochs": given.epochs, "out": given.out / "run", "overwrite": given.overwrite}
    return cnnkit.train(network, data, **settings, **more)


def export(given: argparse.Namespace, model: cnnkit.Model) -> Path:
    version = cnnkit.export(model, given.out / "saved_models" / model.name)
    print(f"Exported {version}")
    return version


def held_out(data: cnnkit.data.Data) -> cnnkit.data.Split:
    if not (split := data.test or data.validation):
        raise cnnkit.CnnkitError("The data has too few examples to hold any out.")
    return split


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    print(f"Drew {path}")


def compare(scores: dict[str, float], measure: str, path: Path) -> None:
    """Print and draw each method's score."""
    for name, score in scores.items():
        print(f"{name}: {score:.2%} {measure}")
    figure = Figure(figsize=(6, 0.9 + 0.4 * len(scores)), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(
        axes.barh([*scores][::-1], [100 * s for s in scores.values()][::-1]), fmt=" %.1f"
    )
    axes.set(xlabel=f"{measure}, %", xlim=(0, 115 * max(*scores.values(), 0.01)))
    save(figure, path)
