"""One contender's process. It answers each line of input with one line of JSON."""

import importlib
import json
import os
import resource
import sys
import time

from benchmarks.works import BACKENDS, WORKS


def main(name: str, contender: str) -> None:
    work, started = WORKS[name], time.perf_counter()
    if contender.endswith("oneDNN off"):
        # What a program gets if it imports TensorFlow first, and that leaves oneDNN off.
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
        importlib.import_module("tensorflow")
    if contender in BACKENDS:
        # JAX would take most of the GPU's memory, which the other contenders need too.
        os.environ.update(KERAS_BACKEND=BACKENDS[contender], XLA_PYTHON_CLIENT_PREALLOCATE="false")
    module = "with_torch" if contender.startswith("torch") else "with_keras"
    module = "augmenters" if work.kind == "augment" else module
    first_step, timed_pass = importlib.import_module(f"benchmarks.{module}").prepare(
        work, contender
    )
    first_step()
    libraries = [
        sys.modules.get(name) for name in ("cnnkit", "keras", "tensorflow", "torch", "jax")
    ]
    versions = [f"{lib.__name__} {lib.__version__}" for lib in libraries if lib]
    result = {"seconds": time.perf_counter() - started, "versions": versions}
    timed_pass()  # A warm-up.
    sys.stdin.readline()
    print(json.dumps(result), flush=True)
    for _ in sys.stdin:
        started = time.perf_counter()
        measured = timed_pass()
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(
            json.dumps({"seconds": time.perf_counter() - started, "peak_mb": peak_mb, **measured}),
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
