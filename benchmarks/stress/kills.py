"""Kill a run 20 times at random moments, and compare it with one that was left alone."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import cnnkit

KILLS = 20


def command(out: Path) -> list[str]:
    return [
        sys.executable,
        "-m",
        "cnnkit_cli",
        "train",
        "lenet1",
        "digits",
        "--epochs=150",
        f"--out={out}",
    ]


def open_everything(run: Path) -> None:
    for path in run.rglob("[!.]*.npz"):
        with np.load(path) as stored:
            dict(stored)
    for path in run.glob("[!.]*.json"):
        json.loads(path.read_bytes())
    if (run / "model.keras").exists():
        cnnkit.models.load(run)
    if (run / "history.csv").exists():
        np.genfromtxt(run / "history.csv", delimiter=",")


def main() -> None:
    moments = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        whole, killed = Path(folder, "whole"), Path(folder, "killed")
        subprocess.run(command(whole), capture_output=True, check=True)
        for _ in range(KILLS):
            with subprocess.Popen(command(killed), stderr=subprocess.PIPE) as process:
                assert process.stderr
                # An epoch's line comes just before its files are written.
                assert process.stderr.readline().startswith(b"Epoch")
                time.sleep(moments.uniform(0, 0.7) ** 2)
                process.kill()
            open_everything(killed)
        subprocess.run(command(killed), capture_output=True, check=True)
        pairs = zip(
            *(cnnkit.models.load(run).get_weights() for run in (whole, killed)), strict=True
        )
        weights = all((a == b).all() for a, b in pairs)
        history = (whole / "history.csv").read_bytes() == (killed / "history.csv").read_bytes()
    print(
        f"After {KILLS} kills every file opened. Same weights: {weights}. Same history: {history}."
    )


if __name__ == "__main__":
    main()
