"""Two ops that ONNX or LiteRT lack, with forms in products and sums for those."""

from typing import Any

import numpy as np
from keras import ops

from cnnkit.ops import placement


def inverse_form(matrices: Any, vectors: Any) -> Any:
    """Return v' inverse(A) v for each small, positive definite A and its v."""
    if not placement.is_converting():
        return ops.sum(ops.solve(matrices, vectors[..., None])[..., 0] * vectors, -1)
    shape, size = vectors.shape[1:-1], vectors.shape[-1]
    matrices, vectors = ops.reshape(matrices, (-1, size, size)), ops.reshape(vectors, (-1, size, 1))
    total = 0.0
    for left in range(size - 1, -1, -1):  # Gauss's elimination, one unknown at a time.
        pivot, first = matrices[:, :1, :1], vectors[:, :1]
        total += first * first / pivot
        if left:
            factors = matrices[:, 1:, :1] / pivot
            vectors = vectors[:, 1:] - factors * first
            matrices = matrices[:, 1:, 1:] - factors * matrices[:, :1, 1:]
    return ops.reshape(total, (-1, *shape))


def rfft(frames: Any, length: int) -> tuple[Any, Any]:
    """Return the real and the imaginary parts of the spectrum along the last axis."""
    if not placement.is_converting():
        return ops.rfft(frames, length)
    waves = np.fft.rfft(np.eye(frames.shape[-1]), length).astype("complex64")
    return ops.matmul(frames, waves.real), ops.matmul(frames, waves.imag)
