"""Tiny SavedModels, and waiting for a server."""

import time

import tensorflow as tf


def save_function(folder, function, shape, holder=None):
    staged = folder.with_name("staged")
    traced = tf.function(function, [tf.TensorSpec(shape, name="x")], autograph=False)
    tf.saved_model.save(holder or tf.Module(), str(staged), traced)
    staged.rename(folder)


def save_line(folder, offset):
    """A model that answers x / 2 + offset."""
    module = tf.Module()
    module.offset = tf.Variable(float(offset))
    save_function(folder, lambda x: {"y": x / 2 + module.offset}, [None], module)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
