import threading
from collections.abc import Sequence
from typing import Any

import keras

from cnnkit.layers.configured import Configured


class _Pending(threading.local):
    def __init__(self) -> None:
        self.scores: dict[int, Any] = {}


_PENDING = _Pending()


@keras.saving.register_keras_serializable("cnnkit")
class AuxiliaryHead(Configured):
    """Passes its input on unchanged, and in training also classifies it, as in GoogLeNet.

    A `cnnkit.Model` adds `loss_weight` times its compiled loss on these scores. Evaluation and
    exports leave the head out.

    Args:
        head: A layer or model from the input to a score for each class.

    >>> layer = cnnkit.layers.AuxiliaryHead(keras.layers.Dense(10))
    >>> layer(np.ones((2, 4))).shape, layer.count_params()
    (TensorShape([2, 4]), 50)
    """

    def __init__(self, head: keras.Layer, loss_weight: float = 0.3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.head, self.loss_weight = head, loss_weight

    def build(self, input_shape: Sequence[Any]) -> None:
        if not self.head.built:
            self.head.build(tuple(input_shape))

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        # Replicas share the layer, so each keeps its scores under its own thread.
        _PENDING.scores[id(self)] = self.head(inputs, training=True) if training else None
        return inputs

    def take_scores(self) -> Any:
        """Return the last call's scores, once. None if that call was not in training."""
        return _PENDING.scores.pop(id(self), None)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Sequence[Any]:
        return input_shape
