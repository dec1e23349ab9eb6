"""PyTorch's passes, with fused optimizers and its data already in place."""

import itertools
import time
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from benchmarks import mnist, torch_networks
from benchmarks.works import Pass, Work


def _setup(network: Any, pixels: np.ndarray, contender: str) -> tuple[Any, Any]:
    layout = torch.contiguous_format if contender == "torch" else torch.channels_last
    network.to(memory_format=layout)
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous(memory_format=layout)
    return torch.compile(network, dynamic=False) if "compile" in contender else network, images


def _step(model: Any, optimizer: Any, images: Any, labels: Any) -> None:
    optimizer.zero_grad()
    cross_entropy(model(images), labels).backward()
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
    model, images = _setup(network.train(work.kind == "train"), pixels, contender)
    batches = list(
        zip(images.split(work.batch), torch.from_numpy(labels).split(work.batch), strict=True)
    )
    optimizer = (
        torch.optim.Adam(network.parameters(), fused=True)
        if work.network == "lenet5"
        else torch.optim.SGD(network.parameters(), 1e-3, momentum=0.9, fused=True)
    )

    def run(steps: int = work.steps) -> dict[str, float]:
        for x, y in batches[:steps]:
            if work.kind == "train":
                _step(model, optimizer, x, y)
            else:
                with torch.inference_mode():
                    model(x).softmax(1)
        return {"images": steps * work.batch}

    return lambda: run(1), run
