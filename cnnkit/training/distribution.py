"""Training on several devices or machines, through tf.distribute."""

import functools
import json
import os
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from cnnkit import backend, private
from cnnkit.errors import CnnkitError
from cnnkit.optional import tf


class _Workers(tf.distribute.MultiWorkerMirroredStrategy):
    """Keras's `fit` calls `reduce` in two ways that the stock strategy refuses (keras#20585)."""

    def reduce(self, reduce_op: Any, value: Any, axis: int | None) -> Any:
        if tf.nest.is_nested(value):
            # A batch that Keras needs only for its shapes, or logs that are equal everywhere.
            return self.experimental_local_results(value)[0]
        scalar = self.experimental_local_results(value)[0].shape.rank == 0
        return super().reduce(reduce_op, value, None if scalar else axis)


@functools.cache
def _workers() -> tf.distribute.Strategy:
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        config["cluster"][config["task"]["type"]][int(config["task"]["index"])]
    except (ValueError, LookupError, TypeError) as error:
        raise CnnkitError(
            'TF_CONFIG must be JSON such as {"cluster": {"worker": ["a:2222", "b:2222"]}, '
            '"task": {"type": "worker", "index": 0}}.'
        ) from error
    return _Workers()


def strategy(may_share: bool = True) -> tf.distribute.Strategy:
    """Return the strategy for this process. Call it before anything else uses TensorFlow.

    That is the one in scope, if any; all workers, if `TF_CONFIG` is set; all GPUs, if there are
    several; and otherwise the one device. On another backend it is always the one device.

    Args:
        may_share: False keeps to one GPU, for a method of learning that cannot use several.

    >>> with cnnkit.training.strategy().scope():
    ...     model = cnnkit.models.lenet5()
    """
    if tf.distribute.has_strategy() or os.environ.get("TF_CONFIG"):
        backend.require_tensorflow("Training under TF_CONFIG or a tf.distribute strategy")
        return tf.distribute.get_strategy() if tf.distribute.has_strategy() else _workers()
    if may_share and backend.is_tensorflow() and len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def of(model: keras.Model) -> tf.distribute.Strategy:
    return model.distribute_strategy if backend.is_tensorflow() else tf.distribute.get_strategy()


def replicas(model: keras.Model) -> int:
    return of(model).num_replicas_in_sync


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return not isinstance(strategy, _Workers.__bases__) or strategy.extended.should_checkpoint


def all_agree(strategy: tf.distribute.Strategy, value: float) -> bool:
    """Wait for every worker, and say whether they all gave this same value."""
    if not isinstance(strategy, _Workers.__bases__):
        return True
    mine = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant([value], tf.float64)
    )
    return bool(np.all(strategy.gather(mine, axis=0) == value))


def feed(strategy: tf.distribute.Strategy, batches: Callable[..., tf.data.Dataset]) -> Any:
    """Distribute `epochs_of` so that each worker prepares only its own replicas' examples."""
    if strategy.num_replicas_in_sync == 1:
        return batches()
    made = []

    def local(context: tf.distribute.InputContext) -> tf.data.Dataset:
        total = context.num_replicas_in_sync
        each = total // context.num_input_pipelines
        first = context.input_pipeline_id * each
        made.append((batches(replicas=range(first, first + each), replica_count=total), each))
        return made[-1][0]

    distributed = strategy.distribute_datasets_from_function(local)
    dataset, each = made[-1]
    distributed.epoch = dataset.epoch
    # Keras reads the number of steps from here; TensorFlow would count each replica's share.
    private.set_step_count(distributed, len(dataset) // each)
    return distributed


def separate_random_streams(model: keras.Model) -> None:
    """Give each replica its own dropout masks. The first keeps the seed that is saved."""
    strategy = of(model)
    states = [v.value for v in model.variables if v.name.startswith("seed_generator_state")]
    if strategy.num_replicas_in_sync == 1 or not states:
        return
    numbers = strategy.experimental_local_results(
        strategy.experimental_distribute_values_from_function(
            lambda context: tf.constant(context.replica_id_in_sync_group)
        )
    )
    for state in states:
        copies = strategy.experimental_local_results(state)
        seed, count = copies[0].numpy().tolist()
        for copy, number in zip(copies, numbers, strict=True):
            # The replica's number replaces the seed's top bits, so doing this twice is harmless.
            copy.assign([seed % (1 << 30) + (int(number) << 30), count])
