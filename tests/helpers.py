"""Plain NumPy versions of the maths, and makers of small files and models."""

import io
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import keras
import numpy as np
from PIL import Image

import cnnkit

ROOT = Path(__file__).parents[1]
COLOURS = {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)}
# The large networks train at a small size, and one VGG and one ResNet stand for the others.
SMALL_SHAPES = {
    "alexnet": (67, 67, 3),
    "zfnet": (80, 80, 3),
    "vgg11": (32, 32, 3),
    "googlenet": (32, 32, 3),
    "scenenet": (24, 32, 3),
    "tracknet": (32, 16, 6),
    "musicnet": (4000,),
    "resnet18": (32, 32, 3),
    "convnext_tiny": (32, 32, 3),
}
TRAINED = [
    name
    for name in cnnkit.models.names()
    if name in SMALL_SHAPES or not name.startswith(("vgg", "resnet"))
]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def pixels(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, "uint8")


def assert_close(actual, expected, tolerance=1e-4):
    """Compare to within a share of the largest expected value."""
    actual, expected = keras.ops.convert_to_numpy(actual), keras.ops.convert_to_numpy(expected)
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * max(np.abs(expected).max(), 1e-6)


def convolve(x, kernel, stride=1, pad=0):
    x = np.pad(x, [(0, 0), (pad, pad), (pad, pad), (0, 0)])
    rows, columns, depth, filters = kernel.shape
    per_group = filters // (x.shape[3] // depth)
    height, width = (x.shape[1] - rows) // stride + 1, (x.shape[2] - columns) // stride + 1
    result = np.zeros((len(x), height, width, filters))
    for y, x0, f in np.ndindex(height, width, filters):
        first = f // per_group * depth
        window = x[:, y * stride :, x0 * stride :, first : first + depth][:, :rows, :columns]
        result[:, y, x0, f] = (window * kernel[..., f]).sum((1, 2, 3))
    return result


def encode(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def png_declaring(width, height):
    """Return a tiny PNG whose header claims this size."""
    data = encode(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def write_photos(root, counts):
    """Write distinct photos into folders. A folder named after a colour gets that tint."""
    for folder, count in counts.items():
        Path(root, folder).mkdir(parents=True, exist_ok=True)
        tint = np.array(COLOURS.get(Path(folder).name, (128, 128, 128)))
        for i in range(count):
            grain = noise(20, 24, 3, seed=[i, *folder.encode()]) * 20
            photo = Image.fromarray((tint + grain).clip(0, 255).astype("uint8"))
            photo.save(Path(root, folder, f"{i}.jpg"))
    return Path(root)


def scene(seed):
    """Return a picture with shapes of all sizes in it, as a photo has."""
    layers = (Image.fromarray(pixels(3 * n, 4 * n, 3, seed=[seed, n])) for n in (1, 2, 4, 8))
    mean = np.mean([layer.resize((128, 96)) for layer in layers], 0)
    return Image.fromarray((2 * mean - 128).clip(0, 255).astype("uint8"))


def tiny_classifier(classes, *extra, shape=(8, 8, 3), resize=None):
    own = keras.Sequential(
        [
            keras.Input(shape),
            *extra,
            keras.layers.Flatten(),
            keras.layers.Dense(classes if isinstance(classes, int) else len(classes)),
        ]
    )
    return cnnkit.describe(own, classes, scaling="-1..1", resize=resize)


def python(code, *arguments, **options):
    """Run code in a fresh process, and return what it printed."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def tone(hertz, seconds=0.3, rate=8000):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def write_sounds(root, pitches, count):
    """Write noisy tones of several lengths, into a folder for each named pitch."""
    import soundfile

    for name, hertz in pitches.items():
        Path(root, name).mkdir(parents=True)
        for i in range(count):
            sound = tone(hertz * (1 + i / 200), 0.2 + i % 5 / 50)
            soundfile.write(
                Path(root, name, f"{name}{i}.wav"), sound + noise(len(sound), seed=i) / 50, 8000
            )
    return Path(root)


def write_scenes(root, count, values=(0, 1), size=(24, 32), seed=0):
    """Write blue skies over green fields, with the horizon at changing heights."""
    for folder in ("images", "masks"):
        Path(root, folder).mkdir(parents=True)
    for i in range(count):
        below = np.arange(size[0])[:, None].repeat(size[1], 1) >= 6 + i % 12
        photo = (
            np.where(below[..., None], COLOURS["green"], COLOURS["blue"])
            + pixels(*size, 3, seed=seed + i) // 16
        )
        Image.fromarray(photo.astype("uint8")).save(Path(root, "images", f"{i}.png"))
        Image.fromarray(np.array(values, "uint8")[below.astype(int)]).save(
            Path(root, "masks", f"{i}.png")
        )
    return Path(root)


def reviews(count):
    random, fillers = np.random.default_rng(0), ["the", "film", "was", "a", "story", "and", "plot"]
    labels = ["good", "bad"] * (count // 2)
    clues = {"good": ["great", "fine"], "bad": ["awful", "dull"]}
    words = ([*random.choice(fillers, 5), random.choice(clues[label])] for label in labels)
    return [" ".join(random.permutation(row)) for row in words], labels


def data_and_example(spec):
    if spec.input.kind == "text":
        return reviews(8), "a great film"
    if spec.input.kind == "audio":
        return write_sounds("data", {"low": 300, "high": 900}, 2), "data/low/low0.wav"
    if spec.output.kind == "mask":
        return write_scenes("data", 2), "data/images/0.png"
    return write_photos("data", {"red": 2, "blue": 2}), "data/red/0.jpg"


class Interrupt(keras.callbacks.Callback):
    def __init__(self, epoch):
        super().__init__()
        self.epoch = epoch

    def on_epoch_begin(self, epoch, logs=None):
        if epoch == self.epoch:
            raise KeyboardInterrupt
