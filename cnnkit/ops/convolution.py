"""Two-dimensional convolution, channels last, by the algorithm that suits the shape and device."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cnnkit.ops import placement, planes, winograd
from cnnkit.ops.elementwise import Activation, add_bias, identity, is_elementwise
from cnnkit.ops.geometry import Geometry
from cnnkit.optional import tf


def _shares(tensor: Any, count: int) -> list[Any]:
    return [tensor] * count if tensor is None or count == 1 else ops.split(tensor, count, -1)


def direct(
    x: Any, kernel: Any, bias: Any, geometry: Geometry, activation: Activation = identity
) -> Any:
    """The backend's own convolution. Groups are done apart: together they would need XLA."""
    groups = x.shape[-1] // kernel.shape[2]
    settings = (geometry.strides, geometry.padding, "channels_last", geometry.dilation)
    if groups > 2 and kernel.shape[2] == 1 and geometry.strides[0] == geometry.strides[1]:
        by_channel = ops.reshape(kernel, (*kernel.shape[:2], groups, -1))
        return activation(add_bias(ops.depthwise_conv(x, by_channel, *settings), bias))
    if kernel.shape[3] == 1 and keras.backend.backend() == "torch":
        # On a CPU, PyTorch may fail in the gradient of a lone filter, so it gets a twin.
        sums = ops.conv(x, ops.concatenate([kernel, kernel], 3), *settings)
        return activation(add_bias(sums[..., :1], bias))
    parts = [
        activation(add_bias(ops.conv(maps, filters, *settings), offsets))
        for maps, filters, offsets in zip(
            *(_shares(t, groups) for t in (x, kernel, bias)), strict=True
        )
    ]
    return parts[0] if groups == 1 else ops.concatenate(parts, -1)


def _lowered(x: Any, kernel: Any, bias: Any, geometry: Geometry, activation: Activation) -> Any:
    if len(x.shape) != 4 or not placement.lowers(x):
        return direct(x, kernel, bias, geometry, activation)
    # A strided layer's patches hardly overlap, so there planes beat only XLA's own convolution.
    gains = geometry.strides == (1, 1) or placement.in_xla()
    if gains and placement.prefers_planes() and planes.suits(x.shape[1:], kernel.shape, geometry):
        return planes.convolve(x, kernel, bias, geometry, activation)
    if winograd.gains_by_quartering(x.shape, kernel.shape, geometry):
        x, kernel, geometry = *winograd.quartered(x, kernel, geometry), Geometry()
    plan = winograd.plan(x.shape, kernel.shape, geometry)

    def by_tiles() -> Any:
        assert plan is not None
        return activation(add_bias(winograd.convolve(x, kernel, geometry, plan.tile), bias))

    def directly() -> Any:
        return direct(x, kernel, bias, geometry, activation)

    if plan is None or (x.shape[0] or plan.least_batch) < plan.least_batch:
        return directly()
    if x.shape[0] is not None or plan.least_batch == 1:
        return by_tiles()
    return tf.cond(tf.shape(x)[0] >= plan.least_batch, by_tiles, directly)


def _on_devices(
    x: Any,
    kernel: Any,
    bias: Any,
    geometry: Geometry,
    activation: Activation,
    devices: Sequence[str],
) -> Any:
    groups = x.shape[-1] // kernel.shape[2]
    inputs = [x] * len(devices) if groups == 1 else _shares(x, len(devices))
    parts = []
    for device, *share in zip(
        devices, inputs, _shares(kernel, len(devices)), _shares(bias, len(devices)), strict=True
    ):
        with keras.device(device):
            parts.append(_lowered(share[0], share[1], share[2], geometry, activation))
    return ops.concatenate(parts, -1)


def conv2d(
    x: Any,
    kernel: Any,
    bias: Any,
    geometry: Geometry,
    activation: Activation = identity,
    devices: Sequence[str] = (),
) -> Any:
    """Convolve, add the bias and activate. A kernel shallower than `x` means groups."""
    inside, after = (activation, identity) if is_elementwise(activation) else (identity, activation)
    if devices:
        return after(_on_devices(x, kernel, bias, geometry, inside, devices))
    return after(_lowered(x, kernel, bias, geometry, inside))
