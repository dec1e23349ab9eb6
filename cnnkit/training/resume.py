"""Continuing an interrupted `fit` exactly where its last finished epoch ended."""

import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cnnkit import backend, files, private
from cnnkit.errors import CnnkitError
from cnnkit.training import distribution, torch_random
from cnnkit.training.callbacks import Diverged, Logs, require_finite

CHECKPOINT_FILE = "checkpoint.npz"
# What Keras's EarlyStopping, ModelCheckpoint and ReduceLROnPlateau remember between epochs.
_KERAS_ATTRIBUTES = ("best", "best_epoch", "wait", "cooldown_counter", "stopped_epoch")


class Resume(keras.callbacks.Callback):
    """Saves all of training's state after each epoch, and restores it when `fit` is run again.

    That is the weights, the optimizer, dropout's and the pipeline's random state, the history, and
    the counters and best scores of the other callbacks. A callback of your own lists what it needs
    kept in `resumed_attributes`. A loss of NaN raises an error and brings back the last good epoch.

    Args:
        folder: Holds the checkpoint. Delete it to start afresh.

    >>> data, model = cnnkit.data.load("digits"), cnnkit.models.lenet5()
    >>> model.compile("adam")
    >>> batches = cnnkit.data.pipeline(data.validation, model)
    >>> model.fit(batches, callbacks=[cnnkit.training.Resume("backup")], verbose=0).epoch
    [0]
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        super().__init__()
        self.path = Path(folder).expanduser() / CHECKPOINT_FILE
        self._others: Sequence[Any] | None = None

    @contextmanager
    def watching(self, model: keras.Model, dataset: Any, others: Sequence[Any]) -> Iterator[None]:
        """Called by `cnnkit.Model.fit`, which shows this callback what Keras does not."""
        self._writes = distribution.is_chief(distribution.of(model))
        self._others, self._dataset = others, dataset
        for other in others:
            if isinstance(other, keras.callbacks.CSVLogger) and self.path.exists():
                other.append = True
        with ExitStack() as stack:
            if self._writes:
                stack.enter_context(files.exclusive(self.path.parent))
            try:
                yield
            finally:
                private.set_first_epoch(model, None)

    def _variables(self) -> list[Any]:
        return [*self.model.variables, *self.model.optimizer.variables]

    def _attributes(self, callback: Any) -> Sequence[str]:
        names = getattr(callback, "resumed_attributes", _KERAS_ATTRIBUTES)
        return [name for name in names if hasattr(callback, name)]

    def _watched(self) -> dict[str, Any]:
        """Name each callback by its kind and its place among those of that kind."""
        kinds = [type(callback).__name__ for callback in self._others or ()]
        return {
            f"{kind}.{kinds[:place].count(kind)}": callback
            for place, (kind, callback) in enumerate(zip(kinds, self._others or (), strict=True))
        }

    def on_train_begin(self, logs: Any = None) -> None:
        if self._others is None:
            raise CnnkitError(
                "`Resume` needs a cnnkit model: a builder's, or one that `cnnkit.describe` returns."
            )
        if not self.model.optimizer.built:
            with backend.scope_of(self.model):
                self.model.optimizer.build(self.model.trainable_variables)
        self._history: dict[str, list[float]] = {}
        self._epochs: list[int] = []
        if self.path.exists():
            self._restore()
        if not distribution.all_agree(distribution.of(self.model), len(self._epochs)):
            raise CnnkitError(
                f"The workers differ on {self.path}. Put it on a disk that all share."
            )
        distribution.separate_random_streams(self.model)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if hasattr(self._dataset, "epoch"):
            self._dataset.epoch.assign(epoch)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        try:
            require_finite(self.model, epoch, logs)
        except Diverged:
            if self.path.exists():
                self._restore()
            raise
        self._epochs.append(epoch)
        for name, value in logs.items():
            self._history.setdefault(name, []).append(value)
        if self._writes:
            self._save()

    def on_train_end(self, logs: Any = None) -> None:
        self.model.history.history, self.model.history.epoch = self._history, self._epochs

    def _save(self) -> None:
        watched = self._watched()
        state = {
            "epochs": self._epochs,
            "history": self._history,
            "stopped": bool(self.model.stop_training),
            "variables": len(self._variables()),
            "callbacks": {
                key: {name: getattr(callback, name) for name in self._attributes(callback)}
                for key, callback in watched.items()
            },
        }
        arrays: dict[str, Any] = {
            f"variable/{i}": v.numpy() for i, v in enumerate(self._variables())
        }
        arrays |= torch_random.state()
        for key, callback in watched.items():
            best = getattr(callback, "best_weights", None) or ()
            arrays |= {f"{key}/{i}": weight for i, weight in enumerate(best)}
        with files.replacing(self.path) as partial, partial.open("wb") as file:
            np.savez(file, state=json.dumps(state, default=lambda v: v.tolist()), **arrays)

    def _restore(self) -> None:
        try:
            with np.load(self.path) as stored:
                state, variables = json.loads(str(stored["state"])), self._variables()
                values = [stored[f"variable/{i}"] for i in range(state["variables"])]
                random = {name: stored[name] for name in torch_random.state() if name in stored}
                best = {
                    key: [stored[name] for name in stored.files if name.startswith(f"{key}/")]
                    for key in state["callbacks"]
                }
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise CnnkitError(
                f"{self.path} is damaged, or is not cnnkit's. Use another folder, or move it away."
            ) from error
        if [value.shape for value in values] != [tuple(v.shape) for v in variables]:
            raise CnnkitError(f"{self.path} is from another model or optimizer. Use a new folder.")
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
        torch_random.restore(random)
        for key, callback in self._watched().items():
            for name, value in state["callbacks"].get(key, {}).items():
                setattr(callback, name, value)
            if best.get(key):
                callback.best_weights = best[key]
        self._epochs, self._history = state["epochs"], state["history"]
        finished = state["stopped"] and self.params["epochs"]
        private.set_first_epoch(self.model, finished or self._epochs[-1] + 1)
