"""The trainer's callbacks."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np

from cnnkit import private, progress
from cnnkit.errors import CnnkitError
from cnnkit.tasks import Task

type Logs = Mapping[str, float]


class Diverged(CnnkitError):
    """The loss or a weight is no longer a number."""


def require_finite(model: keras.Model, epoch: int, logs: Logs) -> None:
    losses = [logs.get(name, 0.0) for name in ("loss", "val_loss")]
    sums = [keras.ops.convert_to_numpy(keras.ops.sum(weight)) for weight in model.trainable_weights]
    if not np.isfinite([*losses, *sums]).all():
        raise Diverged(
            f"The loss became NaN or infinite in epoch {epoch + 1}. Try a lower learning rate."
        )


class StopOnNaN(keras.callbacks.Callback):
    accepts_grouped_steps = True

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        # Workers must all stop at the same step, so they go on to the end of the epoch.
        if not math.isfinite(logs["loss"]) and not private.is_distributed(self.model):
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        require_finite(self.model, epoch, logs)


class FollowEpochs(keras.callbacks.Callback):
    """Keeps a pipeline's epoch equal to Keras's, whatever else has read from it."""

    def __init__(self, pipeline: Any) -> None:
        super().__init__()
        self._pipeline = pipeline

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._pipeline.epoch.assign(epoch)


class KeepBest(keras.callbacks.Callback):
    """Holds the weights with the best validation figure of a task; of equals, the latest.

    Args:
        best: The figure of the weights that training starts from, if they are worth keeping.
    """

    def __init__(self, task: Task, best: float | None, on_gain: Callable[[], None]) -> None:
        super().__init__()
        self.best, self._watched = best, f"val_{task.watched}"
        self._sign = 1 if task.higher_is_better else -1
        self.best_weights: list[np.ndarray] | None = None
        self._on_gain = on_gain

    def on_train_begin(self, logs: Any = None) -> None:
        if self.best is not None:
            self.best_weights = self.model.get_weights()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        figure = logs.get(self._watched)
        if figure is None or self.best is None or self._sign * (figure - self.best) >= 0:
            self.best, self.best_weights = figure, self.model.get_weights()
            self._on_gain()

    def restore(self) -> bool:
        if self.best_weights is not None:
            self.model.set_weights(self.best_weights)
        return self.best_weights is not None


class Journal(keras.callbacks.Callback):
    """Keeps a row for each epoch and the time spent, and shows progress."""

    accepts_grouped_steps = True
    resumed_attributes = ("rows", "seconds")

    def __init__(self, bars: Any, on_epoch: Callable[[Journal], None]) -> None:
        super().__init__()
        self.rows: list[dict[str, float]] = []
        self.seconds = 0.0
        self.stage = 1
        self._bars, self._on_epoch = bars, on_epoch
        self._task = bars.add_task("Preparing", total=None)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._title = f"Epoch {epoch + 1}/{self.params['epochs']}"
        self._bars.reset(self._task, description=self._title, total=self.params["steps"])
        self._rate = float(self.model.optimizer.learning_rate)
        self._start = time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self._bars.update(self._task, completed=min(batch + 1, self.params["steps"]))

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self.seconds += time.perf_counter() - self._start
        place = {"epoch": len(self.rows) + 1, "stage": self.stage}
        self.rows.append({**place, **logs, "learning_rate": self._rate})
        self._on_epoch(self)

    def announce(self) -> None:
        names = self.rows[-1].keys() - {"epoch", "stage", "learning_rate"}
        shown = sorted(names, key=lambda name: (name.startswith("val_"), "loss" not in name, name))
        figures = [f"{name} {self.rows[-1][name]:.4f}" for name in shown]
        progress.note("  ".join([self._title, *figures]))
