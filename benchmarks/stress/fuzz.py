"""Feed damaged input to each parser that we wrote. Give the seconds for each."""

import io
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PIL import ExifTags, Image
from tensorflow.core.protobuf.meta_graph_pb2 import TensorInfo

import cnnkit
from cnnkit.data.layouts import idx
from cnnkit.serving import rest

_TOKENS = (b"[", b"]", b"{}", b"null", b"1e999", b"9" * 400, b"\xff" * 4, bytes(4), b'"\\ud800"')


def picture(kind: str) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (9, 7), "red").save(buffer := io.BytesIO(), kind, exif=exif)
    return buffer.getvalue()


def request(path: Path) -> None:
    _, parsed = rest.parse(path.read_bytes())
    rest.read_inputs(parsed, {"x": TensorInfo(dtype=random.choice([1, 3, 7]))})


PARSERS: dict[str, tuple[Callable[[Path], object], list[bytes]]] = {
    "idx": (idx.read_array, [b"\0\0\x08\x02\0\0\0\x02\0\0\0\x03abcdef"]),
    "CIFAR": (cnnkit.data.load, [bytes(3073)]),
    "EXIF and image headers": (cnnkit.data.read_image, [picture("JPEG"), picture("PNG")]),
    "request JSON": (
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


def main(seconds: float) -> None:
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "test_batch.bin")
        for name, (parse, samples) in PARSERS.items():
            deadline, tried, faults = time.monotonic() + seconds, 0, {}
            while time.monotonic() < deadline:
                path.write_bytes(data := damaged(random.choice(samples)))
                tried += 1
                try:
                    parse(path)
                except (cnnkit.CnnkitError, rest.RequestError):
                    pass
                except Exception as error:
                    faults[repr(error)[:60]] = data[:200]
            print(f"{name}: {tried:,} inputs, faults: {faults or 'none'}", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]))
