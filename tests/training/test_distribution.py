import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import cnnkit
from cnnkit.data import batches
from cnnkit.data.fetching import Feed
from cnnkit.training import distribution
from tests.helpers import assert_close, pixels, python, tiny_classifier

# 17 training examples in batches of 8 leave a last batch of one.
JOB = """
import sys, numpy as np, cnnkit
x = np.random.default_rng(0).integers(0, 256, (20, 28, 28), "uint8")
stage = cnnkit.Stage(2, 8, 1e-3, optimizer="momentum", augment={"affine": {}})
recipe = cnnkit.Recipe((stage,), {"kernel_initializer": "lecun_uniform"})
model = cnnkit.train("lenet5", (x, np.arange(20) % 3), recipe, out=out, verbose=False)
"""


def trained(out):
    exec(JOB, names := {"out": out})
    return names["model"]


def assert_same_run(folder, model):
    for ours, theirs in zip(
        cnnkit.models.load(folder).get_weights(), model.get_weights(), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    accuracies = np.genfromtxt(f"{folder}/history.csv", delimiter=",", names=True)["accuracy"]
    assert_close(accuracies, np.array(model.history.history["accuracy"]))


def mirrored():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def test_two_devices_and_two_workers_match_one():
    addresses = []
    for _ in range(2):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            addresses.append(f"127.0.0.1:{probe.getsockname()[1]}")

    def worker(index):
        config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
        python(f"out = 'worker{index}'" + JOB, env={**os.environ, "TF_CONFIG": json.dumps(config)})

    with ThreadPoolExecutor() as pool:
        workers = pool.map(worker, range(2))
        alone = trained(None)
        with mirrored().scope():
            trained("mirrored")
        list(workers)
    assert_same_run("mirrored", alone)
    assert_same_run("worker0", alone)
    assert not Path("worker1").exists()


def test_each_example_weighs_in_once_an_epoch():
    strategy, seen = mirrored(), []
    epochs = partial(batches.epochs_of, Feed(*2 * [lambda places, _: places], 17), 8, True)
    for batch in distribution.feed(strategy, epochs):
        for places, _, weights in strategy.experimental_local_results(batch):
            seen += places[weights > 0].numpy().tolist()
    assert sorted(seen) == list(range(17))


def test_replicas_draw_different_dropout_masks():
    strategy, x = mirrored(), tf.constant(pixels(1, 8, 8, 3), tf.float32)
    with strategy.scope():
        model = tiny_classifier(2, keras.layers.Dropout(0.5))
    distribution.separate_random_streams(model)
    answers = tf.function(lambda: strategy.run(lambda: model(x, training=True)))()
    first, second = strategy.experimental_local_results(answers)
    assert (first.numpy() != second.numpy()).any()
