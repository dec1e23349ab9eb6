"""Run folders."""

import csv
import io
import json
import platform
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from cnnkit import files
from cnnkit.errors import CnnkitError
from cnnkit.models.storage import MODEL_FILE
from cnnkit.recipe import Stage
from cnnkit.spec import Spec

RUN_FORMAT = 1


def _with_new_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """Add the fields that specs and stages have gained since a run was started."""
    model, recipe = settings["model"], settings["recipe"]
    stages = [asdict(Stage(**stage)) for stage in recipe["stages"]]
    current = {
        "model": model | Spec.from_config(model).to_config(),
        "recipe": recipe | {"stages": stages},
    }
    return json.loads(json.dumps(settings | current))


class Run:
    """The files of one training run. `metrics.json` is written last, and marks it finished."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = folder / "run.json"
        self.model = folder / MODEL_FILE
        self.history = folder / "history.csv"
        self.report = folder / "report.html"
        self.metrics = folder / "metrics.json"
        self.checkpoints = folder / "checkpoints"
        self.tensorboard = folder / "tensorboard"

    def _results(self) -> list[Path]:
        in_order_of_removal = (self.metrics, self.checkpoints, self.model, self.history)
        return [p for p in (*in_order_of_removal, self.report, self.tensorboard) if p.exists()]

    @contextmanager
    def claimed(self, settings: Mapping[str, Any], overwrite: bool) -> Iterator[None]:
        """Hold the folder for a run with these settings: a new one, or the one already in it."""
        with files.exclusive(self.folder):
            if self._results() and not overwrite:
                self._require_same(json.loads(json.dumps(settings)))
            else:
                for path in self._results():
                    files.remove(path)
                versions = {
                    "cnnkit": metadata.version("cnnkit"),
                    "keras": keras.__version__,
                    "tensorflow": tf.__version__,
                    "python": platform.python_version(),
                }
                record = {"format": RUN_FORMAT, "settings": settings, "versions": versions}
                files.write_json(self.record, record)
            yield

    def _require_same(self, settings: Mapping[str, Any]) -> None:
        advice = "Choose another `--out`, or replace it with `--overwrite`."
        try:
            record = json.loads(self.record.read_bytes())
            version, stored = record["format"], record["settings"]
            stored = _with_new_defaults(stored) if version <= RUN_FORMAT else stored
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            found = self._results()[0].name
            raise CnnkitError(f"{self.folder} has a {found} of another origin. {advice}") from None
        if version > RUN_FORMAT:
            raise CnnkitError(f"{self.folder} was written by a newer cnnkit. {advice}")
        if changed := [name for name in settings if settings[name] != stored.get(name)]:
            raise CnnkitError(
                f"{self.folder} holds a run with other settings ({', '.join(changed)}). {advice}"
            )

    def write_history(self, rows: Sequence[Mapping[str, float]]) -> None:
        text = io.StringIO()
        columns = dict.fromkeys(name for row in rows for name in row)
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        files.write_text(self.history, text.getvalue())

    def read_history(self) -> list[dict[str, float]]:
        rows = csv.DictReader(self.history.read_text(encoding="utf-8").splitlines())
        return [{name: float(value) for name, value in row.items() if value} for row in rows]

    def write_tensorboard(self, row: Mapping[str, float]) -> None:
        if not find_spec("tensorboard"):
            return
        writer = tf.summary.create_file_writer(str(self.tensorboard))
        with writer.as_default(step=int(row["epoch"])):
            for name in row.keys() - {"epoch", "stage"}:
                tf.summary.scalar(name, row[name])
        writer.close()

    def finish(self, metrics: Mapping[str, Any]) -> None:
        files.write_json(self.metrics, metrics)
        shutil.rmtree(self.checkpoints, ignore_errors=True)
