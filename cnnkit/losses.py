"""Losses that Keras lacks. Two are for the output of `cnnkit.layers.RBFOutput`."""

from typing import Any

import keras
from keras import ops

from cnnkit.activations import scaled_tanh


def _one_hot(labels: Any, like: Any) -> Any:
    return ops.one_hot(ops.cast(ops.reshape(labels, (-1,)), "int32"), like.shape[-1])


@keras.saving.register_keras_serializable("cnnkit")
class SquashedSquaredError(keras.losses.Loss):
    """The squared distance from the scaled tanh of the scores to +1 for the class, -1 elsewhere.

    >>> round(float(cnnkit.losses.SquashedSquaredError()(np.array([0]), np.array([[1.0, 0.0]]))), 4)
    1.0
    """

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return ops.sum(ops.square(scaled_tanh(y_pred) - (2 * _one_hot(y_true, y_pred) - 1)), -1)


@keras.saving.register_keras_serializable("cnnkit")
class RBFMeanSquaredError(keras.losses.Loss):
    """The distance to the true class's centre (equation 8).

    Args:
        from_scores: Whether the predictions are negated distances, as from a `scores` layer.

    >>> float(cnnkit.losses.RBFMeanSquaredError()(np.array([1]), np.array([[9.0, 2.0]])))
    2.0
    """

    def __init__(self, from_scores: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.from_scores = from_scores

    def call(self, y_true: Any, y_pred: Any) -> Any:
        distances = -y_pred if self.from_scores else y_pred
        return ops.sum(distances * _one_hot(y_true, y_pred), axis=-1) + self._competition(distances)

    def _competition(self, distances: Any) -> Any:
        return 0.0

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "from_scores": self.from_scores}


@keras.saving.register_keras_serializable("cnnkit")
class RBFMaximumAPosteriori(RBFMeanSquaredError):
    """The true class's distance plus log(exp(-j) + sum of exp(-distance)) (equation 9).

    The second term pushes the wrong classes away.

    Args:
        j: The distance of the "rubbish" class. The paper gives no value.
        from_scores: Whether the predictions are negated distances, as from a `scores` layer.

    >>> loss = cnnkit.losses.RBFMaximumAPosteriori(j=2.0)
    >>> round(float(loss(np.array([0]), np.array([[2.0, 2.0]]))), 4)  # log(3)
    1.0986
    """

    def __init__(self, j: float = 10.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.j = j

    def _competition(self, distances: Any) -> Any:
        rubbish = ops.full_like(distances[:, :1], self.j)
        return ops.logsumexp(-ops.concatenate([distances, rubbish], axis=-1), axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "j": self.j}


@keras.saving.register_keras_serializable("cnnkit")
class SoftenedCrossEntropy(keras.losses.Loss):
    """Cross-entropy on scores divided by `temperature`, with `smoothing` of each label spread out.

    Args:
        pull: Subtracts this times the true class's score. For negated RBF distances, that draws the
            layer below towards the class's pattern, which cross-entropy alone has no reason to do.

    >>> loss = cnnkit.losses.SoftenedCrossEntropy(temperature=2.0, smoothing=0.5)
    >>> round(float(loss(np.array([0]), np.array([[2 * np.log(3), 0.0]]))), 4)
    0.5623
    """

    def __init__(
        self, temperature: float = 1.0, smoothing: float = 0.0, pull: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.temperature, self.smoothing, self.pull = temperature, smoothing, pull

    def call(self, y_true: Any, y_pred: Any) -> Any:
        truth, scores = _one_hot(y_true, y_pred), y_pred / self.temperature
        loss = keras.losses.categorical_crossentropy(truth, scores, True, self.smoothing)
        return loss - self.pull * ops.sum(truth * y_pred, -1) if self.pull else loss

    def get_config(self) -> dict[str, Any]:
        settings = {"temperature": self.temperature, "smoothing": self.smoothing, "pull": self.pull}
        return {**super().get_config(), **settings}
