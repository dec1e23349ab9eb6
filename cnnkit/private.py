"""Every private name of Keras or TensorFlow that cnnkit relies on, where no public one serves.

Each is looked up when it is used, so a rename upstream cannot stop `import cnnkit`. Each also has a
test that would then fail.
"""

from typing import Any


def uses_onednn() -> bool:
    from tensorflow.python.util._pywrap_util_port import IsMklEnabled

    return IsMklEnabled()


def in_xla() -> bool:
    import tensorflow as tf

    return tf.__internal__.get_enclosing_xla_context() is not None


def xla_barrier(values: Any) -> Any:
    """Keep XLA from fusing the ops on the two sides of this one."""
    from tensorflow.compiler.tf2xla.python import xla

    return xla.optimization_barrier(values)[0]


def xla_windows(matrix: Any, corners: Any, height: int, width: Any) -> Any:
    """Cut a window from a matrix at each corner, with XLA's own gather."""
    from tensorflow.compiler.tf2xla.python import xla
    from tensorflow.compiler.xla import xla_data_pb2

    axes = xla_data_pb2.GatherDimensionNumbers(
        offset_dims=[1, 2], start_index_map=[0, 1], index_vector_dim=1
    )
    return xla.gather(matrix, corners, axes, [height, width])


def local_counter() -> Any:
    """Return a variable that is this process's own, even in a strategy's scope."""
    from tensorflow.python.ops.resource_variable_ops import ResourceVariable

    return ResourceVariable(0, dtype="int64", trainable=False)


def parse_saved_model(content: bytes) -> Any:
    from tensorflow.core.protobuf import saved_model_pb2

    return saved_model_pb2.SavedModel.FromString(content)


def set_step_count(distributed_dataset: Any, steps: int) -> None:
    distributed_dataset._cardinality = steps


def global_seed() -> int | None:
    """Return what `keras.utils.set_random_seed` was given."""
    from keras.src.utils.rng_utils import get_random_seed

    return get_random_seed()


def logits_behind(probabilities: Any) -> Any:
    """Return the input of the Keras softmax or sigmoid that gave these, if one did."""
    return getattr(probabilities, "_keras_logits", None)


def is_distributed(model: Any) -> bool:
    return getattr(model, "_distribute_strategy", None) is not None


def compiled_loss(model: Any, truth: Any, answers: Any, weights: Any) -> Any:
    """Return the loss that a model was compiled with, without its layers' penalties."""
    return model._compile_loss(truth, answers, weights)


def set_first_epoch(model: Any, epoch: int | None) -> None:
    """Move the start of a `fit` that has begun, as Keras's BackupAndRestore does."""
    model._initial_epoch = epoch


def place_in_optimizer(optimizer: Any, variable: Any) -> int:
    return optimizer._get_variable_index(variable)


class MuonHooks:
    """Gives a subclass of Keras's Muon its two private hooks, as `uses_adam` and `muon_step`."""

    def _should_use_adamw(self: Any, variable: Any) -> bool:
        return self.uses_adam(variable)

    def _muon_update_step(self: Any, gradient: Any, variable: Any, lr: Any, m: Any) -> None:
        self.muon_step(gradient, variable, lr, m)
