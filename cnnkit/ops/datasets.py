"""Pieces of tf.data pipelines."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cnnkit.optional import tf

# From examples' places in their split and a row of uniform numbers for each, to a batch.
type Fetch = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def gathering(values: np.ndarray) -> Fetch:
    with tf.device("CPU"):
        stored = tf.constant(values)
    return lambda places, _: tf.gather(stored, places)


def without_autotuning(data: Any) -> Any:
    """Turn a dataset's autotuner off, unless its owner has chosen. Anything else passes through.

    Closing an iterator can wait out the autotuner's sleep, which doubles as the pass goes on, so
    an epoch may take up to twice as long. Without the tuner, AUTOTUNE means one call for each core.
    """
    if not isinstance(data, tf.data.Dataset) or data.options().autotune.enabled is not None:
        return data
    options = tf.data.Options()
    options.autotune.enabled = False
    return data.with_options(options)
