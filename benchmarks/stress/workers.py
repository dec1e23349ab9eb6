"""Train on two local workers, kill one, restart both, and compare with one worker alone."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import cnnkit

_JOB = """
import sys, cnnkit
stage = cnnkit.Stage(6, 256, 1e-3, optimizer="momentum", augment={"affine": {}})
recipe = cnnkit.Recipe((stage,), {"kernel_initializer": "lecun_uniform"})
cnnkit.train("lenet1", "digits", recipe, out=sys.argv[1])
"""


def start(out: Path, count: int) -> list[subprocess.Popen[bytes]]:
    addresses = []
    for _ in range(count):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            addresses.append(f"127.0.0.1:{probe.getsockname()[1]}")
    tasks = [
        {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": i}}
        for i in range(count)
    ]
    return [
        subprocess.Popen(
            [sys.executable, "-c", _JOB, str(out)],
            env={**os.environ, "TF_CONFIG": json.dumps(task) if count > 1 else ""},
            stderr=subprocess.PIPE,
        )
        for task in tasks
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        alone, shared = Path(folder, "alone"), Path(folder, "shared")
        chief, other = start(shared, 2)
        assert chief.stderr
        next(line for line in chief.stderr if line.startswith(b"Epoch 3/"))
        for process in (other, chief):  # A job's controller ends the rest when one dies.
            process.kill()
            process.wait()
        for process in [*start(shared, 2), *start(alone, 1)]:
            _, log = process.communicate(timeout=300)
            assert process.returncode == 0, log[-2000:]
        pairs = zip(
            *(cnnkit.models.load(run).get_weights() for run in (alone, shared)), strict=True
        )
        print(
            f"The job finished, {max(np.abs(a - b).max() for a, b in pairs):.1g} from one worker."
        )


if __name__ == "__main__":
    main()
