"""Gradient descent on batches: Keras's own step."""

from typing import Any

from keras import ops

from cnnkit.recipe import Stage
from cnnkit.training.methods.view import View


class Backpropagation(View):
    def prepare(self, stage: Stage, optimizer: Any, steps_per_epoch: int) -> None:
        self.stage = stage
        self.compile(optimizer, **self.objective())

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
                loss += self._aggregate_additional_loss(factor * total)
        return loss
