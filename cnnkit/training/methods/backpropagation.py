"""Gradient descent on batches: Keras's own step."""

from collections.abc import Mapping
from typing import Any, ClassVar

from keras import ops

from cnnkit.recipe import Stage
from cnnkit.spec import Spec
from cnnkit.training import distribution, optimizers
from cnnkit.training.methods.base import Method


class Backpropagation(Method):
    reads: ClassVar = {
        "learning_rate", "schedule", "optimizer", "weight_decay", "loss", "l1", "l2",
        "keep_statistics",
    }  # fmt: skip
    is_shared, needs_tensorflow = True, False

    @classmethod
    def settings_read(cls, stage: Stage, spec: Spec) -> set[str]:
        has_factors = stage.optimizer in ("momentum", "nesterov")
        return super().settings_read(stage, spec) | ({"rate_factors"} if has_factors else set())

    def compile_with(self, rate: Any, objective: Mapping[str, Any]) -> None:
        self.compile(optimizers.named(self.stage, rate), **objective)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        kernels = [weight for weight in self.trainable_weights if weight.name == "kernel"]
        for factor, size in ((self.stage.l1, ops.abs), (self.stage.l2, ops.square)):
            if factor:
                total = sum(ops.sum(size(kernel)) for kernel in kernels)
                # Each replica adds its share, and Keras sums their gradients.
                loss += factor * total / distribution.replicas(self)
        return loss
