"""Learn face features from a folder for each person, and say whether two photos show one person."""

import argparse
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import cnnkit
from apps import running
from cnnkit.data import Split
from cnnkit.tasks import Vector

# isort: split
import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.metrics import roc_curve

SETTINGS_FILE = "threshold.json"
_MOST_PAIRS = 20_000


def by_people(whole: Split, parts: int) -> list[tuple[Split, Split]]:
    """Hold out each share of the people in turn, and return the others and them."""
    names = np.random.default_rng(0).permutation(np.array(whole.class_names, object))
    return [
        (
            whole.of_classes([n for n in whole.class_names if n not in held]),
            whole.of_classes([*held]),
        )
        for held in np.array_split(names, parts)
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
    in_order = cnnkit.data.pipeline(split, model, shuffle=False)
    return np.concatenate([pixels for pixels, _ in in_order])


def feature_model(classifier: cnnkit.Model, people: Split) -> cnnkit.Model:
    """Take the 160 features, and shrink the directions in which one person's photos differ."""
    inputs, layer = classifier.input, classifier.get_layer("deepid")
    features = cnnkit.Model(inputs, layer.output).predict(faces(people, classifier), verbose=0)
    means = np.array(
        [features[people.labels == label].mean(0) for label in range(len(people.class_names))]
    )
    within = features - means[people.labels]
    whitening = cnnkit.layers.Whitening(epsilon=max(float(within.var()), 1e-9), name="whitening")
    whitening.adapt(within)
    whitening.mean.assign(features.mean(0))
    spec = replace(classifier.spec, output=Vector(), network=None)
    return cnnkit.Model(inputs, whitening(layer.output), name=classifier.name, spec=spec)


def pair_scores(model: cnnkit.Model, known: Split, new: Split) -> np.ndarray:
    """For balanced pairs of new people: the network's cosines, eigenfaces', and the truth."""
    (pairs, same), pixels = balanced_pairs(new.labels), faces(new, model)
    eigenfaces = PCA(min(50, len(known)), random_state=0).fit(
        faces(known, model).reshape(len(known), -1)
    )
    features = model.predict(pixels, verbose=0), eigenfaces.transform(pixels.reshape(len(new), -1))
    return np.array([*(likeness(rows, pairs) for rows in features), same])


def read_settings(folder: Path) -> dict[str, Any]:
    with suppress(ValueError):
        settings = json.loads((folder / SETTINGS_FILE).read_bytes())
        if isinstance(settings, dict) and settings.keys() == {"export", "threshold"}:
            return settings
    raise cnnkit.CnnkitError(f"{folder / SETTINGS_FILE} is not ours. Choose another `--out`.")


def train(given: argparse.Namespace) -> None:
    if (given.out / SETTINGS_FILE).exists():
        read_settings(given.out)  # Only our own is replaced.
    data = cnnkit.data.load(given.photos, validation_fraction=0)
    if len(data.class_names) < 8:
        raise cnnkit.CnnkitError(
            f"{given.photos} has {len(data.class_names)} people, and 8 are needed."
        )

    def only(people: Split) -> cnnkit.data.Data:
        return replace(
            data, train=people, validation=None, test=None, class_names=people.class_names
        )

    known, test = by_people(data.train, 4)[0]
    model = feature_model(running.train(given, given.network, only(known), flip=True), known)
    version = running.export(given, model)
    # A threshold from a few people is mostly luck, so each third of them is held out in turn.
    folds = []
    for rest, held in by_people(known, 3):
        helper = cnnkit.train(
            given.network, only(rest), epochs=given.epochs, verbose=False, flip=True
        )
        folds.append(pair_scores(feature_model(helper, rest), rest, held))
    *validation, truth = np.hstack(folds)
    thresholds = [best_threshold(scores, truth) for scores in validation]
    settings = {
        "export": version.relative_to(given.out.resolve()).as_posix(),
        "threshold": thresholds[0],
    }
    (given.out / SETTINGS_FILE).write_text(json.dumps(settings))

    *methods, truth = pair_scores(model, known, test)
    figure, same = Figure(figsize=(9, 3), layout="constrained"), truth == 1
    panels = zip(
        figure.subplots(1, 2), (given.network, "eigenfaces"), methods, thresholds, strict=True
    )
    for axes, name, scores, threshold in panels:
        result = f"{name}: {((scores >= threshold) == same).mean():.2%}"
        print(f"{result} of {len(same)} balanced pairs, of {len(test.class_names)} new people")
        groups = {"one person": scores[same], "two people": scores[~same]}
        axes.hist([*groups.values()], 30, histtype="stepfilled", alpha=0.6, label=[*groups])
        axes.axvline(threshold, color="black", label="threshold")
        axes.set(title=result, xlabel="cosine", ylabel="pairs")
        axes.legend(frameon=False)
    running.save(figure, given.out / "pairs.png")


def compare(given: argparse.Namespace) -> None:
    settings = read_settings(given.out)
    answers = cnnkit.predict(given.out / settings["export"], given.photos)
    if len(answers) != 2 or any(answer.error for answer in answers):
        raise cnnkit.CnnkitError("Give two photos that can be read, and not folders.")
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
