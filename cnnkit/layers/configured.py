import inspect
from typing import Any

import keras


class Configured(keras.layers.Layer):
    """A layer that keeps each argument as an attribute of the same name, and saves them all."""

    def get_config(self) -> dict[str, Any]:
        names = inspect.signature(type(self).__init__).parameters.keys() - {"self", "kwargs"}
        own = {name: getattr(self, name) for name in sorted(names)}
        return {**super().get_config(), **keras.saving.serialize_keras_object(own)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Configured:
        return cls(**keras.saving.deserialize_keras_object(config))
