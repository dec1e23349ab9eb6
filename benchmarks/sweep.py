"""Every network beside its stock version, on one example and many: python -m benchmarks.sweep"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import cnnkit

# isort: split
import keras
import numpy as np
import soundfile
from PIL import Image

from benchmarks.stock_layers import stock_version
from benchmarks.timing import by_turns
from cnnkit.serving.session import ServedModel

WORDS = [f"w{number}" for number in range(20_000)]
# `benchmarks.served` and `python -m benchmarks` have AlexNet and VGG.
NAMES = [name for name in cnnkit.models.names() if name != "alexnet" and "vgg" not in name]


def inputs(model: cnnkit.Model, count: int) -> np.ndarray:
    random = np.random.default_rng(0)
    if model.spec.input.kind == "text":
        ids = (random.zipf(1.2, (count, 50)) % len(WORDS) + 2).astype("int32")
        return ids * (np.arange(50) < random.integers(3, 51, (count, 1)))
    return random.uniform(0, 1, (count, *model.input_shape[1:])).astype("float32")


def beside(*functions: Any) -> str:
    mine, *theirs = by_turns(*filter(None, functions), seconds=0.3, turns=3)
    return f"{1e3 * mine:.3g}" + (f" ({theirs[0] / mine:.2f}x)" if theirs else "")


def command_line(model: cnnkit.Model, export: Path, count: int) -> str:
    """Time `cnnkit predict` or `cnnkit track` on an export, start-up included."""
    kind, random = model.spec.input.kind, np.random.default_rng(0)
    path = export.with_name(f"example.{'wav' if kind == 'audio' else 'jpg'}")
    if kind == "audio":
        soundfile.write(path, random.uniform(-1, 1, (40 * 44_100, 2)), 44_100)
    else:
        Image.fromarray(random.integers(0, 256, (48, 64, 3), "uint8")).resize((640, 480)).save(path)
    words = ["track", "--box", "99", "99", "30", "80"] if kind == "frames" else ["predict"]
    examples = [" ".join(WORDS[:25]) if kind == "text" else path] * count
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "cnnkit_cli", *words, export, *examples],
        check=True,
        capture_output=True,
    )
    return f"{time.perf_counter() - started:.1f}"


def row(name: str, folder: Path, commands: bool) -> list[str]:
    model = cnnkit.models.build(name, **({"vocabulary": WORDS} if name == "textcnn" else {}))
    stock, export = stock_version(model), cnnkit.export(model, folder / name)
    many = 6 if name == "scenenet" else 20 if np.prod(inputs(model, 1).shape) > 1e5 else 200
    ours, theirs = ServedModel(export), None
    if stock:
        stock.export(folder / "stock", verbose=False)
        theirs = ServedModel(folder / "stock")
    cells = [name, str(many)]
    for count in (1, many):
        x = inputs(model, count)
        cells.append(beside(*(m and partial(m.predict, x, verbose=0) for m in (model, stock))))
    for count in (1, many):
        calls = [
            served
            and partial(
                served.run, key, dict.fromkeys(served.signatures[key].inputs, inputs(model, count))
            )
            for served, key in ((ours, "tensor"), (theirs, "serving_default"))
        ]
        cells.append(beside(*calls))
    batch = inputs(model, min(many, 64))
    targets = np.zeros((len(batch), *model.output_shape[1:]), "float32")
    for network in filter(None, (model, stock)):
        network.compile(keras.optimizers.Adam(), "mse")
    steps = (m and partial(m.train_on_batch, batch, targets) for m in (model, stock))
    cells.append("" if name == "neocognitron" else beside(*steps))
    return cells + [command_line(model, export, count) for count in (1, many) if commands]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--commands", action="store_true", help="also time the command line")
    given = parser.parse_args()
    headings = ["Network", "Many", "`predict`, 1", "many", "Served, 1", "many", "Training step"]
    headings += ["Command, 1, s", "many"] * given.commands
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for name in given.names:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {' | '.join(row(name, Path(folder), given.commands))} |", flush=True)


if __name__ == "__main__":
    main()
