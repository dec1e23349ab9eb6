import keras
import numpy as np
import pytest

from cnnkit import CnnkitError, initializers, layers
from cnnkit.models.lenet5 import C3_CONNECTIONS

FAN_IN, FAN_OUT = 25 * 40, 25 * 100
LIMITS = {
    "uniform": 0.05,
    "lecun_uniform": (3 / FAN_IN) ** 0.5,
    "glorot_uniform": (6 / (FAN_IN + FAN_OUT)) ** 0.5,
    "he_uniform": (6 / FAN_IN) ** 0.5,
    "lecun98": 2.4 / FAN_IN,
}
DEVIATIONS = {
    "normal": 0.05,
    "glorot_normal": (2 / (FAN_IN + FAN_OUT)) ** 0.5,
    "he_normal": (2 / FAN_IN) ** 0.5,
}


def sample(name, shape=(5, 5, 40, 100)):
    return keras.ops.convert_to_numpy(initializers.get(name)(shape))


@pytest.mark.parametrize(("name", "limit"), LIMITS.items())
def test_uniforms(name, limit):
    assert np.abs(sample(name)).max() == pytest.approx(limit, rel=1e-3)
    assert sample(name).std() == pytest.approx(limit / 3**0.5, rel=0.01)


@pytest.mark.parametrize(("name", "deviation"), DEVIATIONS.items())
def test_normals_are_not_truncated(name, deviation):
    assert sample(name).std() == pytest.approx(deviation, rel=0.01)
    assert (np.abs(sample(name)) > 3 * deviation).mean() == pytest.approx(0.0027, abs=0.001)


def test_zero_orthogonal_and_identity():
    assert not sample("zero").any()
    matrix = sample("orthogonal", (30, 10))
    np.testing.assert_allclose(matrix.T @ matrix, np.eye(10), atol=1e-5)
    assert (sample("identity", (4, 4)) == np.eye(4)).all()
    x = np.arange(50.0).reshape(1, 5, 5, 2)
    assert (
        keras.ops.convert_to_numpy(
            layers.Conv2D(2, 3, padding="same", kernel_initializer="identity")(x)
        )
        == x
    ).all()


def test_each_map_of_a_table_gets_its_own_fan_in():
    layer = layers.Conv2D(16, 5, connections=C3_CONNECTIONS, kernel_initializer="lecun98")
    layer.build((1, 14, 14, 6))
    largest = abs(keras.ops.convert_to_numpy(layer.full_kernel())).max((0, 1, 2))
    limits = [2.4 / (25 * len(maps)) for maps in C3_CONNECTIONS]
    assert (largest <= limits).all()
    np.testing.assert_allclose(largest, limits, rtol=0.08)


def test_groups_divide_the_fan_out():
    layer = layers.Conv2D(256, 3, groups=4, kernel_initializer="glorot_normal")
    layer.build((1, 8, 8, 128))
    assert layer.kernel.numpy().std() == pytest.approx((2 / (9 * 32 + 9 * 64)) ** 0.5, rel=0.02)


def test_subsampling_has_a_fan_in_of_four():
    layer = layers.Subsampling(kernel_initializer="lecun98")
    layer.build((1, 2, 2, 2000))
    assert np.abs(layer.kernel.numpy()).max() == pytest.approx(2.4 / 4, rel=0.01)


def test_an_unknown_name_lists_the_known():
    with pytest.raises(CnnkitError, match=r"'xavier'.*glorot_uniform"):
        initializers.get("xavier")
