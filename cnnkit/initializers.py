"""The classic initializers, and the true fans of layers whose weight shapes hide them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import initializers, ops

from cnnkit.errors import choose


@keras.saving.register_keras_serializable("cnnkit")
class LeCun98(initializers.RandomUniform):
    """Uniform between -2.4/F and 2.4/F, F being the fan-in. There is no square root.

    >>> bool(np.abs(cnnkit.initializers.LeCun98()((24, 100))).max() <= 0.1)
    True
    """

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(-2.4, 2.4, seed)

    def __call__(self, shape: Sequence[int], dtype: str | None = None) -> Any:
        return super().__call__(shape, dtype) / math.prod(shape[:-1] or shape)

    def get_config(self) -> dict[str, Any]:
        return {"seed": super().get_config()["seed"]}


@keras.saving.register_keras_serializable("cnnkit")
class Identity(initializers.Initializer):
    """The identity matrix, and for a convolution the kernel that copies its input.

    >>> np.asarray(cnnkit.initializers.Identity()((3, 1, 1))).ravel()
    array([0., 1., 0.], dtype=float32)
    """

    def __call__(self, shape: Sequence[int], dtype: str | None = None) -> Any:
        kernel = np.zeros(shape)
        kernel[tuple((size - 1) // 2 for size in shape[:-2])] = np.eye(shape[-2], shape[-1])
        return ops.convert_to_tensor(kernel, dtype or keras.config.floatx())


# Keras's own glorot_normal and he_normal are truncated at two deviations; the papers' are not.
_normal = partial(initializers.VarianceScaling, distribution="untruncated_normal")

_BY_NAME: dict[str, Callable[[], initializers.Initializer]] = {
    "uniform": initializers.RandomUniform,
    "normal": initializers.RandomNormal,
    "lecun_uniform": initializers.LecunUniform,
    "glorot_uniform": initializers.GlorotUniform,
    "glorot_normal": partial(_normal, scale=1.0, mode="fan_avg"),
    "he_uniform": initializers.HeUniform,
    "he_normal": partial(_normal, scale=2.0, mode="fan_in"),
    "identity": Identity,
    "orthogonal": initializers.Orthogonal,
    "zero": initializers.Zeros,
    "lecun98": LeCun98,
}


def names() -> list[str]:
    """Return the names of the classic initializers.

    >>> "he_normal" in cnnkit.initializers.names()
    True
    """
    return list(_BY_NAME)


def get(identifier: Any) -> initializers.Initializer:
    """Return a classic initializer by name. Anything else that Keras accepts works too.

    >>> cnnkit.initializers.get("he_normal").distribution
    'untruncated_normal'
    """
    if not isinstance(identifier, str):
        return initializers.get(identifier)
    if identifier not in _BY_NAME:
        try:
            return initializers.get(identifier)
        except ValueError:
            pass
    return choose("initializer", identifier, _BY_NAME)()


def sample_with_fans(
    initializer: Any, shape: Sequence[int], fan_in: Any, fan_out: Any, dtype: str | None
) -> Any:
    """Draw a kernel whose spread follows the given fans, not those that `shape` implies.

    The fans are numbers, or arrays that broadcast against `shape`.

    >>> rule = cnnkit.initializers.LeCun98()
    >>> float(np.max(cnnkit.initializers.sample_with_fans(rule, (2, 9), 240, 9, None))) <= 0.01
    True
    """
    values = initializer(shape, dtype=dtype)
    field = math.prod(shape[:-2])
    implied_in, implied_out = field * shape[-2], field * shape[-1]
    if isinstance(initializer, LeCun98):
        correction = implied_in / fan_in
    elif isinstance(initializer, initializers.VarianceScaling):
        correction = np.sqrt(
            {
                "fan_in": implied_in / fan_in,
                "fan_out": implied_out / fan_out,
                "fan_avg": (implied_in + implied_out) / (fan_in + fan_out),
            }[initializer.mode]
        )
    else:
        return values
    return values * ops.convert_to_tensor(correction, values.dtype)
