"""Labelled examples, from wherever they are, to batches for `model.fit`."""

from cnnkit.data.batches import pipeline
from cnnkit.data.example_files import read_image, read_input
from cnnkit.data.listing import files_in
from cnnkit.data.loading import load
from cnnkit.data.split import Data, Split
from cnnkit.data.tables.text import read_table

__all__ = [
    "Data",
    "Split",
    "files_in",
    "load",
    "pipeline",
    "read_image",
    "read_input",
    "read_table",
]
