"""Optimizers and schedules, by the names that recipes use."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from cnnkit import private
from cnnkit.errors import choose
from cnnkit.recipe import Stage
from cnnkit.tasks import Task


@keras.saving.register_keras_serializable("cnnkit")
class Momentum(keras.optimizers.SGD):
    """The AlexNet paper's update: v = momentum v - rate (gradient + l2 w), then w = w + v.

    Keras's own `weight_decay` acts outside the momentum, which makes it about ten times weaker.

    Args:
        rate_factors: Factors on the rate, by a layer's or a weight's name, such as {"bias": 2}.

    >>> weight = keras.Variable([1.0])
    >>> _ = cnnkit.training.Momentum(learning_rate=0.1, l2=0.5).apply([np.zeros(1)], [weight])
    >>> round(float(weight.numpy()[0]), 4)
    0.95
    """

    def __init__(
        self,
        learning_rate: Any = 0.01,
        momentum: float = 0.9,
        l2: float = 5e-4,
        rate_factors: Mapping[str, float] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, momentum, **kwargs)
        self.l2, self.rate_factors = l2, dict(rate_factors or {})

    def build(self, variables: Any) -> None:
        super().build(variables)
        self._factors = [
            math.prod(self.rate_factors.get(part, 1) for part in variable.path.split("/"))
            for variable in variables
        ]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        gradient = ops.cast(gradient, variable.dtype)
        rate = learning_rate * self._factors[private.place_in_optimizer(self, variable)]
        super().update_step(ops.add(gradient, self.l2 * variable), variable, rate)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "l2": self.l2, "rate_factors": self.rate_factors}


@keras.saving.register_keras_serializable("cnnkit")
class Muon(private.MuonHooks, keras.optimizers.Muon):
    """Keras's Muon, extended to convolutions, whose kernels it would leave to Adam.

    The largest dense layers do get Adam: making their steps orthogonal costs more than the rest.
    `weight_decay` is for the other weights, and `adam_weight_decay` for those.

    >>> kernel = keras.Variable(np.zeros((1, 1, 16, 16), "float32"))
    >>> gradient = np.diag(np.arange(1, 17, dtype="float32")).reshape(1, 1, 16, 16)
    >>> _ = cnnkit.training.Muon(1.0).apply([tf.constant(gradient)], [kernel])
    >>> steps = -np.diag(kernel.numpy()[0, 0])
    >>> bool(steps.max() < 2 * steps.min())
    True
    """

    def uses_adam(self, variable: Any) -> bool:
        side = min(math.prod(variable.shape[:-1]), variable.shape[-1])
        return not 12 <= side <= 512 or "embedding" in variable.path

    def muon_step(self, gradient: Any, variable: Any, lr: Any, m: Any) -> None:
        self.assign(m, self.momentum * m + gradient)
        ahead = ops.reshape(gradient + self.momentum * m, (-1, variable.shape[-1]))
        step = self.lr_adjust(lr * self.zeropower_via_newtonschulz5(ahead, self.ns_steps))
        self.assign_sub(variable, ops.reshape(step, variable.shape))


def schedule_for(stage: Stage, steps_per_epoch: int, task: Task) -> tuple[Any, list[Any]]:
    """Return a stage's learning rate, and the callbacks that its schedule needs."""
    rates = np.atleast_1d(stage.learning_rate).tolist()
    steps, peak = stage.epochs * steps_per_epoch, rates[0]
    warmup = steps // 20
    cosine = keras.optimizers.schedules.CosineDecay(
        peak / 20 if warmup else peak,
        steps - warmup,
        warmup_target=peak if warmup else None,
        warmup_steps=warmup,
    )
    plateau = keras.callbacks.ReduceLROnPlateau(
        f"val_{task.watched}",
        factor=0.1,
        patience=3,
        mode="max" if task.higher_is_better else "min",
        min_lr=peak / 1000,
    )
    schedules = {"cosine": (cosine, []), "plateau": (peak, [plateau]), "constant": (peak, [])}
    rate, callbacks = choose("schedule", stage.schedule, schedules)
    if len(rates) > 1:
        last_steps = [epoch * steps_per_epoch - 1 for epoch in range(1, len(rates))]
        rate, callbacks = keras.optimizers.schedules.PiecewiseConstantDecay(last_steps, rates), []
    return rate, callbacks


def named(stage: Stage, rate: Any) -> keras.optimizers.Optimizer:
    decay, factors = stage.weight_decay, stage.rate_factors
    optimizers = {
        "adam": lambda: keras.optimizers.Adam(rate, weight_decay=decay or None),
        "muon": lambda: Muon(rate, weight_decay=decay, adam_weight_decay=None, momentum=0.9),
        "adadelta": lambda: keras.optimizers.Adadelta(rate, 0.95, 1e-6, weight_decay=decay or None),
        "sgd": lambda: keras.optimizers.SGD(rate, weight_decay=decay or None),
        "momentum": lambda: Momentum(rate, l2=decay, rate_factors=factors),
        "nesterov": lambda: Momentum(rate, l2=decay, rate_factors=factors, nesterov=True),
    }
    return choose("optimizer", stage.optimizer, optimizers)()
