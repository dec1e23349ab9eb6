"""A linear head on features that do not change, and its cross-validation."""

from dataclasses import dataclass, replace

import keras
import numpy as np

from cnnkit.data import Split, feature_cache, near_duplicates
from cnnkit.errors import CnnkitError
from cnnkit.models import parts
from cnnkit.models.model import Model, spec_of
from cnnkit.statistics import spread_rows
from cnnkit.tasks import Task
from cnnkit.tasks.figures import CROSS_VALIDATION, Result, Suspect
from cnnkit.training import ridge

RIDGE, BALANCED_RIDGE = "ridge", "balanced ridge"


@dataclass(frozen=True)
class Head:
    """A fit to some examples. `keys` are shared by near-duplicates."""

    task: Task
    features: np.ndarray
    targets: np.ndarray
    keys: np.ndarray
    fit: ridge.Fit

    def _answered(self, task: Task, most: int | None = None) -> list[tuple[np.ndarray, np.ndarray]]:
        rows = spread_rows(len(self.targets), most or len(self.targets))
        return [(self.targets[rows], task.from_scores(self.fit.held_out[rows]))]

    def calibrated(self) -> Task:
        """Return the task with what the cross-validated scores say of its confidence."""
        return self.task.calibrated(self._answered)

    def suspects(self) -> list[Suspect]:
        """Return the likely wrong labels, the surest first."""
        task = self.calibrated()
        found = task.suspects(self.targets, task.from_scores(self.fit.held_out))
        return sorted(found, key=lambda suspect: -suspect.score)

    def result(self, task: Task | None = None) -> Result:
        task = task or self.calibrated()
        return task.measure(self._answered(task), CROSS_VALIDATION)


def on_features(
    task: Task, features: np.ndarray, targets: np.ndarray, keys: np.ndarray, balance: float
) -> Head:
    if not np.isfinite(features).all():
        raise CnnkitError("The model's features are NaN or infinite, so no head can be fitted.")
    fit = ridge.fit(features, *task.ridge_targets(targets, balance), keys)
    return Head(task.uncalibrated(), features, targets, keys, fit)


def solved(model: Model, split: Split, balanced: bool) -> Head:
    task = spec_of(model).output
    keys = near_duplicates.keys_for_folds([split], near_duplicates.keys_of(split))
    return on_features(
        task, feature_cache.features(model, split), task.targets(split), keys, balanced
    )


def require_linear(model: Model) -> keras.layers.Dense:
    """Return a model's head, if that is one dense layer on its pooled features."""
    spec, layers = spec_of(model), parts.head_layers(model)
    is_dense = len(layers) == 1 and isinstance(layers[0], keras.layers.Dense) and layers[0].use_bias
    is_linear = is_dense and layers[0].activation is keras.activations.linear
    if not (spec.output.suits_ridge and is_linear and spec.parts.scores):
        raise CnnkitError(
            "The method 'ridge' needs a model of classes, labels or a number whose head is one "
            f"dense layer. {model.name} is not one."
        )
    return layers[0]


def set_head(model: Model, head: Head) -> None:
    require_linear(model).set_weights([head.fit.kernel, head.fit.bias])


def watched_figure(model: Model, head: Head, split: Split) -> float:
    """Return the figure that Keras would log for this head on a split."""
    scores = feature_cache.features(model, split) @ head.fit.kernel + head.fit.bias
    metric = head.task.metric(from_scores=True)
    metric.update_state(head.task.targets(split), scores.astype("float32"))
    return float(metric.result())


def cross_validation(model: Model, split: Split, features: np.ndarray | None = None) -> Result:
    """Measure a model whose head alone has learned from these examples.

    Args:
        features: Those of a copy of the backbone that is less exact, to measure that copy.
    """
    head = solved(model, split, model.cross_validated == BALANCED_RIDGE)
    if features is not None:
        shift = (features - head.features) @ head.fit.kernel
        head = replace(head, fit=replace(head.fit, held_out=head.fit.held_out + shift))
    return head.result(spec_of(model).output)
