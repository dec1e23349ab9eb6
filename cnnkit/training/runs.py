"""Run folders."""

import csv
import io
import json
import math
import os
import platform
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import keras

from cnnkit import files
from cnnkit.errors import CnnkitError
from cnnkit.models import storage
from cnnkit.optional import tf
from cnnkit.recipe import Recipe
from cnnkit.spec import Spec
from cnnkit.training.resume import CHECKPOINT_FILE

RUN_FORMAT = 2
ADVICE = "Choose another `--out`, or replace it with `--overwrite`."


def _with_new_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """Add the fields that specs and recipes have gained since a run was started."""
    model = settings["model"]
    current = {
        # The parts follow from the rest, and earlier specs did not name them.
        "model": model | Spec.from_config(model).to_config() | {"parts": None},
        "recipe": asdict(Recipe.from_config(settings["recipe"])),
    }
    return json.loads(json.dumps(settings | current))


def by_figure(rows: Sequence[Mapping[str, float]]) -> dict[str, list[float]]:
    """Turn a row for each epoch into a list for each figure, as in Keras's history."""
    names = dict.fromkeys(name for row in rows for name in row if name not in ("epoch", "stage"))
    return {name: [row.get(name, math.nan) for row in rows] for name in names}


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _names_in(archive: Path) -> list[str]:
    with zipfile.ZipFile(archive) as opened:
        return opened.namelist()


# How each of a run's files is known by its content. It must also lie beside a run.json of ours.
_SIGNS: dict[str, Callable[[Path], bool]] = {
    "run.json": lambda path: "cnnkit" in json.loads(path.read_bytes())["versions"],
    "metrics.json": lambda path: b'"train_seconds"' in _start_of(path),
    "history.csv": lambda path: _start_of(path).startswith(b"epoch,stage,"),
    "report.html": lambda path: b": training report</title>" in _start_of(path),
    storage.MODEL_FILE: lambda path: bool(storage.spec_in(path)),
    CHECKPOINT_FILE: lambda path: "state.npy" in _names_in(path),
}


def _is_own(path: Path) -> bool:
    try:
        return path.is_file() and _SIGNS[path.name](path)
    except ValueError, LookupError, TypeError, zipfile.BadZipFile:
        return False


def _is_own_event(path: Path) -> bool:
    """Each of ours is one epoch's few figures. Keras's own logs call the rate by another name."""
    is_small = path.is_file() and path.stat().st_size < 4096
    return is_small and b"\n\rlearning_rate" in path.read_bytes()


class Run:
    """The files of one training run. `metrics.json` is written last, and marks it finished."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = folder / "run.json"
        self.model = folder / storage.MODEL_FILE
        self.history = folder / "history.csv"
        self.report = folder / "report.html"
        self.metrics = folder / "metrics.json"
        self.checkpoints = folder / "checkpoints"
        self.tensorboard = folder / "tensorboard"

    @classmethod
    def opened(cls, folder: str | os.PathLike[str]) -> Self:
        run = cls(Path(folder).expanduser())
        if not run.stored():
            raise CnnkitError(f"{folder} holds no run. Give the `--out` folder of `cnnkit train`.")
        return run

    def settings(self) -> dict[str, Any]:
        return (self.stored() or (RUN_FORMAT, {}))[1]

    def source(self) -> dict[str, str] | None:
        """Return `Data.source` as it was when the run began."""
        return json.loads(self.record.read_bytes()).get("source") if self.stored() else None

    def _stages(self) -> list[Path]:
        found = self.checkpoints.glob("stage*/")
        return [folder for folder in found if re.fullmatch(r"stage\d+", folder.name)]

    def _results(self) -> list[Path]:
        """Return what is under the names that a run writes, in a safe order for removal."""
        states = (folder / CHECKPOINT_FILE for folder in self._stages())
        named = (self.metrics, *states, self.model, self.history, self.report)
        return [path for path in named if path.exists() or path.is_symlink()]

    def require_no_foreign_files(self) -> None:
        """Refuse a folder in which a run would replace something that cnnkit did not write."""
        has_record = _is_own(self.record)
        foreign = [path for path in self._results() if not (has_record and _is_own(path))]
        foreign += [self.record] if self.record.exists() and not has_record else []
        foreign += [path for path in (self.checkpoints, self.tensorboard) if path.is_file()]
        if foreign:
            raise CnnkitError(
                f"{foreign[-1]} is not a file of a cnnkit run, or is damaged, so it will not be "
                "replaced. Choose another `--out`, or move it away."
            )

    def stored(self) -> tuple[int, dict[str, Any]] | None:
        """Return the format and the settings of the run that is here, if it has any results."""
        if not (self._results() and _is_own(self.record)):
            return None
        try:
            record = json.loads(self.record.read_bytes())
            if record["format"] <= RUN_FORMAT:
                return record["format"], _with_new_defaults(record["settings"])
        except KeyError, TypeError:
            raise CnnkitError(f"{self.record} is damaged. {ADVICE}") from None
        raise CnnkitError(f"{self.folder} was written by a newer cnnkit. Upgrade cnnkit.")

    @property
    def finished(self) -> bool:
        return self.metrics.exists() and self.model.exists()

    @contextmanager
    def claimed(
        self, settings: Mapping[str, Any], source: object, overwrite: bool
    ) -> Iterator[None]:
        """Hold the folder for a run with these settings: a new one, or the one already in it."""
        with files.exclusive(self.folder):
            self.require_no_foreign_files()
            if not overwrite and (stored := self.stored()):
                self._require_same(stored[1], _with_new_defaults(json.loads(json.dumps(settings))))
                if not self.finished:
                    self.metrics.unlink(missing_ok=True)
            else:
                self._start_afresh(settings, source)
            yield

    def _start_afresh(self, settings: Mapping[str, Any], source: object) -> None:
        events = self.tensorboard.glob("events.out.tfevents.*") if self.record.exists() else ()
        for path in (*self._results(), *filter(_is_own_event, events)):
            path.unlink()
        versions = {
            "cnnkit": metadata.version("cnnkit"),
            "keras": keras.__version__,
            "backend": keras.backend.backend(),
            "tensorflow": tf.__version__,
            "python": platform.python_version(),
        }
        record = {
            "format": RUN_FORMAT,
            "settings": settings,
            "source": source,
            "versions": versions,
        }
        files.write_json(self.record, record)

    def _require_same(self, stored: dict[str, Any], settings: Mapping[str, Any]) -> None:
        if "scaling" not in stored and self.model.exists():  # Format 1 has it only in the model.
            stored["scaling"] = storage.load(self.model).scaling_values()
        if changed := [name for name in stored if stored[name] != settings.get(name)]:
            raise CnnkitError(
                f"{self.folder} holds a run with other settings ({', '.join(changed)}). {ADVICE}"
            )

    def write_history(self, rows: Sequence[Mapping[str, float]]) -> None:
        text = io.StringIO()
        columns = dict.fromkeys(name for row in rows for name in row)
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        files.write_text(self.history, text.getvalue())

    def read_history(self) -> list[dict[str, float]]:
        text = self.history.read_text(encoding="utf-8") if self.history.exists() else ""
        rows = csv.DictReader(text.splitlines())
        return [{name: float(value) for name, value in row.items() if value} for row in rows]

    def curves(self) -> dict[str, list[float]]:
        return by_figure(self.read_history())

    def write_tensorboard(self, row: Mapping[str, float]) -> None:
        if not find_spec("tensorboard"):
            return
        try:
            writer = tf.summary.create_file_writer(str(self.tensorboard))
            with writer.as_default(step=int(row["epoch"])):
                for name in row.keys() - {"epoch", "stage"}:
                    tf.summary.scalar(name, row[name])
            writer.close()
        except tf.errors.OpError as error:
            reason = re.findall(r"; ([^;\n\[]+)", error.message) or [type(error).__name__]
            raise CnnkitError(
                f"{self.tensorboard} cannot be written: {reason[0].strip()}."
            ) from error

    def read_metrics(self) -> dict[str, Any]:
        return json.loads(self.metrics.read_bytes())

    def finish(self, metrics: Mapping[str, Any]) -> None:
        files.write_json(self.metrics, metrics)
        stages = self._stages()
        for folder in stages:
            for name in (CHECKPOINT_FILE, files.LOCK_FILE):
                (folder / name).unlink(missing_ok=True)
        for folder in (*stages, self.checkpoints) if stages else ():
            with suppress(OSError):  # Whatever else is in it is not ours.
                folder.rmdir()
