"""Feed damaged input to each parser that we wrote. Give the seconds for each, and any names."""

import gzip
import io
import random
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from PIL import ExifTags, Image
from tensorflow.core.protobuf.meta_graph_pb2 import TensorInfo

import cnnkit
from cnnkit.data.layouts import idx
from cnnkit.data.loading import inventory
from cnnkit.inputs import AudioInput, convert
from cnnkit.inputs.reading import file_reader
from cnnkit.models import word_vectors
from cnnkit.serving import refusals, rest

_TOKENS = (
    b"[", b"]", b"{}", b"null", b"1e999", b"9" * 400, b"\xff" * 4, bytes(4), b'"\\ud800"', b'"',
    b",", b";", b"\t", b" ", b"\n", b"\r", b"#", b"/", b"..", b"-1", b"nan", b"train", b"label",
    "\u00b2\u0663".encode(),
)  # fmt: skip
_NOISE = np.random.default_rng(0).integers(0, 256, (4, 16, 16, 3), "uint8")
_MASK = np.tri(16, dtype="uint8")


def picture(kind: str) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (9, 7), "red").save(buffer := io.BytesIO(), kind, exif=exif)
    return buffer.getvalue()


def request(path: Path) -> None:
    _, parsed = rest.parse(path.read_bytes())
    rest.read_inputs(parsed, {"x": TensorInfo(dtype=random.choice([1, 3, 7]))})


def encoded(pixels: np.ndarray, kind: str = "PNG") -> bytes:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def sound(form: str, subtype: str) -> bytes:
    soundfile.write(buffer := io.BytesIO(), np.sin(np.arange(400)) / 2, 8000, subtype, format=form)
    return buffer.getvalue()


def inspected(path: Path) -> None:
    """Read the folder that holds this file, as `cnnkit inspect` does."""
    found = inventory(next(folder for folder in path.parents if folder.name == "source"))
    _ = found.summary(), [*found.decisions(), *found.findings()]


def lines(pattern: str, heading: str = "") -> bytes:
    rows = (pattern.format(i=i, n=i % 2, label="ab"[i % 2]) for i in range(4))
    return "\n".join([heading, *rows]).strip().encode()


class Parser(NamedTuple):
    """`samples` are damaged and written to `name`, beside the `others`."""

    parse: Callable[[Path], object]
    samples: list[bytes]
    name: str = "test_batch.bin"
    others: Mapping[str, bytes] = {}


PICTURES = {f"images/p{i}.png": encoded(own) for i, own in enumerate(_NOISE)}
SCENES = PICTURES | {f"masks/p{i}.png": encoded(_MASK) for i in range(4)}
VECTORS = b"2 2\na " + bytes(8) + b"\nb " + bytes(8)
PARSERS = {
    "idx": Parser(idx.read_array, [b"\0\0\x08\x02\0\0\0\x02\0\0\0\x03abcdef"]),
    "CIFAR": Parser(cnnkit.data.load, [bytes(3073)]),
    "EXIF and image headers": Parser(cnnkit.data.read_image, [picture("JPEG"), picture("PNG")]),
    "deep pictures": Parser(
        cnnkit.data.read_image,
        [
            encoded(_MASK.astype("uint16") * 4000),
            encoded(_MASK.astype("float32"), "TIFF"),
            convert.portable_bytes(convert.InMemory("", _MASK[:3, :3] / 2)),
        ],
    ),
    "sounds": Parser(
        lambda path: file_reader(AudioInput(400, 8000))(path),
        [sound("WAV", "PCM_24"), b"ID3" + bytes(7) + sound("WAV", "FLOAT"), sound("WAV", "GSM610")],
        "a.wav",
    ),
    "tables": Parser(
        inspected,
        [
            lines("{i},images/p{i}.png,{label},train", "id,path,label,split"),
            lines("p{i};{n};1;0", "image;a;b;c"),
            lines("images/p{i}.png {n}.0"),
            lines('{label}\t"some words, and {i} more"'),
            lines("__label__{label} some words and {i} more"),
            lines("{n}" + ",{i}" * 64),
        ],
        "labels.csv",
        PICTURES,
    ),
    "tables of JSON": Parser(
        inspected,
        [
            lines('{{"text": "some {i} words", "labels": ["{label}"]}}'),
            b'{"data": [["some good words", 1], ["some bad words", 0]]}',
        ],
        "rows.json",
    ),
    "lists of names": Parser(
        inspected,
        [
            b"sky\nsea",
            b"0 sky\n1 sea",
            b"name,r,g,b\nsky,0,0,0\nsea,1,1,1",
            b"a #000000\nb #010101",
        ],
        "classes.txt",
        SCENES,
    ),
    "lists of names in JSON": Parser(
        inspected,
        [b'{"0": "sky", "1": "sea"}', b'[{"name": "a", "id": 0}, {"name": "b", "id": 1}]'],
        "classes.json",
        PICTURES | {"train.csv": lines("p{i}.png,{n}")},
    ),
    "masks": Parser(
        inspected,
        [encoded(_MASK), encoded(_MASK * 255, "GIF"), encoded(_MASK.astype("float32"), "TIFF")],
        "masks/p0.png",
        SCENES,
    ),
    "word vectors": Parser(
        lambda path: word_vectors.read(path, ["a"]),
        [b"a 1 2\nb 3 4e1", VECTORS, gzip.compress(VECTORS)],
    ),
    "request JSON": Parser(
        request,
        [b'{"instances": [{"x": [[1, 2], [3, 4]]}]}', b'{"inputs": [{"b64": "aGk="}]}'],
    ),
}


def damaged(sample: bytes) -> bytes:
    data = bytearray(sample)
    for _ in range(random.randint(1, 3)):
        place = random.randrange(min(len(data), 260) + 1)
        piece = random.choice([random.randbytes(1), random.choice(_TOKENS), b""])
        data[place : place + random.choice([len(piece), len(piece), 0, 1, len(data)])] = piece
    return bytes(data)


def fuzz(parser: Parser, folder: Path, seconds: float) -> tuple[int, dict[str, bytes]]:
    """Return how many inputs were tried, and one for each fault."""
    for name, content in parser.others.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    path, deadline, tried, faults = folder / parser.name, time.monotonic() + seconds, 0, {}
    while time.monotonic() < deadline:
        path.write_bytes(data := damaged(random.choice(parser.samples)))
        tried += 1
        try:
            parser.parse(path)
        except cnnkit.CnnkitError, refusals.RequestError:
            pass
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            faults[f"{type(error).__name__} at {frame.filename}:{frame.lineno}"] = data[:200]
    return tried, faults


def main(seconds: float, wanted: list[str]) -> None:
    random.seed(0)
    for name in wanted or PARSERS:
        with tempfile.TemporaryDirectory() as parent:
            (folder := Path(parent, "source")).mkdir()
            tried, faults = fuzz(PARSERS[name], folder, seconds)
        print(f"{name}: {tried:,} inputs, faults: {faults or 'none'}", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2:])
