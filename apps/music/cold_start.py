"""Recommending tracks that nobody has played, from their sound alone."""

import argparse
import json
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import cnnkit
from apps import running
from apps.music import plays


def simulated_plays(names: list[str], listeners: int = 400) -> pd.DataFrame:
    """Make up listeners who each prefer the tracks of two folders. A tenth is never played."""
    random = np.random.default_rng(0)
    tracks = random.permutation(names)[: len(names) - len(names) // 10]
    folders = np.array([PurePosixPath(name).parent.name for name in tracks])
    rows = []
    for listener in range(listeners):
        liked = np.isin(folders, random.permutation(np.unique(folders))[:2])
        chances = np.where(liked, 40.0, 1.0)
        for track in random.choice(
            tracks, min(80, len(tracks) // 4), False, chances / chances.sum()
        ):
            rows.append((f"simulated {listener}", str(track), float(random.geometric(0.3))))
    return pd.DataFrame(rows, columns=["listener", "track", "count"])


def _files_of(tracks: list[str], names: list[str]) -> np.ndarray:
    """Find each track by its path, or by a file name that only it has. -1 is none."""
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        for key in {PurePosixPath(name).name, PurePosixPath(name).stem}:
            places[key] = -1 if key in places else place
    places |= {name: place for place, name in enumerate(names)}
    return np.array([places.get(track.replace("\\", "/"), -1) for track in tracks])


def job(given: argparse.Namespace) -> None:
    data = cnnkit.data.load(given.audio, 0, kind="audio", labelled=False)
    names, whose = data.train.names(), "listeners" if given.plays else "simulated listeners"
    table = plays.read(given.plays, given.encoding) if given.plays else simulated_plays(names)
    counts, listeners, tracks = plays.as_matrix(table)
    files = _files_of(tracks, names)
    _, with_sound = np.unique(files, return_index=True)
    with_sound = with_sound[files[with_sound] >= 0]
    if len(with_sound) < 10:
        raise cnnkit.CnnkitError(
            f"Fewer than ten of the played tracks name a file in {given.audio}."
        )

    # A fifth of the tracks is kept from both the factorisation and the network.
    cold = np.random.default_rng(0).permutation(len(with_sound)) < len(with_sound) // 5
    known = np.setdiff1d(np.arange(len(tracks)), with_sound[cold])
    tastes, factors = plays.factorise(counts[:, known])
    targets = factors[np.searchsorted(known, with_sound[~cold])]
    targets /= np.linalg.norm(targets, axis=1, keepdims=True).clip(1e-9)
    warm = data.train.subset(files[with_sound[~cold]]).with_vectors(targets)
    model = running.train(given, "musicnet", replace(data, train=warm))
    running.export(given, model)

    heard = model.predict(cnnkit.data.pipeline(data.train, model, 32, shuffle=False), verbose=0)
    cold_factors, played = heard[files[with_sound[cold]]], counts[:, with_sound[cold]]
    aucs = [
        roc_auc_score(row.toarray()[0] > 0, cold_factors @ taste)
        for row, taste in zip(played, tastes, strict=True)
        if 0 < row.nnz < row.shape[1]
    ]
    print(f"{cold.sum()} tracks held out, {len(aucs)} {whose}")
    scores = {f"from audio ({whose})": float(np.mean(aucs)), "chance": 0.5}
    running.compare(scores, "AUC on unplayed tracks", given.out / "cold_start.png")

    new = np.setdiff1d(np.arange(len(names)), files)
    best = (new[np.argsort(-heard[new] @ taste)[: plays.TOP]] for taste in tastes)
    chosen = {who: [names[i] for i in places] for who, places in zip(listeners, best, strict=True)}
    print(f"Recommending from {len(new)} tracks that nobody has played")
    with running.writing(given.out / "recommendations.json") as path:
        path.write_text(json.dumps(chosen, indent=1))
