"""PyTorch's passes, with fused optimizers and its data already in place."""

import itertools
import time
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from benchmarks import mnist, torch_networks
from benchmarks.works import Pass, Work


def allow_fastest_kernels() -> None:
    """JAX does both by default: it tries cuDNN's algorithms, and multiplies float32 as TF32."""
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")


def _setup(
    network: Any, pixels: np.ndarray, contender: str, device: str = "cpu"
) -> tuple[Any, Any]:
    layout = torch.contiguous_format if contender == "torch" else torch.channels_last
    network.to(device, memory_format=layout)
    images = (
        torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2).contiguous(memory_format=layout)
    )
    return torch.compile(network, dynamic=False) if "compile" in contender else network, images


def _step(model: Any, optimizer: Any, images: Any, labels: Any, precision: str = "float32") -> None:
    optimizer.zero_grad()
    with torch.autocast(images.device.type, torch.bfloat16, enabled=precision == "bfloat16"):
        loss = cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()


def _record(work: Work, contender: str) -> tuple[Pass, Pass]:
    (pixels, labels), (test_pixels, test_labels) = mnist.read("train"), mnist.read("t10k")
    network, seeds = torch_networks.record_network(), itertools.count()
    model, images = _setup(network, pixels, contender)
    targets, test = torch.from_numpy(labels), torch.from_numpy(test_pixels).permute(0, 3, 1, 2)

    def train(steps: int = len(images) // work.batch) -> dict[str, float]:
        torch.manual_seed(next(seeds))
        network.load_state_dict(torch_networks.record_network().state_dict())
        started = time.perf_counter()
        optimizer = torch.optim.Adam(network.parameters(), betas=(0.7, 0.9), fused=True)
        cycle = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, steps, cycle_momentum=False)
        for rows in torch.randperm(len(images)).split(work.batch)[:steps]:
            _step(model, optimizer, images[rows], targets[rows])
            cycle.step()
        seconds = time.perf_counter() - started
        with torch.no_grad():
            answers = torch.cat([network(batch) for batch in test.split(500)]).argmax(1).numpy()
        return {
            "images": len(images),
            "seconds": seconds,
            "accuracy": (answers == test_labels).mean(),
        }

    return lambda: train(1), train


def prepare(work: Work, contender: str) -> tuple[Pass, Pass]:
    if work.kind == "record":
        return _record(work, contender)
    network, (pixels, labels) = torch_networks.NETWORKS[work.network](), work.data()
    device = "cuda" if work.on_gpu else "cpu"
    if work.on_gpu:
        allow_fastest_kernels()
    model, images = _setup(network.train(work.kind == "train"), pixels, contender, device)
    targets = torch.from_numpy(labels).to(device)
    batches = list(zip(images.split(work.batch), targets.split(work.batch), strict=True))
    optimizer = (
        torch.optim.Adam(network.parameters(), fused=True)
        if work.network == "lenet5"
        else torch.optim.SGD(network.parameters(), 1e-3, momentum=0.9, fused=True)
    )

    def run(steps: int = work.steps) -> dict[str, float]:
        for x, y in itertools.islice(itertools.cycle(batches), steps):
            if work.kind == "train":
                _step(model, optimizer, x, y, work.precision)
            else:
                with torch.inference_mode():
                    model(x).softmax(1)
        if work.on_gpu:
            torch.cuda.synchronize()
        return {"images": steps * work.batch}

    return lambda: run(1), run
