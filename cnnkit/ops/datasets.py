"""A setting of tf.data that short epochs need."""

from typing import Any

import tensorflow as tf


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
