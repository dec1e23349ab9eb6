"""cnnkit's and stock Keras's passes: plain `compile`, `fit` and `predict`, with no settings."""

import itertools
import time
from typing import Any

from benchmarks import mnist
from benchmarks.works import Pass, Work

POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16"}
# Chosen on 10,000 of the training digits, held out. It sees three quarters of an epoch.
_RECORD_IMAGES, _RECORD_RATE = 45_000, 0.02


def _record_network() -> Any:
    import cnnkit  # Each function imports for itself, since cnnkit must come before TensorFlow.

    # isort: split
    import keras

    layers = cnnkit.layers
    x = pixels = keras.Input((28, 28, 1))
    x = layers.Conv2D(16, 6, strides=2, activation="relu")(x)
    x = layers.MaxPooling2D(2)(layers.Conv2D(32, 3, activation="relu")(x))
    x = layers.Dense(128, "relu")(keras.layers.Flatten()(x))
    return cnnkit.Model(pixels, layers.Dense(10)(x))


def _record(work: Work) -> tuple[Pass, Pass]:
    import cnnkit

    # isort: split
    import keras
    import tensorflow as tf

    model, seeds = _record_network(), itertools.count()
    (pixels, labels), (test_pixels, test_labels) = mnist.read("train"), mnist.read("t10k")
    images, targets, steps = tf.constant(pixels), tf.constant(labels), _RECORD_IMAGES // work.batch
    rise = steps // 10
    rate = keras.optimizers.schedules.CosineDecay(
        _RECORD_RATE / 10, steps - rise, 0, "rate", _RECORD_RATE, rise
    )
    optimizer = cnnkit.training.Muon(
        rate, 0.8, 0.95, None, weight_decay=None, momentum=0.8, ns_steps=3
    )
    model.compile(optimizer, cnnkit.losses.SoftenedCrossEntropy(smoothing=0.1))
    rows = tf.data.Dataset.range(len(pixels)).shuffle(len(pixels)).batch(work.batch, True)
    batches = rows.map(lambda i: (tf.gather(images, i), tf.gather(targets, i))).prefetch(2)

    def train(steps: int = steps) -> dict[str, float]:
        keras.utils.set_random_seed(next(seeds))
        model.set_weights(_record_network().get_weights())
        for variable in model.optimizer.variables:
            variable.assign(0 * variable)
        started = time.perf_counter()
        model.fit(batches.take(steps), verbose=0)
        seconds = time.perf_counter() - started
        answers = model.predict(test_pixels, 500, verbose=0).argmax(1)
        return {
            "images": len(pixels),  # As for the peer, so that the ratio is that of the times.
            "seconds": seconds,
            "accuracy": (answers == test_labels).mean(),
        }

    return lambda: train(1), train


def _on_gpu(work: Work) -> tuple[Pass, Pass]:
    """This needs no TensorFlow."""
    import keras

    import cnnkit.backend

    if not cnnkit.backend.uses_gpu():
        raise SystemExit("Keras finds no GPU.")
    if keras.backend.backend() == "torch":
        from benchmarks.with_torch import allow_fastest_kernels

        allow_fastest_kernels()
    keras.config.set_dtype_policy(POLICIES[work.precision])
    model = cnnkit.models.build(work.network)
    model.compile(keras.optimizers.SGD(1e-3, 0.9), "sparse_categorical_crossentropy")
    pixels, labels = work.data()
    starts = range(0, len(pixels), work.batch)
    batches = [
        tuple(
            keras.ops.convert_to_tensor(part[start : start + work.batch])
            for part in (pixels, labels)
        )
        for start in starts
    ]

    def run(steps: int = work.steps) -> dict[str, float]:
        endless = (batch for batch in itertools.cycle(batches))
        model.fit(endless, steps_per_epoch=steps, shuffle=False, verbose=0)
        return {"images": steps * work.batch}

    return lambda: run(1), run


def prepare(work: Work, contender: str) -> tuple[Pass, Pass]:
    if work.kind == "record":
        return _record(work)
    if work.on_gpu:
        return _on_gpu(work)
    if contender == "keras":
        from benchmarks import stock_networks

        model = stock_networks.NETWORKS[work.network]()
    else:
        import cnnkit

        model = cnnkit.models.build(work.network)
    import keras
    import tensorflow as tf

    pixels, labels = work.data()
    if work.kind == "train":
        optimizer = "adam" if work.network == "lenet5" else keras.optimizers.SGD(1e-3, 0.9)
        model.compile(optimizer, "sparse_categorical_crossentropy")
        shape = (work.steps, work.batch)
        batches = tf.data.Dataset.from_tensor_slices(
            (pixels.reshape(*shape, *pixels.shape[1:]), labels.reshape(shape))
        )
        if contender == "keras":
            # cnnkit does this itself. In passes this short, the wait for the autotuner to close
            # would count against Keras far more than it does in a long epoch.
            options = tf.data.Options()
            options.autotune.enabled = False
            batches = batches.with_options(options)

    def run(steps: int = work.steps) -> dict[str, float]:
        if work.kind == "train":
            model.fit(batches.take(steps), verbose=0, shuffle=False)
        else:
            model.predict(pixels[: steps * work.batch], work.batch, verbose=0)
        return {"images": steps * work.batch}

    return lambda: run(1), run
