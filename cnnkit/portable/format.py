"""What each format of file can be asked."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import keras
import numpy as np

from cnnkit.optional import from_extra, tf

# From a batch to the file's outputs, by their names.
type Run = Callable[[np.ndarray], Mapping[str, np.ndarray]]
# Values that JSON can hold, by their names.
type Notes = Mapping[str, Any]


class Format:
    """A kind of file, and its runtime.

    Attributes:
        extra: cnnkit's extra that has this format's libraries.
        libraries: Those that writing a file needs.
    """

    suffix: ClassVar[str]
    runtime: ClassVar[str]
    extra: ClassVar[str]
    libraries: ClassVar[tuple[str, ...]]

    def library(self, name: str) -> ModuleType:
        return from_extra(name, self.extra, f"A {self.suffix} file")

    def require_libraries(self) -> None:
        for name in self.libraries:
            self.library(name)

    def convert(self, model: keras.Model, input_spec: tf.TensorSpec, path: Path) -> None:
        raise NotImplementedError

    def quantise(self, path: Path, batches: Sequence[np.ndarray], layers: str) -> None:
        """Rewrite a file with 8-bit layers, whose ranges are those that these batches reach.

        Depthwise convolutions keep their floats, and so do sums that no ReLU follows. In ConvNeXt
        those carry a few huge values, which would leave the rest no levels.

        Args:
            layers: A regular expression for the names of the ops that may be quantised.
        """
        raise NotImplementedError

    def add_notes(self, path: Path, notes: Notes) -> None:
        raise NotImplementedError

    def open(self, path: Path) -> tuple[Run, Notes]:
        raise NotImplementedError
