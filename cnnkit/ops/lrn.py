from typing import Any

import numpy as np
from keras import ops


def local_response_normalization(x: Any, size: int, k: float, alpha: float, beta: float) -> Any:
    channels = np.arange(x.shape[-1])
    band = alpha * (abs(channels[:, None] - channels) <= size // 2)
    return x * (k + ops.matmul(x * x, ops.convert_to_tensor(band, x.dtype))) ** -beta
