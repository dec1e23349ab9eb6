"""Optimizers and schedules, by the names that recipes use."""

from typing import Any

import keras
import numpy as np
from keras import ops

from cnnkit.errors import choose
from cnnkit.spec import Stage


@keras.saving.register_keras_serializable("cnnkit")
class Momentum(keras.optimizers.SGD):
    """The AlexNet paper's update: v = momentum v - rate (gradient + l2 w), then w = w + v.

    Keras's own `weight_decay` acts outside the momentum, which makes it about ten times weaker.

    >>> weight = keras.Variable([1.0])
    >>> _ = cnnkit.training.Momentum(learning_rate=0.1, l2=0.5).apply([np.zeros(1)], [weight])
    >>> round(float(weight.numpy()[0]), 4)
    0.95
    """

    def __init__(
        self, learning_rate: Any = 0.01, momentum: float = 0.9, l2: float = 5e-4, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate, momentum, **kwargs)
        self.l2 = l2

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        gradient = ops.cast(gradient, variable.dtype)
        super().update_step(ops.add(gradient, self.l2 * variable), variable, learning_rate)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "l2": self.l2}


def for_stage(stage: Stage, steps_per_epoch: int) -> tuple[Any, list[keras.callbacks.Callback]]:
    """Return a stage's optimizer, and the callbacks that its schedule needs."""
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
        "val_accuracy", factor=0.1, patience=3, mode="max", min_lr=peak / 1000
    )
    schedules = {"cosine": (cosine, []), "plateau": (peak, [plateau]), "constant": (peak, [])}
    rate, callbacks = choose("schedule", stage.schedule, schedules)
    if len(rates) > 1:
        last_steps = [epoch * steps_per_epoch - 1 for epoch in range(1, len(rates))]
        rate, callbacks = keras.optimizers.schedules.PiecewiseConstantDecay(last_steps, rates), []
    if stage.method != "backpropagation":
        return keras.optimizers.SGD(rate), callbacks
    optimizers = {
        "adam": lambda: keras.optimizers.Adam(rate, weight_decay=stage.weight_decay or None),
        "momentum": lambda: Momentum(rate, l2=stage.weight_decay),
    }
    return choose("optimizer", stage.optimizer, optimizers)(), callbacks
