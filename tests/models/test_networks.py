"""Each network against its paper's table."""

import math

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import save_file

import cnnkit
from cnnkit import CnnkitError, models
from cnnkit.layers import codes
from cnnkit.models import trained_weights
from tests.helpers import assert_close, convolve, noise, pixels

TABLES = {
    "lenet5": {
        "C1": (156, (28, 28, 6)), "S2": (12, (14, 14, 6)), "C3": (1516, (10, 10, 16)),
        "S4": (32, (5, 5, 16)), "C5": (48_120, (1, 1, 120)), "F6": (10_164, (84,)),
    },
    "lecun89": {
        "H1": (1068, (8, 8, 12)), "H2": (2592, (4, 4, 12)), "H3": (5790, (30,)),
        "output": (310, (10,)),
    },
    "lenet1": {
        "H1": (104, (24, 24, 4)), "H2": (8, (12, 12, 4)), "H3": (512, (8, 8, 12)),
        "H4": (24, (4, 4, 12)), "output": (1930, (10,)),
    },
    "alexnet": {
        "conv1": (34_944, (55, 55, 96)), "conv2": (307_456, (27, 27, 256)),
        "conv3": (885_120, (13, 13, 384)), "conv4": (663_936, (13, 13, 384)),
        "conv5": (442_624, (13, 13, 256)), "fc6": (37_752_832, (4096,)),
        "fc7": (16_781_312, (4096,)), "fc8": (4_097_000, (1000,)),
    },
    "zfnet": {
        "conv1": (14_208, (110, 110, 96)), "conv2": (614_656, (26, 26, 256)),
        "conv3": (885_120, (13, 13, 384)), "conv4": (1_327_488, (13, 13, 384)),
        "conv5": (884_992, (13, 13, 256)), "fc6": (37_752_832, (4096,)),
        "fc7": (16_781_312, (4096,)), "fc8": (4_097_000, (1000,)),
    },
    "neocognitron": {
        "S1": (624, (16, 16, 24)), "S2": (14_424, (8, 8, 24)), "S3": (14_424, (2, 2, 24)),
    },
    "musicnet": {
        "conv1": (131_328, (596, 256)), "conv2": (262_400, (146, 256)),
        "conv3": (524_800, (70, 512)), "conv4": (1_049_088, (32, 512)),
        "fc5": (3_147_776, (2048,)), "fc6": (4_196_352, (2048,)), "fc7": (81_960, (40,)),
    },
    "deepid2": {
        "conv1": (980, (52, 44, 20)), "conv2": (7240, (24, 20, 40)),
        "conv3": (20 * 21_660, (10, 8, 60)), "conv4": (12 * 19_280, (4, 3, 80)),
        "deepid": (345_760, (160,)), "identities": (161 * 8192, (8192,)),
    },
}  # fmt: skip


@pytest.mark.parametrize("name", TABLES)
def test_counts_and_sizes_by_layer(name):
    layers = [layer for layer in models.build(name).layers if layer.trainable_weights]
    assert {
        layer.name: (layer.count_params(), layer.output.shape[1:]) for layer in layers
    } == TABLES[name]


def test_lenet5_equals_a_numpy_lenet5(mnist_model, few_digits):
    def squash(a):
        return 1.7159 * np.tanh(2 * a / 3)

    def subsample(x, name):
        weight, bias = mnist_model.get_layer(name).get_weights()
        return squash(
            weight * (x[:, ::2, ::2] + x[:, 1::2, ::2] + x[:, ::2, 1::2] + x[:, 1::2, 1::2]) + bias
        )

    images = np.pad(few_digits[1][0][:4], [(0, 0), (2, 2), (2, 2), (0, 0)])
    (c1, b1), (c3, b3), (c5, b5), (f6, b6) = (
        mnist_model.get_layer(name).get_weights() for name in ("C1", "C3", "C5", "F6")
    )
    s2 = subsample(squash(convolve(1.275 * (images / 255) - 0.1, c1) + b1), "S2")
    table = [
        "012",
        "123",
        "234",
        "345",
        "045",
        "015",
        "0123",
        "1234",
        "2345",
        "0345",
        "0145",
        "0125",
        "0134",
        "1245",
        "0235",
        "012345",
    ]
    kernels = np.split(c3, np.cumsum([len(row) for row in table])[:-1], axis=2)
    maps = [
        convolve(s2[..., list(map(int, row))], k[..., None])
        for row, k in zip(table, kernels, strict=True)
    ]
    s4 = subsample(squash(np.concatenate(maps, -1) + b3), "S4")
    f = squash(squash(convolve(s4, c5) + b5).reshape(4, 120) @ f6 + b6)
    scores = -((f[:, None] - codes.digit_glyphs()) ** 2).sum(-1)
    scores /= mnist_model.spec.classes.temperature
    expected = np.exp(scores - scores.max(1, keepdims=True))
    assert_close(
        mnist_model.predict(images, verbose=0), expected / expected.sum(1, keepdims=True), 1e-5
    )


def test_digit_classes_get_their_own_glyphs_in_any_order():
    centres = models.lenet5(["7", "1"]).get_layer("RBF").centers.numpy()
    assert (centres == codes.digit_glyphs()[[7, 1]]).all()


@pytest.mark.parametrize("initializer", cnnkit.initializers.names())
def test_builders_take_every_initializer(initializer):
    weights = models.lenet5(kernel_initializer=initializer).get_weights()
    assert all(np.isfinite(weight).all() for weight in weights)
    assert weights[0].any() == (initializer != "zero")


def test_alexnets_towers_run_on_two_devices_and_change_no_answer():
    shape, x = (67, 67, 3), pixels(2, 67, 67, 3).astype("float32")
    one = models.alexnet(input_shape=shape, include_top=False)
    two = models.alexnet(input_shape=shape, include_top=False, towers=["cpu:0", "cpu:1"])
    two.set_weights(one.get_weights())
    traced = tf.function(two).get_concrete_function(tf.TensorSpec(x.shape))
    placed = {op.device for op in traced.graph.get_operations() if "conv4" in op.name}
    assert {"/device:CPU:0", "/device:CPU:1"} <= placed
    assert_close(traced(tf.constant(x)), one(x))


def test_imagenet_weights_are_converted_from_torchs_layout(monkeypatch):
    model = models.vgg16(["a", "b"], input_shape=(64, 64, 3))
    numbers = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
    convolutions = [layer for layer in model.layers if layer.name.startswith("conv")]
    shapes = {
        f"features.{n}": c.kernel.shape[::-1] for n, c in zip(numbers, convolutions, strict=True)
    }
    shapes |= {"pre_logits.fc1": (4096, 512, 2, 2), "pre_logits.fc2": (4096, 4096, 1, 1)}
    stored = {"head.fc.weight": np.zeros((1000, 4096), "f"), "head.fc.bias": np.zeros(1000, "f")}
    for key, shape in shapes.items():
        stored[f"{key}.weight"] = np.resize(noise(9973), shape)
        stored[f"{key}.bias"] = noise(shape[0])
    save_file(stored, "weights.safetensors")
    monkeypatch.setattr(trained_weights, "download", lambda _: "weights.safetensors")
    trained_weights.load(models.info("vgg16").pretrained["imagenet"], model)

    assert model.get_layer("conv1_1").kernel[0, 2, 1, 5] == stored["features.0.weight"][5, 1, 0, 2]
    maps = noise(1, 2, 2, 512)
    expected = np.einsum("ochw,hwc->o", stored["pre_logits.fc1.weight"], maps[0])
    assert_close(model.get_layer("fc6")(maps.reshape(1, -1))[0], (expected + noise(4096)).clip(0))
    assert not model.get_layer("fc8").get_weights()[0].any()
    white = model.get_layer("scaling")(np.full((1, 1, 1, 3), 255.0))
    assert_close(white[0, 0, 0], (1 - np.array([0.485, 0.456, 0.406])) / [0.229, 0.224, 0.225])


def test_trained_weights_with_other_classes_get_a_new_last_layer(mnist_model):
    model = models.lenet5(["cat", "dog"], weights="mnist")
    assert model.output_shape == (None, 2)
    assert (
        model.get_layer("F6").kernel.numpy() == mnist_model.get_layer("F6").kernel.numpy()
    ).all()
    body = models.lenet5(weights="mnist", include_top=False)
    assert math.prod(body.output_shape[1:]) == 120


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("lenet6", {}, "'lenet6'.*lenet5"),
        ("lenet5", {"classes": 1}, "`classes`"),
        ("lenet5", {"classes": "cat"}, "`classes`"),
        ("lenet5", {"classes": ["a", "a"]}, "'a' 2 times"),
        ("lenet5", {"input_shape": (28, 28)}, r"`input_shape`.*channels"),
        ("lenet5", {"input_shape": (28, 28, 1)}, r"too small.*\(32, 32, 1\)"),
        ("alexnet", {"input_shape": (32, 32, 3)}, "too small"),
        ("lenet5", {"weights": "imagenet"}, "'imagenet'.*'mnist'"),
        ("lenet5", {"weights": "mnist", "input_shape": (32, 32, 3)}, "'C1'"),
        ("lenet5", {"classifier_activation": "relu"}, "`classifier_activation`"),
    ],
)
def test_a_wrong_argument_is_named(name, arguments, message):
    with pytest.raises(CnnkitError, match=message):
        models.build(name, **arguments)
