"""The tf.data pipeline."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cnnkit import private
from cnnkit.augment import Augmentation
from cnnkit.data import fetching
from cnnkit.data.split import Split
from cnnkit.errors import CnnkitError, require_at_least
from cnnkit.models.model import spec_of
from cnnkit.ops.datasets import without_autotuning
from cnnkit.optional import tf


def epochs_of(
    feed: fetching.Feed,
    batch_size: int,
    shuffle: bool,
    seed: int = 0,
    reshuffle: bool = True,
    replicas: range | None = None,
    replica_count: int = 1,
) -> tf.data.Dataset:
    """Return one epoch's batches for each pass, all a pure function of the seed and the epoch.

    Args:
        replicas: The replicas, out of `replica_count`, that this process feeds. Each batch then
            comes as their shares of it, with weights.
    """
    count = feed.count
    steps = -(-count // batch_size)
    with tf.device("CPU"):
        epoch = private.local_counter()

    def one_epoch(number: tf.Tensor) -> tf.data.Dataset:
        order_key, noise_key = (
            tf.stack([tf.constant(seed, tf.int64), stream])
            for stream in (2 * number * int(reshuffle), 2 * number + 1)
        )
        order = tf.range(count)
        if shuffle:
            order = tf.random.experimental.stateless_shuffle(order, order_key, alg="philox")
        # Drawn by example, so that neither the batch size nor the replicas change an image.
        noise = tf.random.stateless_uniform((count, feed.draws), noise_key, alg="philox")
        return tf.data.Dataset.from_tensor_slices((order, tf.gather(noise, order))).batch(
            batch_size
        )

    def whole(places: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return feed.inputs(places, noise), feed.targets(places, noise)

    def share(replica: tf.Tensor, places: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, ...]:
        # Replicas need equal shares. Repeats fill them up, and weigh nothing.
        size = tf.size(places)
        each = -(-size // replica_count)
        mine = replica * each + tf.range(each)
        weights = tf.cast(mine < size, tf.float32) * tf.cast(
            each * replica_count / size, tf.float32
        )
        return *whole(tf.gather(places, mine % size), tf.gather(noise, mine % size)), weights

    # The counter moves on the first read: Keras opens iterators that it never reads.
    numbers = tf.data.Dataset.range(1).map(lambda _: epoch.assign_add(1) - 1)
    batches = numbers.flat_map(one_epoch)
    if replicas is not None:
        fed = tf.data.Dataset.range(replicas.start, replicas.stop, output_type=tf.int32)
        batches = batches.flat_map(lambda *batch: fed.map(lambda replica: (replica, *batch)))
        steps *= len(replicas)
    dataset = batches.map(whole if replicas is None else share, num_parallel_calls=2)
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps)).prefetch(2)
    dataset = without_autotuning(dataset)
    dataset.epoch = epoch
    return dataset


def _takes_the_range(model: Any, split: Split) -> bool:
    """A model that is new, or about to be trained, takes the range of deep pictures from them."""
    is_new = model.trained_on is None and (bool(model.random_start) or not model.spec.network)
    return not getattr(model.spec.input, "value_range", None) and (is_new or split.name == "train")


def pipeline(
    split: Split,
    model: Any,
    batch_size: int = 64,
    augment: Sequence[Augmentation] = (),
    seed: int = 0,
    shuffle: bool | None = None,
) -> tf.data.Dataset:
    """Return batches of (inputs, targets) in the size, channels and class order that `model` has.

    Unless `shuffle` says otherwise, only a training split is shuffled. The order and the
    augmentations depend only on `seed`, the epoch and the example, so they differ every epoch and
    repeat from run to run. The result's `epoch` is a variable that holds the number of the next
    pass.

    >>> data = cnnkit.data.load("digits")
    >>> batches = cnnkit.data.pipeline(data.train, cnnkit.models.lenet5(), batch_size=100)
    >>> len(batches), batches.element_spec[0].shape
    (90, TensorShape([None, 32, 32, 1]))
    """
    if not isinstance(split, Split):
        raise CnnkitError(
            f"`split` must be such as `data.train` from `cnnkit.data.load`; got {split!r:.80}."
        )
    augment = [augment] if isinstance(augment, Augmentation) else list(augment or ())
    if not all(isinstance(step, Augmentation) for step in augment):
        raise CnnkitError(f"`augment` must be a list from `cnnkit.augment`; got {augment}.")
    require_at_least("batch_size", batch_size, 1)
    spec = spec_of(model)
    if _takes_the_range(model, split):
        model.spec = spec = replace(spec, input=spec.input.with_range_of(split.examples))
    feed = fetching.feed(split, spec, augment)
    dataset = epochs_of(
        feed, batch_size, split.name == "train" if shuffle is None else shuffle, seed
    )
    dataset.identities = split.identities  # So that `fit` can record what the model has seen.
    return dataset
