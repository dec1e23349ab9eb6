"""Learn face features from a folder for each person, and say whether two photos show one person."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import cnnkit
from apps import running
from cnnkit.data import Split

# isort: split
import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.metrics import roc_curve

SETTINGS_FILE = "threshold.json"
_MOST_PAIRS = 20_000


def by_people(whole: Split) -> list[Split]:
    """Cut into training, validation and test people: five eighths, an eighth and a quarter."""
    people = np.random.default_rng(0).permutation(len(whole.class_names))
    if len(people) < 8:
        raise cnnkit.CnnkitError(f"Eight or more people are needed; got {len(people)}.")
    test, validation, train = np.split(
        people, np.cumsum([len(people) // 4, max(len(people) // 8, 2)])
    )
    parts = {"train": train, "validation": validation, "test": test}
    return [
        whole.of_classes([whole.class_names[i] for i in sorted(part)], name)
        for name, part in parts.items()
    ]


def balanced_pairs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of places, as many of one person as of two, and which are of one."""
    random = np.random.default_rng(0)
    groups = [
        random.permutation(np.flatnonzero(labels == label))[:50] for label in np.unique(labels)
    ]
    same = np.concatenate([group[np.transpose(np.triu_indices(len(group), 1))] for group in groups])
    if not len(same):
        raise cnnkit.CnnkitError("People need two or more photos each.")
    same = random.permutation(same)[: _MOST_PAIRS // 2]
    others = random.integers(len(labels), size=(50 * len(same), 2))
    others = others[labels[others[:, 0]] != labels[others[:, 1]]][: len(same)]
    return np.concatenate([same, others]), np.arange(len(same) + len(others)) < len(same)


def likeness(features: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    unit = features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-9)
    return (unit[pairs[:, 0]] * unit[pairs[:, 1]]).sum(1)


def best_threshold(scores: np.ndarray, same: np.ndarray) -> float:
    false, true, thresholds = roc_curve(same, scores, drop_intermediate=False)
    best = max(int((true - false).argmax()), 1)
    return float(thresholds[best : best + 2].mean())


def faces(split: Split, model: cnnkit.Model) -> np.ndarray:
    in_order = cnnkit.data.pipeline(replace(split, name="test"), model)
    return np.concatenate([pixels for pixels, _ in in_order])


def discounting_pose(body: cnnkit.Model, people: Split) -> cnnkit.Model:
    """Add a whitening that shrinks the directions in which one person's photos differ."""
    features = body.predict(faces(people, body), verbose=0)
    means = np.array([features[people.labels == label].mean(0) for label in range(len(people.class_names))])
    within = features - means[people.labels]
    whitening = cnnkit.layers.Whitening(epsilon=max(float(within.var()), 1e-9), name="whitening")
    whitening.adapt(within)
    whitening.mean.assign(features.mean(0))
    return cnnkit.Model(body.input, whitening(body.output), name=body.name, spec=body.spec)


def train(given: argparse.Namespace) -> None:
    data = cnnkit.data.load(given.photos, validation_fraction=0)
    splits = by_people(data.train)
    people = replace(
        data, train=splits[0], validation=None, test=None, class_names=splits[0].class_names
    )
    running.train(given, given.network, people)
    body = cnnkit.models.build(given.network, weights=given.out / "run", include_top=False)
    model = discounting_pose(body, splits[0])
    version = running.export(given, model)

    known = faces(splits[0], model).reshape(len(splits[0]), -1)
    eigenfaces = PCA(min(50, len(known)), random_state=0).fit(known)
    methods = {
        given.network: lambda x: model.predict(x, verbose=0),
        "eigenfaces": lambda x: eigenfaces.transform(x.reshape(len(x), -1)),
    }
    figure = Figure(figsize=(9, 3), layout="constrained")
    (tuning, tuning_same), (pairs, same) = (balanced_pairs(split.labels) for split in splits[1:])
    for axes, (name, features) in zip(figure.subplots(1, 2), methods.items(), strict=True):
        threshold = best_threshold(likeness(features(faces(splits[1], model)), tuning), tuning_same)
        scores = likeness(features(faces(splits[2], model)), pairs)
        result = f"{name}: {((scores >= threshold) == same).mean():.2%}"
        print(
            f"{result} of {len(pairs)} balanced pairs, of {len(splits[2].class_names)} new people"
        )
        axes.hist(
            [scores[same], scores[~same]],
            30,
            histtype="stepfilled",
            alpha=0.6,
            label=["one person", "two people"],
        )
        axes.axvline(threshold, color="black", label="threshold")
        axes.set(title=result, xlabel="cosine", ylabel="pairs")
        axes.legend(frameon=False)
        if name == given.network:
            settings = {
                "export": version.relative_to(given.out.resolve()).as_posix(),
                "threshold": threshold,
            }
            (given.out / SETTINGS_FILE).write_text(json.dumps(settings))
    running.save(figure, given.out / "pairs.png")


def compare(given: argparse.Namespace) -> None:
    settings = json.loads((given.out / SETTINGS_FILE).read_bytes())
    answers = cnnkit.predict(given.out / settings["export"], given.photos)
    if len(answers) != 2:
        raise cnnkit.CnnkitError("Give two photos, not folders.")
    (score,) = likeness(
        np.array([answer.outputs["features"] for answer in answers]), np.array([[0, 1]])
    )
    verdict = "The same person" if score >= settings["threshold"] else "Different people"
    print(f"{verdict} (cosine {score:.3f}, threshold {settings['threshold']:.3f})")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("train")
    command.add_argument("photos", help="a folder for each person, with photos cropped to the face")
    command.add_argument("--network", choices=("deepid", "deepid2"), default="deepid")
    running.add_training(command, "faces")
    command.set_defaults(job=train)
    command = commands.add_parser("compare")
    command.add_argument("photos", nargs=2)
    command.add_argument("--out", type=Path, default=Path("runs/faces"), help="as given to train")
    command.set_defaults(job=compare)
    running.run(parser, arguments, lambda given: given.job(given))


if __name__ == "__main__":
    main()
