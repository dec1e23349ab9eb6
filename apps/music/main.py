"""Dieleman's network: classify sounds, or recommend tracks that nobody has played yet."""

import argparse
from pathlib import Path

import cnnkit
from apps import running
from apps.music import cold_start, plays
from cnnkit.data import Split

# isort: split
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def band_statistics(split: Split, model: cnnkit.Model) -> tuple[np.ndarray, np.ndarray]:
    """Return each mel band's mean and deviation over time, and the labels."""
    rows, labels, spectrogram = [], [], model.get_layer("spectrogram")
    for clips, targets in cnnkit.data.pipeline(split, model, 16):
        frames = spectrogram(clips).numpy()
        rows.append(np.hstack([frames.mean(1), frames.std(1)]))
        labels.append(targets)
    return np.concatenate(rows), np.concatenate(labels)


def classify(given: argparse.Namespace) -> None:
    data = cnnkit.data.load(given.audio, kind="audio")
    model, test = running.train(given, "musicnet", data), running.held_out(data)
    running.export(given, model)
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    linear.fit(*band_statistics(data.train, model))
    scores = {
        "musicnet": cnnkit.evaluate(model, test).accuracy,
        "linear, on band statistics": linear.score(*band_statistics(test, model)),
    }
    running.compare(
        scores, f"{test.name} accuracy", given.out / "accuracy.png", (test.name, len(test))
    )


def factorise(given: argparse.Namespace) -> None:
    counts, _, _ = plays.as_matrix(plays.read(given.plays, given.encoding))
    running.compare(
        plays.recall_beside_popularity(counts), "recall at 10", given.out / "recall.png"
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands, table = parser.add_subparsers(required=True), "a table of listener, track and count"

    command = commands.add_parser("classify", help="train on a folder of sounds for each class")
    command.add_argument("audio")
    running.add_training(command, "sounds")
    command.set_defaults(job=classify)

    command = commands.add_parser("factorise", help="measure the factorisation of play counts")
    command.add_argument("plays", type=Path, help=table)
    command.add_argument("--encoding", default="utf-8")
    command.add_argument("--out", type=Path, default=Path("runs/plays"))
    command.set_defaults(job=factorise)

    command = commands.add_parser("recommend", help="learn the factors from audio, and recommend")
    command.add_argument("audio")
    source = command.add_mutually_exclusive_group(required=True)
    source.add_argument("--plays", type=Path, help=table)
    source.add_argument("--simulate", action="store_true", help="make up listeners")
    command.add_argument("--encoding", default="utf-8")
    running.add_training(command, "music")
    command.set_defaults(job=cold_start.job)
    running.run(parser, arguments, lambda given: given.job(given))


if __name__ == "__main__":
    main()
