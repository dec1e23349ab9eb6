"""Small, uneven and partly mislabelled folders: cnnkit with its defaults, or the peer.

DATA has flowers/ and steel-defects/, and FASHION is the folder of Fashion-MNIST's archives.
"""

import argparse
import gzip
import importlib
import random
import tempfile
from collections.abc import Mapping
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from PIL import Image

SKEWED = (6, 73, 42, 15, 30)
DRAWS = 5
type Labelled = Mapping[Path, str]


def labelled(folder: Path) -> dict[Path, str]:
    return {path: path.parent.name for path in sorted(folder.glob("*/*.*"))}


def accuracy_and_recalls(truth: Labelled, answers: list[str]) -> tuple[float, dict[str, float]]:
    pairs = list(zip(truth.values(), answers, strict=True))
    recalls = {own: mean(a == t for t, a in pairs if t == own) for own in set(truth.values())}
    return mean(t == a for t, a in pairs), recalls


def skewed(train: Labelled, draw: int) -> dict[Path, str]:
    """Each class is the rarest in one of five draws."""
    classes, chance = sorted(set(train.values())), random.Random(draw)
    return {
        path: name
        for place, name in enumerate(classes)
        for path in chance.sample([p for p in train if train[p] == name], SKEWED[place - draw])
    }


def with_changed_labels(examples: Labelled, draw: int) -> tuple[dict[Path, str], set[Path]]:
    chance, classes = random.Random(draw), sorted(set(examples.values()))
    changed = {
        path: chance.choice([name for name in classes if name != examples[path]])
        for path in chance.sample([*examples], 12)
    }
    return {**examples, **changed}, set(changed)


def clothes(archives: Path, part: str, count: int, folder: Path) -> dict[Path, str]:
    pixels, labels = (
        np.frombuffer(gzip.decompress((archives / f"{part}-{kind}-ubyte.gz").read_bytes()), "uint8")
        for kind in ("images-idx3", "labels-idx1")
    )
    for number, picture in enumerate(pixels[16:].reshape(-1, 28, 28)[:count]):
        (own := folder / part / str(labels[8 + number])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(own / f"{number}.png")
    return labelled(folder / part)


def share_of_the_same_class(tool: Any, queries: Labelled, among: Labelled) -> float:
    nearest = zip(queries.values(), tool.ten_nearest([*queries], [*among]), strict=True)
    return mean(among[path] == name for name, paths in nearest for path in paths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=("cnnkit", "timm"))
    parser.add_argument("data", type=Path)
    parser.add_argument("fashion", type=Path)
    given = parser.parse_args()
    tool = importlib.import_module(f"benchmarks.own_data.with_{given.tool}")
    train, test = (labelled(given.data / "flowers" / part) for part in ("train", "test"))
    in_test = {path.read_bytes() for path in test}
    train = {path: name for path, name in train.items() if path.read_bytes() not in in_test}
    steel = given.data / "steel-defects"

    classify = tool.classifier(train)
    answers, unknown = classify([*test])
    print(f"Flowers: {accuracy_and_recalls(test, answers)[0]:.1%}, {mean(unknown):.1%} unknown")
    print(f"Steel as flowers: {mean(classify(sorted(steel.rglob('*.jpg')))[1]):.1%} unknown")

    figures = []
    for draw in range(DRAWS):
        answers = tool.classifier(skewed(train, draw))([*test])[0]
        accuracy, recalls = accuracy_and_recalls(test, answers)
        figures.append((accuracy, recalls[sorted(recalls)[draw]]))
    print("Skewed flowers: {:.1%}, recall of the rarest {:.1%}".format(*np.mean(figures, 0)))
    print("Steel: F1 {:.3f} for kinds, R2 {:.3f} for area".format(*tool.steel_figures(steel)))

    draws = (with_changed_labels(test, draw) for draw in range(DRAWS))
    found = [len(changed.intersection(tool.suspects(labels)[:20])) for labels, changed in draws]
    print(f"Of 12 changed labels, among the first 20: {found}")

    among = labelled(given.data / "flowers" / "train")
    print(f"Nearest flowers of the query's class: {share_of_the_same_class(tool, test, among):.1%}")
    with tempfile.TemporaryDirectory() as folder:
        queries = clothes(given.fashion, "t10k", 300, Path(folder))
        among = clothes(given.fashion, "train", 2000, Path(folder))
        print(f"Nearest clothes: {share_of_the_same_class(tool, queries, among):.1%}")


if __name__ == "__main__":
    main()
