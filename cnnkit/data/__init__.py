"""Labelled pictures, from wherever they are, to batches for `model.fit`."""

from cnnkit.data.batches import pipeline
from cnnkit.data.example_files import read_image
from cnnkit.data.loading import load
from cnnkit.data.split import Data, Split

__all__ = ["Data", "Split", "load", "pipeline", "read_image"]
