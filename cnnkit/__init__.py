"""The classic convolutional networks as their papers have them, on Keras 3 and TensorFlow."""

from importlib import metadata

import lazy_loader

# This comes first, since it must run before TensorFlow is imported.
from cnnkit import runtime  # noqa: F401

# isort: split
# Importing these registers all that `keras.saving.load_model` must find.
from cnnkit import losses, models  # noqa: F401
from cnnkit.training import optimizers as _optimizers  # noqa: F401

__version__ = metadata.version("cnnkit")
# The public names are in __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
