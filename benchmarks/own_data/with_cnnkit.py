"""Each job by cnnkit's defaults."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import cnnkit
from cnnkit.training import auto


def classifier(train: Mapping[Path, str]) -> Callable[[list[Path]], tuple[list[str], list[bool]]]:
    model = cnnkit.train("auto", ([*train], [*train.values()]), verbose=False)

    def classify(paths: list[Path]) -> tuple[list[str], list[bool]]:
        answers = cnnkit.predict(model, paths)
        return [answer.label for answer in answers], [answer.unknown for answer in answers]

    return classify


def steel_figures(folder: Path) -> tuple[float, float]:
    kinds, area = (
        cnnkit.evaluate(cnnkit.train("auto", folder, label=label, verbose=False), folder)
        for label in ("kinds", "area")
    )
    return kinds.f1, area.r2


def suspects(examples: Mapping[Path, str]) -> list[Path]:
    found = cnnkit.audit(([*examples], [*examples.values()]))
    return [Path(row["input"]) for row in found.mislabelled]


def ten_nearest(queries: list[Path], among: list[Path]) -> Iterator[list[Path]]:
    # This is the default model, built once for all the queries.
    model, folder = auto.backbone(), os.path.commonpath(among)
    for query in queries:
        yield [Path(match.input) for match in cnnkit.similar(query, folder, model=model)]
