"""Small maps with the batch as their innermost axis.

A handful of channels cannot fill a processor's vectors, but a batch can. Here a map's every value
is a row with one entry for each example. A convolution is then a gather of rows and one matrix
product, which gives 2x2 neighbouring outputs at once, and pooling them needs no copy.

Each function returns an ordinary channels-last tensor that remembers its planes. When the next
layer takes those, nothing reads the ordinary tensor and the graph never computes it.
"""

import functools
from dataclasses import dataclass

import numpy as np

from cnnkit import private
from cnnkit.ops import placement, rows
from cnnkit.ops.elementwise import Activation, identity
from cnnkit.ops.geometry import Geometry
from cnnkit.ops.gradients import custom_gradient
from cnnkit.optional import tf

type Rows = tf.Tensor
_MOST_ROWS = 40_000
_MOST_CHANNELS = 32
# Floats in a cache line.
_LINE = 16


@dataclass(frozen=True)
class Planes:
    """`values` is (rows, batch). `index` is (height, width, channels), and names each one's row."""

    values: Rows
    index: np.ndarray

    def take(self, index: np.ndarray) -> tf.Tensor:
        """Return rows in the order of a flattened index, in which -1 is a row of zeros."""
        order = index.ravel().astype("int32")
        if np.array_equal(order, np.arange(self.values.shape[0])):
            return self.values
        if order.min() < 0:
            return rows.take(rows.after_zeros(self.values), order + 1)
        return rows.take(self.values, order)

    def as_tensor(self) -> tf.Tensor:
        tensor = tf.reshape(tf.transpose(self.take(self.index)), (-1, *self.index.shape))
        tensor.cnnkit_planes = self
        return tensor


def held_by(x: tf.Tensor) -> Planes | None:
    return getattr(x, "cnnkit_planes", None)


def _computed_once(values: tf.Tensor) -> tf.Tensor:
    """Keep XLA from redoing a transposition for every use of a value."""

    @custom_gradient
    def barrier(values: tf.Tensor) -> tuple[tf.Tensor, object]:
        flat = private.xla_barrier(tf.reshape(values, [-1]))
        return tf.reshape(flat, [size or -1 for size in values.shape]), lambda up: up

    return barrier(values) if placement.in_xla() else values


def _products(matrix: tf.Tensor, patches: tf.Tensor) -> tf.Tensor:
    """Multiply one matrix by each of a stack, with the gradients in the forms that run fastest."""

    def repeated(matrix: tf.Tensor) -> tf.Tensor:
        return tf.tile(matrix[None], (patches.shape[0], 1, 1))

    def summed(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        # XLA would fuse a reduction into the product before it, and slow both.
        return tf.add_n(tf.unstack(tf.matmul(left, right, transpose_b=True)))

    @custom_gradient
    def multiply(matrix: tf.Tensor, patches: tf.Tensor) -> tuple[tf.Tensor, object]:
        def gradients(up: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # The right-hand side is copied before it is used, so it should be the smaller.
            deep = matrix.shape[1] >= 2 * matrix.shape[0]
            own = tf.transpose(summed(patches, up)) if deep else summed(up, patches)
            turned = _computed_once(tf.transpose(matrix))
            return own, repeated(turned) @ up

        return repeated(matrix) @ patches, gradients

    return multiply(matrix, patches)


def _of(x: tf.Tensor) -> Planes:
    if held := held_by(x):
        return held
    index = np.arange(x.shape[1:].num_elements()).reshape(x.shape[1:])
    values = tf.reshape(x, (-1, index.size))
    if placement.in_xla() and index.size % _LINE == 0:
        # XLA's transposition reads a cache line for each value, so whole lines are moved first.
        lines = index.size // _LINE
        values = _computed_once(tf.transpose(tf.reshape(x, (-1, lines, _LINE)), (1, 0, 2)))
        values = tf.transpose(tf.reshape(values, (lines, -1, _LINE)), (0, 2, 1))
        return Planes(_computed_once(tf.reshape(values, (index.size, -1))), index)
    return Planes(_computed_once(tf.transpose(values)), index)


def _windows(index: np.ndarray, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    """Index as (output row, window row, window column, channel, output column); -1 outside."""
    height, width, channels = index.shape
    framed = np.pad(index, [(1, 1), (1, 1), (0, 0)], constant_values=-1)
    ys, xs = ys.clip(-1, height) + 1, xs.clip(-1, width) + 1
    channel = np.arange(channels)[:, None]
    return framed[ys.T[:, :, None, None, None], xs[:, None, :], channel]


def _blocks(size: int, taps: int, axis: int, geometry: Geometry) -> tuple[np.ndarray, ...]:
    """For one axis: what each block reads, where each tap falls in a block, and the outputs."""
    count, before = geometry.along(axis, size, taps)
    phases, stride = min(2, count), geometry.strides[axis]
    offsets = stride * np.arange(phases)[:, None] + geometry.dilation[axis] * np.arange(taps)
    span = np.unique(offsets)
    reads = span[:, None] + phases * stride * np.arange(-(-count // phases)) - before
    return reads, span[:, None, None] == offsets, np.arange(count)


def suits(shape: tuple[int, ...], kernel: tuple[int, ...], geometry: Geometry) -> bool:
    """Say whether a convolution of a (height, width, channels) map is small enough."""
    reads = [_blocks(shape[axis], kernel[axis], axis, geometry)[0] for axis in (0, 1)]
    whole_map = reads[0].shape[1] * reads[1].shape[1] == 1
    narrow = shape[2] <= _MOST_CHANNELS or whole_map
    return (
        kernel[2] == shape[2] and narrow and reads[0].size * reads[1].size * shape[2] <= _MOST_ROWS
    )


def convolve(
    x: tf.Tensor,
    kernel: tf.Tensor,
    bias: tf.Tensor | None,
    geometry: Geometry,
    activation: Activation,
) -> tf.Tensor:
    planes, (*taps, channels, filters) = _of(x), kernel.shape
    (ys, y_taps, out_ys), (xs, x_taps, out_xs) = (
        _blocks(planes.index.shape[axis], taps[axis], axis, geometry) for axis in (0, 1)
    )
    tall, wide, down, across = y_taps.shape[1], x_taps.shape[1], ys.shape[1], xs.shape[1]
    depth = len(ys) * len(xs) * channels
    patches = tf.reshape(planes.take(_windows(planes.index, ys, xs)), (down, depth, -1))

    # A copy of the kernel for each output of a block, shifted to its place in the patch.
    shift = np.einsum("yai,xbj->abyxij", y_taps, x_taps).reshape(-1, taps[0] * taps[1])
    shifted = tf.reshape(kernel, (-1, channels * filters))
    if tall * wide > 1:
        shifted = shift.astype("float32") @ shifted
    shifted = tf.transpose(tf.reshape(shifted, (tall * wide, depth, filters)), (0, 2, 1))
    # A product for each row of blocks stays in cache, and lets threads share the kernel's gradient.
    values = _products(tf.reshape(shifted, (-1, depth)), patches)
    if bias is not None:
        values += tf.tile(bias, [tall * wide])[:, None]

    index: np.ndarray = np.arange(tall * wide * filters * down * across)
    values = tf.reshape(activation(values), (index.size, -1))
    index = index.reshape(down, tall, wide, filters, across).transpose(0, 1, 4, 2, 3)
    index = index.reshape(down * tall, across * wide, filters)
    return Planes(values, index[: len(out_ys), : len(out_xs)]).as_tensor()


def _sum(windows: tf.Tensor) -> tf.Tensor:
    if not placement.in_xla():
        return tf.reduce_sum(windows, 1)

    # XLA adds slices faster than it reduces, but would pad each slice's gradient.
    @custom_gradient
    def add(windows: tf.Tensor) -> tuple[tf.Tensor, object]:
        return tf.add_n(tf.unstack(windows, axis=1)), lambda up: tf.broadcast_to(
            up[:, None], tf.shape(windows)
        )

    return add(windows)


def _max(windows: tf.Tensor) -> tf.Tensor:
    @custom_gradient
    def largest(windows: tf.Tensor) -> tuple[tf.Tensor, object]:
        parts = tf.unstack(windows, axis=1)
        best = (
            functools.reduce(tf.maximum, parts) if placement.in_xla() else tf.reduce_max(windows, 1)
        )

        def gradient(up: tf.Tensor) -> tf.Tensor:
            shares = []
            for part in parts:  # Of equal values, the first takes it all.
                shares.append(tf.where(part == best, up, 0.0))
                up -= shares[-1]
            return tf.stack(shares, 1)

        return best, gradient

    return largest(windows)


def pool(
    planes: Planes,
    size: tuple[int, int],
    strides: tuple[int, int],
    kind: str,
    finish: Activation = identity,
) -> tf.Tensor:
    """Take each whole window's "sum" or "max". `finish` is given them with channels on axis -2."""
    *sides, channels = planes.index.shape
    ys, xs = (
        np.arange(size[axis])[:, None] + np.arange(0, sides[axis] - size[axis] + 1, strides[axis])
        for axis in (0, 1)
    )
    windows = planes.take(_windows(planes.index, ys, xs))
    windows = tf.reshape(windows, (ys.shape[1], size[0] * size[1], channels, -1))
    values = finish({"sum": _sum, "max": _max}[kind](windows))
    index = np.arange(channels * ys.shape[1] * xs.shape[1]).reshape(ys.shape[1], channels, -1)
    return Planes(tf.reshape(values, (index.size, -1)), index.transpose(0, 2, 1)).as_tensor()
