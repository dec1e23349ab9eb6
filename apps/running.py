"""What the applications share: one line for an error, and a folder for what they write."""

import argparse
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import cnnkit
from cnnkit.progress import printable

# isort: split
from matplotlib.figure import Figure

# Lists the files that the applications wrote in a folder, each with a hash of its content.
WRITTEN_FILE = ".cnnkit-written.json"


def run(
    parser: argparse.ArgumentParser,
    arguments: list[str] | None,
    job: Callable[[argparse.Namespace], None],
) -> None:
    given = parser.parse_args(arguments)
    try:
        job(given)
    except (cnnkit.CnnkitError, OSError) as error:
        parser.exit(1, f"Error: {printable(error)}\n")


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
    print(f"Exported {printable(version)}")
    return version


def held_out(data: cnnkit.data.Data) -> cnnkit.data.Split:
    if not (split := data.test or data.validation):
        raise cnnkit.CnnkitError("The data has too few examples to hold any out.")
    return split


@contextmanager
def writing(wanted: Path) -> Iterator[Path]:
    """Yield the path to write: `wanted`, or a numbered name if someone else's file is there."""

    def digest(path: Path) -> str:
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "no file"

    wanted.parent.mkdir(parents=True, exist_ok=True)
    record = wanted.with_name(WRITTEN_FILE)
    ours = json.loads(record.read_bytes()) if record.exists() else {}
    paths = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
    path = next(path for path in paths if not path.exists() or ours.get(path.name) == digest(path))
    yield path
    record.write_text(json.dumps(ours | {path.name: digest(path)}))
    print(f"Wrote {printable(path)}")


def save(figure: Figure, wanted: Path) -> None:
    with writing(wanted) as path:
        figure.savefig(path, dpi=110)


def compare(
    scores: Mapping[str, float], measure: str, path: Path, counted: tuple[str, int] | None = None
) -> None:
    """Print and draw each method's score. For accuracies, `counted` is a split's name and size."""
    for name, score in scores.items():
        figures = cnnkit.training.accuracy_in_words(score, *counted) if counted else f"{score:.2%}"
        print(f"{name}: {figures} {'' if counted else measure}".rstrip())
    figure = Figure(figsize=(6, 0.9 + 0.4 * len(scores)), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(
        axes.barh([*scores][::-1], [100 * s for s in scores.values()][::-1]), fmt=" %.1f"
    )
    axes.set(xlabel=f"{measure}, %", xlim=(0, 115 * max(*scores.values(), 0.01)))
    save(figure, path)
