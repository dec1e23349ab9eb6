"""What every method of learning shares."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import keras
import numpy as np

from cnnkit.errors import CnnkitError, choose
from cnnkit.models.model import Model
from cnnkit.ops import placement
from cnnkit.optional import tf
from cnnkit.recipe import Stage
from cnnkit.spec import Spec

# The settings that the trainer itself reads, for every method.
_ALWAYS_READ = {
    "epochs", "batch_size", "method", "least_steps", "reshuffle", "train_from", "if_it_pays",
}  # fmt: skip


def layer_named(model: Model, name: str) -> keras.Layer:
    return choose("layer", name, {layer.name: layer for layer in model.layers})


def inputs_from(model: Model, name: str) -> Any:
    """Return a layer's input, with any tensors that pass it by and join the layers after it."""
    first = layer_named(model, name)
    inputs, made = [first.input], {id(first.input)}
    for layer in model.layers[1:]:
        taken = keras.tree.flatten(layer.input)
        if any(id(tensor) in made for tensor in taken):
            inputs += [tensor for tensor in taken if id(tensor) not in made]
            made |= set(map(id, keras.tree.flatten([layer.output, taken])))
    return tuple(inputs) if len(inputs) > 1 else first.input


class Method(Model):
    """A stretch of a model's layers, with a way of training them.

    Attributes:
        reads: The settings of a stage that it uses, besides the trainer's and the loss's own.
        supervised: Whether it learns from targets, and so can be validated.
        is_solved: Whether it finds its weights at once, and not by `fit`.
        is_shared: Whether several devices can do it together.
        needs_tensorflow: Whether its step is written in TensorFlow's own ops.
        paired: Whether each example comes with a partner.
        in_place_of_it: What a named recipe changes in its stage for a model without classes.
    """

    reads: ClassVar[set[str]] = set()
    supervised = needs_tensorflow = True
    is_solved = is_shared = paired = False
    in_place_of_it: ClassVar[Mapping[str, Any]] = {}

    @classmethod
    def settings_read(cls, stage: Stage, spec: Spec) -> set[str]:
        """Return the settings that would have an effect, given the stage's others."""
        read = _ALWAYS_READ | cls.reads
        # With `train_from`, the features are computed once.
        if stage.train_from is None and spec.input.is_augmented:
            read |= {"augment"}
        if np.size(stage.learning_rate) > 1:
            read -= {"schedule"}
        if "loss" in read:
            losses = spec.output.losses
            if (name := stage.loss or next(iter(losses))) not in losses:
                raise CnnkitError(
                    f"This recipe's loss, {name!r}, is not for a model that gives "
                    f"{spec.output.description}. Its losses are: {', '.join(losses)}."
                )
            read |= {*losses[name]}
        return read

    def prepare(self, whole: Model, stage: Stage, rate: Any, steps_per_epoch: int) -> None:
        """Compile. `whole` is the model that these layers are of."""
        self.stage, self.steps_per_epoch = stage, steps_per_epoch
        # Kept in a function, where Keras does not follow it, or each weight is stored twice.
        self.whole = lambda: whole
        objective = {}
        if self.supervised:
            task, from_scores = whole.spec.output, whole.spec.parts.scores is not None
            metrics = [task.metric(from_scores)]
            objective = {"loss": task.loss(from_scores, stage), "weighted_metrics": metrics}
        self.compile_with(rate, objective)

    def compile_with(self, rate: Any, objective: Mapping[str, Any]) -> None:
        """A method with a rule of its own uses the optimizer only for its rate and its count."""
        rate = rate if "learning_rate" in self.reads else 1.0
        self.compile(keras.optimizers.SGD(rate), **objective, jit_compile=False)

    # A user's callback, such as ModelCheckpoint, must get the whole model.
    def save(self, *args: Any, **kwargs: Any) -> None:
        self.whole().save(*args, **kwargs)

    def save_weights(self, *args: Any, **kwargs: Any) -> None:
        self.whole().save_weights(*args, **kwargs)

    def logs(self, x: tf.Tensor, loss: tf.Tensor, y: Any = None, scores: Any = None) -> Any:
        """End a step of a method with its own rule."""
        self.optimizer.iterations.assign_add(1)
        return self.measured(x, loss, y, scores)

    def measured(self, x: tf.Tensor, loss: tf.Tensor, y: Any, scores: Any) -> Any:
        mean = next(metric for metric in self.metrics if metric.name == "loss")
        mean.update_state(loss, sample_weight=tf.shape(x)[0])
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
