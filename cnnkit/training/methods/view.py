"""What every method of learning shares."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from cnnkit import losses
from cnnkit.errors import choose
from cnnkit.models import objectives
from cnnkit.models.model import Model
from cnnkit.ops import placement
from cnnkit.recipe import Stage
from cnnkit.spec import Classes, Output


def layer_named(model: Model, name: str) -> keras.Layer:
    return choose("layer", name, {layer.name: layer for layer in model.layers})


class View(Model):
    """A stretch of a model's layers, with a way of training them.

    Attributes:
        supervised: Whether it ends in the classes' scores, and so can be validated.
        paired: Whether each example comes with a partner.
        gives: What the whole model gives.
    """

    supervised = True
    paired = False
    gives: Output | None = None

    def prepare(self, stage: Stage, optimizer: Any, steps_per_epoch: int) -> None:
        """Compile. A method with its own rule uses the optimizer only for its rate and count."""
        self.stage, self.steps_per_epoch = stage, steps_per_epoch
        self.compile(optimizer, **self.objective(), jit_compile=False)

    def objective(self) -> dict[str, Any]:
        if not self.supervised:
            return {}
        from_logits = self.layers[-1].name == "scores"
        by_name = {
            "cross_entropy": objectives.loss_for(self.gives, from_logits),
            "rbf_map": losses.RBFMaximumAPosteriori(from_scores=True),
            "rbf_mse": losses.RBFMeanSquaredError(from_scores=True),
            "tanh_mse": losses.SquashedSquaredError(),
        }
        softening = (self.stage.temperature, self.stage.smoothing, self.stage.pull)
        if softening != (1, 0, 0) and type(self.gives) is Classes and from_logits:
            by_name["cross_entropy"] = losses.SoftenedCrossEntropy(*softening)
        loss = choose("loss", self.stage.loss, by_name)
        return {"loss": loss, "weighted_metrics": [objectives.measure_for(self.gives)]}

    def logs(self, x: tf.Tensor, loss: tf.Tensor, y: Any = None, scores: Any = None) -> Any:
        """End a step of a method with its own rule."""
        self.optimizer.iterations.assign_add(1)
        self._loss_tracker.update_state(loss, sample_weight=tf.shape(x)[0])
        return self.compute_metrics(x, y, scores)


def one_at_a_time(step: Callable[..., tf.Tensor], *batches: tf.Tensor) -> tf.Tensor:
    """Give `step` each example as a batch of one, in order, and stack what it returns.

    The whole loop is compiled, since starting each op would take far longer than the op.
    """

    def loop(*batches: tf.Tensor) -> tf.Tensor:
        return tf.map_fn(
            lambda example: step(*(part[None] for part in example)),
            batches,
            fn_output_signature=tf.float32,
            parallel_iterations=1,
        )

    return placement.compiled(loop)(*batches)
