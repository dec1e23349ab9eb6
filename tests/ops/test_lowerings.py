"""Every lowering equals the backend's direct form, in values and in gradients."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import cnnkit
from cnnkit.ops import (
    convolution,
    dense,
    layer_norm,
    lrn,
    placement,
    planes,
    pooling,
    sentences,
    winograd,
)
from cnnkit.ops.geometry import Geometry
from tests.helpers import assert_close, noise

paddings = st.sampled_from(["valid", "same"])
sides = st.integers(5, 19)


def with_gradients(function, *arguments):
    with tf.GradientTape() as tape:
        tape.watch(arguments)
        result = function(*arguments)
        weights = tf.sin(tf.range(tf.size(result), dtype=tf.float32))
        total = tf.reduce_sum(tf.reshape(result, [-1]) * weights)
    return [result, *tape.gradient(total, arguments)]


def assert_same(lowered, direct, *arrays, xla=False):
    """The lowering runs as a graph that does not know the batch size, as it does in `fit`."""
    shapes = [(None, *arrays[0].shape[1:]), *(array.shape for array in arrays[1:])]
    graph = tf.function(
        lambda *tensors: with_gradients(lowered, *tensors),
        input_signature=list(map(tf.TensorSpec, shapes)),
        jit_compile=xla,
        autograph=False,
    )
    expected = with_gradients(direct, *map(tf.constant, arrays))
    for ours, theirs in zip(graph(*arrays), expected, strict=True):
        assert_close(ours, theirs, 1e-4)


@given(
    st.integers(1, 3), sides, sides, st.integers(1, 40), st.integers(1, 9), st.integers(1, 3),
    st.integers(2, 5), st.integers(2, 7), paddings,
)  # fmt: skip
def test_winograd(batch, height, width, depth, maps, groups, taps, tile, padding):
    tile, geometry = min(tile, 9 - taps), Geometry(padding=padding)
    assert_same(
        lambda x, kernel: winograd.convolve(x, kernel, geometry, tile),
        lambda x, kernel: convolution.direct(x, kernel, None, geometry),
        noise(batch, height, width, depth * groups),
        noise(taps, taps, depth, maps * groups, seed=1),
    )


@pytest.mark.parametrize(("xla", "examples"), [(False, 20), (True, 4)])
def test_planes_convolution_and_pooling(xla, examples):
    @settings(max_examples=examples)
    @given(
        st.integers(1, 5), sides, sides, st.integers(1, 4), st.tuples(*[st.integers(1, 5)] * 2),
        st.sampled_from([(1, 1), (2, 1), (3, 1), (1, 2)]), paddings,
        st.sampled_from(["none", "sum", "max"]), st.integers(2, 3), st.integers(1, 3),
    )  # fmt: skip
    def check(batch, height, width, depth, taps, steps, padding, pool, window, pool_stride):
        geometry = Geometry((steps[0],) * 2, padding, (steps[1],) * 2)
        outputs = [geometry.along(i, (height, width)[i], taps[i])[0] for i in (0, 1)]
        assume(min(outputs) >= (1 if pool == "none" else window))

        def network(convolve):
            def run(x, kernel, bias):
                x = convolve(x, kernel, bias, geometry, tf.sin)
                if pool == "sum":
                    return pooling.subsample(x, window, bias, bias, keras.activations.tanh)
                if pool == "max":
                    return pooling.max_pool(x, (window,) * 2, (pool_stride,) * 2, "valid")
                return x

            return run

        arrays = noise(batch, height, width, depth), noise(*taps, depth, 3, seed=1) / 4, noise(3)
        assert_same(network(planes.convolve), network(convolution.direct), *arrays, xla=xla)

    check()


def test_max_pooling_in_planes_gives_a_tie_to_one_input():
    def network(x):
        copied = planes.convolve(x, tf.ones((1, 1, 1, 1)), None, Geometry(), tf.identity)
        return pooling.max_pool(copied, (2, 2), (2, 2), "valid")

    assert_same(network, lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"), np.ones((2, 4, 4, 1), "f"))


@settings(max_examples=6)
@given(st.integers(1, 20), st.sampled_from([1, 3, 5]), st.sampled_from([0.75, 0.5]), st.booleans())
def test_lrn(channels, size, beta, xla):
    constants = (size, 2.0, 1e-2, beta)
    assert_same(
        lrn.by_xla(*constants) if xla else lambda x: lrn.by_band_matrix(x, *constants),
        lambda x: tf.nn.local_response_normalization(x, size // 2, 2.0, 1e-2, beta),
        10 * noise(2, 3, 4, channels),
    )


def test_dense_product():
    assert_same(dense.product, tf.matmul, noise(3, 7), noise(7, 5, seed=1))


@pytest.mark.parametrize("batch", [1, 16])
def test_the_choice_by_batch_size_changes_nothing(batch):
    geometry, relu = Geometry(padding="same"), keras.activations.sigmoid
    x, kernel = noise(batch, 13, 13, 256), noise(3, 3, 256, 256, seed=1) / 50
    assert 1 < winograd.plan(x.shape, kernel.shape, geometry).least_batch <= 16
    assert_same(
        lambda *arrays: convolution.conv2d(*arrays, geometry, relu),
        lambda *arrays: convolution.direct(*arrays, geometry, relu),
        *(x, kernel, noise(256)),
    )


def ops_of(layer, shape):
    layer.build(shape)
    graph = tf.function(layer).get_concrete_function(tf.TensorSpec(shape)).graph
    return {op.type for op in graph.get_operations()}


def test_the_algorithm_follows_shape_and_device(monkeypatch):
    wide = (32, 28, 28, 256)
    assert "Conv2D" not in ops_of(cnnkit.layers.Conv2D(256, 3), wide)
    assert "Conv2D" in ops_of(cnnkit.layers.Conv2D(256, 3, strides=2), wide)
    assert "Conv2D" in ops_of(cnnkit.layers.Conv2D(16, 3), (32, 28, 28, 3))
    monkeypatch.setattr(placement, "_has_accelerator", lambda: True)
    assert "Conv2D" in ops_of(cnnkit.layers.Conv2D(256, 3), wide)


def test_an_activation_across_channels_keeps_its_meaning_in_a_small_network():
    x = keras.Input((6, 6, 2))
    model = cnnkit.Model(x, cnnkit.layers.Conv2D(3, 3, activation="softmax")(x))
    assert_close(model.predict(noise(4, 6, 6, 2), verbose=0), model(noise(4, 6, 6, 2)))


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_fused_updates_train_as_keras_does(optimizer):
    results = []
    for kind in (keras.Model, cnnkit.Model):
        x = keras.Input((1100,))
        start = keras.initializers.GlorotUniform(seed=0)
        layer = cnnkit.layers.Dense if kind is cnnkit.Model else keras.layers.Dense
        model = kind(x, layer(1000, kernel_initializer=start)(x))
        model.compile(optimizer, "mse")
        model.fit(noise(8, 1100), noise(8, 1000), batch_size=4, shuffle=False, verbose=0)
        results.append(model.get_weights()[0])
    assert_close(*results)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 7), min_size=1, max_size=4), st.sets(st.integers(1, 5), min_size=1))
def test_packed_sentences(lengths, widths):
    words = np.random.default_rng(0).permutation(28).reshape(4, 7)[: len(lengths)] + 1
    ids = tf.constant(words * (np.arange(7) < np.array(lengths)[:, None]), tf.int32)
    assert_same(
        lambda table, *kernels: sentences.packed(ids, [table], kernels),
        lambda table, *kernels: sentences.direct(ids, [table], kernels),
        noise(29, 3),
        *(noise(width, 3, 2, seed=width) for width in widths),
    )


@settings(max_examples=6)
@given(st.integers(8, 15), st.integers(8, 15), st.sampled_from([7, 8]), paddings)
def test_a_large_kernel_in_quarters(height, width, taps, padding):
    geometry = Geometry(padding=padding)
    assert_same(
        lambda x, kernel: winograd.convolve(
            *winograd.quartered(x, kernel, geometry), Geometry(), 5
        ),
        lambda x, kernel: convolution.direct(x, kernel, None, geometry),
        noise(2, height, width, 3),
        noise(taps, taps, 3, 4, seed=1),
    )


def test_dense_on_maps():
    assert_same(
        lambda x, kernel, bias: dense.of_maps(x, kernel, bias, keras.activations.gelu),
        lambda x, kernel, bias: tf.nn.gelu(tf.einsum("nhwc,cf->nhwf", x, kernel) + bias),
        *(noise(2, 3, 4, 5), noise(5, 6), noise(6)),
    )


def test_layer_norm():
    def direct(x, scale, offset):
        return tf.nn.batch_normalization(
            x, *tf.nn.moments(x, -1, keepdims=True), offset, scale, 0.1
        )

    arrays = noise(2, 3, 4, 5), noise(5, seed=1), noise(5, seed=2)
    assert_same(lambda *tensors: layer_norm.of_last_axis(*tensors, 0.1), direct, *arrays)
