"""Each job by the peer: timm's frozen ConvNeXt-T with its own preprocessing, and scikit-learn."""

import csv
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler, normalize

_MODEL = timm.create_model("convnext_tiny.in12k_ft_in1k", pretrained=True, num_classes=0).eval()
_PREPARE = timm.data.create_transform(**timm.data.resolve_model_data_config(_MODEL))


@cache
def _of_one(path: Path) -> np.ndarray:
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        return _MODEL(_PREPARE(Image.open(path).convert("RGB"))[None])[0].float().numpy()


def _features(paths: Iterable[Path]) -> np.ndarray:
    return np.array([*map(_of_one, paths)])


def _logistic() -> Any:
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    return make_pipeline(StandardScaler(), model)


def _out_of_fold(examples: Mapping[Path, str]) -> np.ndarray:
    labels = [*examples.values()]
    return cross_val_predict(_logistic(), _features(examples), labels, method="predict_proba")


def classifier(train: Mapping[Path, str]) -> Callable[[list[Path]], tuple[list[str], list[bool]]]:
    """An answer is unknown if it is less sure than 97% of the cross-validated ones."""
    model = _logistic().fit(_features(train), [*train.values()])
    least = np.quantile(_out_of_fold(train).max(1), 0.03)

    def classify(paths: list[Path]) -> tuple[list[str], list[bool]]:
        features = _features(paths)
        unknown = model.predict_proba(features).max(1) < least
        return model.predict(features).tolist(), unknown.tolist()

    return classify


def steel_figures(folder: Path) -> tuple[float, float]:
    rows = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
    x = _features(folder / row["path"] for row in rows)
    test = np.array([row["split"] == "test" for row in rows])
    kinds = MultiLabelBinarizer().fit_transform(row["kinds"].split(";") for row in rows)
    areas = np.array([float(row["area"]) for row in rows])
    chosen = OneVsRestClassifier(_logistic()).fit(x[~test], kinds[~test]).predict(x[test])
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(0, 4, 9)))
    ridge.fit(x[~test], areas[~test])
    return f1_score(kinds[test], chosen, average="macro"), ridge.score(x[test], areas[test])


def suspects(examples: Mapping[Path, str]) -> list[Path]:
    places = np.unique([*examples.values()], return_inverse=True)[1]
    own = _out_of_fold(examples)[np.arange(len(places)), places]
    return [[*examples][place] for place in np.argsort(own)]


def ten_nearest(queries: list[Path], among: list[Path]) -> list[list[Path]]:
    cosines = normalize(_features(queries)) @ normalize(_features(among)).T
    return [[among[place] for place in row] for row in np.argsort(-cosines)[:, :10]]
