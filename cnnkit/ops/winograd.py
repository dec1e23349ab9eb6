"""Winograd's convolution (Lavin and Gray 2016), for wide layers with small kernels.

Each tile of the input is taken to points at which convolving is multiplying, which needs up to
five times fewer products. Every step is one gather or one matrix product.
"""

import functools
from dataclasses import dataclass

import numpy as np

from cnnkit.ops import rows
from cnnkit.ops.geometry import Geometry
from cnnkit.optional import tf

# With infinity as the eighth. More points would lose more than 1e-4 of the largest value.
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
# Measured in multiply-adds: what a transformed value's trips through memory cost.
_MEMORY_COST = 85
_LEAST_GAIN = 0.85


@dataclass(frozen=True)
class Plan:
    """The side of an output tile, and the smallest batch at which it beats the direct form."""

    tile: int
    least_batch: int


def plan(shape: tf.TensorShape, kernel: tf.TensorShape, geometry: Geometry) -> Plan | None:
    taps, other_taps, inputs, all_outputs = kernel
    if taps != other_taps or geometry.strides != (1, 1) or geometry.dilation != (1, 1):
        return None
    outputs = all_outputs // (shape[3] // inputs)
    height, width = (geometry.along(axis, shape[axis + 1], taps)[0] for axis in (0, 1))

    def cost(tile: int) -> int:
        points, tiles = (tile + taps - 1) ** 2, -(-height // tile) * -(-width // tile)
        products = inputs * outputs + points * inputs + tile**2 * outputs
        return tiles * points * (products + _MEMORY_COST * (inputs + outputs))

    tile = min(range(2, len(_POINTS) + 3 - taps), key=cost, default=None)
    if tile is None:
        return None
    saving = _LEAST_GAIN * height * width * taps**2 * inputs * outputs - cost(tile)
    # Whatever the batch: transforming the kernel, and starting a dozen ops.
    fixed = _MEMORY_COST * (tile + taps - 1) ** 2 * inputs * outputs + 5e7
    return Plan(tile, int(fixed / saving) + 1) if saving > 0 else None


def gains_by_quartering(shape: tf.TensorShape, kernel: tf.TensorShape, geometry: Geometry) -> bool:
    taps, other_taps, inputs, outputs = kernel
    plain = geometry.strides == geometry.dilation == (1, 1) and inputs == shape[3]
    # With fewer outputs, copying the input four times costs more than it saves.
    large = inputs >= 64 and outputs >= 4 * inputs and shape[1] * shape[2] >= 1000
    return plain and large and taps == other_taps and taps in (7, 8)


def quartered(x: tf.Tensor, kernel: tf.Tensor, geometry: Geometry) -> tuple[tf.Tensor, tf.Tensor]:
    """Return an unpadded 4x4 convolution that equals a 7x7 or 8x8 one, which has too few points.

    Each quarter of the kernel reads its own shifted copy of the input.
    """
    taps, _, inputs, outputs = kernel.shape
    (height, top), (width, left) = (
        geometry.along(axis, x.shape[axis + 1], taps) for axis in (0, 1)
    )
    after = height + 7 - top - x.shape[1], width + 7 - left - x.shape[2]
    x = tf.pad(x, [(0, 0), (top, after[0]), (left, after[1]), (0, 0)])
    copies = [x[:, y : y + height + 3, z : z + width + 3] for y in (0, 4) for z in (0, 4)]
    kernel = tf.pad(kernel, [(0, 8 - taps), (0, 8 - taps), (0, 0), (0, 0)])
    kernel = tf.transpose(tf.reshape(kernel, (2, 4, 2, 4, inputs, outputs)), (1, 3, 0, 2, 4, 5))
    return tf.concat(copies, -1), tf.reshape(kernel, (4, 4, 4 * inputs, outputs))


@functools.cache
def _transforms(tile: int, taps: int) -> tuple[np.ndarray, ...]:
    """Return the Toom-Cook matrices for a flattened input tile, kernel and output tile."""
    span = tile + taps - 1

    def at_points(terms: int) -> np.ndarray:
        finite = np.vander(_POINTS[: span - 1], terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    one_axis = (np.linalg.inv(at_points(span)).T, at_points(taps), at_points(tile).T)
    return tuple(np.kron(matrix, matrix).astype("float32") for matrix in one_axis)


def convolve(x: tf.Tensor, kernel: tf.Tensor, geometry: Geometry, tile: int) -> tf.Tensor:
    _, height, width, channels = x.shape
    taps, _, inputs, all_outputs = kernel.shape
    groups, span, count = channels // inputs, tile + taps - 1, tf.shape(x)[0]
    outputs, points = all_outputs // groups, span**2
    (out_height, top), (out_width, left) = (
        geometry.along(0, height, taps),
        geometry.along(1, width, taps),
    )
    down, across = -(-out_height // tile), -(-out_width // tile)
    spread, spread_kernel, collect = _transforms(tile, taps)
    images, group = tf.range(count), np.arange(groups)

    # One row for each pixel and group. The axes are: point, group, image, tile.
    ys = (np.arange(span)[:, None] + tile * np.arange(down) - top)[:, None, :, None]
    xs = (np.arange(span)[:, None] + tile * np.arange(across) - left)[None, :, None, :]
    inside = ((ys >= 0) & (ys < height) & (xs >= 0) & (xs < width)).reshape(points, 1, 1, -1)
    pixels = (ys * width + xs).reshape(points, 1, 1, -1) * groups + group[:, None, None] + 1
    sources = (pixels + images[:, None] * (height * width * groups)) * inside
    tiles = rows.take(rows.after_zeros(tf.reshape(x, (-1, inputs))), sources)

    tiles = tf.reshape(spread @ tf.reshape(tiles, (points, -1)), (points * groups, -1, inputs))
    kernel = tf.transpose(tf.reshape(kernel, (taps**2, inputs, groups, outputs)), (0, 2, 1, 3))
    kernel = spread_kernel @ tf.reshape(kernel, (taps**2, -1))
    products = tiles @ tf.reshape(kernel, (points * groups, inputs, outputs))
    results = tf.reshape(collect @ tf.reshape(products, (points, -1)), (-1, outputs))

    # Back from (place in the tile, group, image, tile) to (image, row, column, group).
    y, x_ = np.arange(out_height)[:, None, None], np.arange(out_width)[:, None]
    blocks = ((y % tile * tile + x_ % tile) * groups + group).astype("int32")
    places = (blocks * count + images[:, None, None, None]) * (down * across)
    results = rows.take(results, places + (y // tile * across + x_ // tile))
    return tf.reshape(results, (-1, out_height, out_width, all_outputs))
