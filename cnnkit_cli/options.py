"""The arguments and options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
TenCrop = Annotated[bool, Option("--ten-crop", help="Average over ten crops of each picture.")]
Encoding = Annotated[str, Option(help="Of text files and tables, such as cp1252.")]
Target = Annotated[
    str,
    Argument(
        help="A run, a .keras file, an exported folder or file, a URL, or a name such as resnet50."
    ),
]
Csv = Annotated[Path | None, Option(metavar="FILE", help="Write each answer into this table.")]
Timeout = Annotated[float, Option(help="Seconds to wait for a server.")]
Source = Annotated[
    str, Argument(metavar="DATA", help="`digits`, `tfds:NAME`, or the path of a folder or table.")
]
Trained = Annotated[
    Path, Argument(metavar="RUN", help="A run folder, or a .keras, .onnx or .tflite file.")
]
InputColumn = Annotated[
    str | None, Option("--input", metavar="COLUMN", help="Of a table's files or texts.")
]
LabelColumn = Annotated[
    str | None,
    Option(
        "--label", metavar="COLUMN", help="Of a table's labels; or folder, subfolder or filename."
    ),
]
TaskName = Annotated[
    str | None, Option("--task", metavar="TASK", help="classes, labels, number or mask.")
]
ModelFolder = Annotated[Path, Argument(metavar="DIR", help="Such as saved_models/NAME.")]


def default_path(*words: str | None) -> Path:
    """Return a place under runs/ that is named after these words."""
    return Path("runs", re.sub(r"[^\w.-]+", "-", "-".join(filter(None, words)))[:200])
