"""Gradient descent on batches: Keras's own step."""

from typing import Any

from cnnkit.spec import Stage
from cnnkit.training.methods.view import View


class Backpropagation(View):
    def prepare(self, stage: Stage, optimizer: Any, steps_per_epoch: int) -> None:
        self.stage = stage
        self.compile(optimizer, **self.objective())
