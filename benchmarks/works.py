"""What is compared. Nothing here imports a framework."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

SHAPES = {
    "lenet5": (32, 32, 1),
    "alexnet": (227, 227, 3),
    "vgg16": (224, 224, 3),
    "resnet18": (224, 224, 3),
}

_BATCHES_ON_GPU = 4

# One timed pass. It returns its images, and for a whole training also the test accuracy.
type Pass = Callable[[], dict[str, float]]


@dataclass(frozen=True)
class Work:
    kind: str
    network: str
    batch: int
    steps: int
    contenders: tuple[str, ...]
    precision: str = "float32"
    on_gpu: bool = False

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        """On a GPU, a pass goes round a few batches that are in its memory already."""
        count = self.batch * (_BATCHES_ON_GPU if self.on_gpu else self.steps)
        random = np.random.default_rng(0)
        pixels = random.integers(0, 256, (count, *SHAPES[self.network]), "uint8")
        return pixels.astype("float32"), random.integers(0, 10, count)


_TORCH = ("torch", "torch channels last", "torch.compile")
_ALL = ("cnnkit", "cnnkit, oneDNN off", "keras", *_TORCH)
_AUGMENTERS = ("cnnkit", "keras", "tf.image")
BACKENDS = {"cnnkit on JAX": "jax", "cnnkit on PyTorch": "torch"}
GPU_WORKS = {
    f"gpu-{network}-{precision}": Work(
        "train", network, 256, 100, (*BACKENDS, *_TORCH[1:]), precision, True
    )
    for network in ("alexnet", "resnet18")
    for precision in ("float32", "bfloat16")
}
CPU_WORKS = {
    "alexnet-train": Work("train", "alexnet", 64, 2, _ALL),
    "alexnet-predict": Work("predict", "alexnet", 64, 4, _ALL),
    "lenet5-train": Work("train", "lenet5", 128, 448, _ALL),
    "lenet5-predict": Work("predict", "lenet5", 256, 192, _ALL),
    "vgg16-predict": Work("predict", "vgg16", 16, 2, _ALL),
    "augment-227": Work("augment", "227", 64, 32, _AUGMENTERS),
    "augment-32": Work("augment", "32", 128, 256, _AUGMENTERS),
    "mnist-99": Work("record", "", 256, 0, ("cnnkit", *_TORCH[1:])),
}
WORKS = CPU_WORKS | GPU_WORKS
