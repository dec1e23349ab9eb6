"""Two-dimensional convolution, channels last."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from keras import ops


@dataclass(frozen=True)
class Geometry:
    strides: tuple[int, int] = (1, 1)
    padding: str = "valid"
    dilation: tuple[int, int] = (1, 1)


def direct(x: Any, kernel: Any, geometry: Geometry) -> Any:
    return ops.conv(
        x, kernel, geometry.strides, geometry.padding, "channels_last", geometry.dilation
    )


def conv2d(
    x: Any, kernel: Any, bias: Any, geometry: Geometry, groups: int = 1, devices: Sequence[str] = ()
) -> Any:
    if groups == 1:
        y = direct(x, kernel, geometry)
    else:
        parts = zip(ops.split(x, groups, -1), ops.split(kernel, groups, -1), strict=True)
        y = ops.concatenate([direct(a, b, geometry) for a, b in parts], -1)
    return y if bias is None else y + bias
