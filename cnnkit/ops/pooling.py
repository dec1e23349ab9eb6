from typing import Any

from keras import ops


def subsample(x: Any, size: int, coefficients: Any, bias: Any) -> Any:
    return (
        ops.average_pool(x, size, size, "valid", "channels_last") * (coefficients * size**2) + bias
    )
