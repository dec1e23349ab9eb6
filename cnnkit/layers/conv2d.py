import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cnnkit import initializers
from cnnkit.errors import CnnkitError
from cnnkit.layers.wide import WidePadding
from cnnkit.ops import convolution
from cnnkit.ops.geometry import Geometry


@keras.saving.register_keras_serializable("cnnkit")
class Conv2D(WidePadding, keras.layers.Conv2D):
    """Keras's `Conv2D` with connection tables, groups that TF Serving runs, and faster algorithms.

    Args:
        connections: For each filter, the input maps that it reads. The kernel then has the shape
            (height, width, number of connections), in the table's order, so an absent connection
            has no weight.
        bias_per_unit: Gives every position of every map its own bias, as in the 1989 network.
        devices: Devices that each compute an equal share of the filters. This belongs to the
            machine and is not saved with the model.

    The other arguments are Keras's. `padding` also takes "narrow" and "wide", as for `Conv1D`.
    `kernel_initializer` also takes the names of `cnnkit.initializers`, and is given each unit's
    true fans.

    >>> layer = cnnkit.layers.Conv2D(2, 5, connections=[[0], [0, 2]])
    >>> layer(np.zeros((1, 14, 14, 3))).shape, layer.count_params()
    (TensorShape([1, 10, 10, 2]), 77)
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int | Sequence[int],
        *args: Any,
        connections: Sequence[Sequence[int]] | None = None,
        bias_per_unit: bool = False,
        devices: Sequence[str] | None = None,
        kernel_initializer: Any = "glorot_uniform",
        **kwargs: Any,
    ) -> None:
        initializer = initializers.get(kernel_initializer)
        super().__init__(filters, kernel_size, *args, kernel_initializer=initializer, **kwargs)
        self.bias_per_unit = bias_per_unit
        self.devices = tuple(devices or ())
        if devices and (filters % len(devices) or self.groups not in (1, len(devices))):
            raise CnnkitError(
                f"`devices` must divide the {filters} filters evenly, and match `groups` if there "
                f"are any; got {list(devices)}."
            )
        self.connections = None
        if connections is not None:
            self.connections = tuple(tuple(map(int, maps)) for maps in connections)
            distinct = all(0 < len(maps) == len(set(maps)) for maps in self.connections)
            if len(self.connections) != filters or not distinct or self.groups != 1:
                raise CnnkitError(
                    f"`connections` must list one or more distinct input maps for each of the "
                    f"{filters} filters, and cannot go with `groups`; got {connections}."
                )

    def _links(self) -> np.ndarray:
        """Return the table as rows of (input map, filter)."""
        table = enumerate(self.connections or ())
        return np.array([(source, target) for target, maps in table for source in maps])

    def build(self, input_shape: Sequence[Any]) -> None:
        self._units = self.compute_output_shape(input_shape)[-3:]
        super().build(input_shape)

    def add_weight(self, **kwargs: Any) -> Any:
        if kwargs.get("name") == "bias" and self.bias_per_unit:
            kwargs["shape"] = self._units
        if kwargs.get("name") != "kernel":
            return super().add_weight(**kwargs)
        full_shape, field = kwargs["shape"], math.prod(self.kernel_size)
        fan_in, fan_out = field * full_shape[2], field * self.filters / self.groups
        present: Any = slice(None)
        if self.connections:
            sources, targets = self._links().T
            if sources.min() < 0 or sources.max() >= full_shape[2]:
                raise CnnkitError(
                    f"`connections` of layer {self.name!r} names maps {sources.min()} to "
                    f"{sources.max()}, but its input has maps 0 to {full_shape[2] - 1}."
                )
            fan_in = field * np.bincount(targets)
            fan_out = field * np.bincount(sources, minlength=full_shape[2]).clip(1)[:, None]
            present = sources * self.filters + targets
            kwargs["shape"] = (*self.kernel_size, len(present))

        def initialize(shape: Sequence[int], dtype: str | None = None) -> Any:
            kernel = initializers.sample_with_fans(
                self.kernel_initializer, full_shape, fan_in, fan_out, dtype
            )
            if self.connections:
                return ops.take(ops.reshape(kernel, (*self.kernel_size, -1)), present, axis=2)
            return kernel

        return super().add_weight(**{**kwargs, "initializer": initialize})

    def full_kernel(self) -> Any:
        """Return the kernel in Keras's shape, with zeros where there is no connection."""
        kernel = ops.cast(self.kernel, self.compute_dtype)
        if not self.connections:
            return kernel
        (maps,) = self.input_spec.axes.values()
        shape = (maps, self.filters, *self.kernel_size)
        scattered = ops.scatter(self._links(), ops.transpose(kernel, (2, 0, 1)), shape)
        return ops.transpose(scattered, (2, 3, 0, 1))

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.strides, self.padding, self.dilation_rate)

    def call(self, inputs: Any) -> Any:
        inputs = self.widened(inputs)
        bias = ops.cast(self.bias, self.compute_dtype) if self.use_bias else None
        kernel, channels_last = self.full_kernel(), self.data_format == "channels_last"
        if channels_last and not self.bias_per_unit:
            return convolution.conv2d(
                inputs, kernel, bias, self.geometry, self.activation, self.devices
            )
        # TensorFlow's CPU convolution needs XLA for channels first, and TF Serving lacks it.
        inputs = inputs if channels_last else ops.moveaxis(inputs, -3, -1)
        sums = convolution.conv2d(inputs, kernel, None, self.geometry, devices=self.devices)
        sums = sums if channels_last else ops.moveaxis(sums, -1, -3)
        if bias is not None:
            sums += bias if self.bias_per_unit else bias[:, None, None]
        return self.activation(sums)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "connections": self.connections,
            "bias_per_unit": self.bias_per_unit,
        }
