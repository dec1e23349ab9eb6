"""Time cnnkit beside its peers: each in its own process, taking turns pass by pass."""

import argparse
import json
import os
import platform
import subprocess
import sys
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks.works import CPU_WORKS, GPU_WORKS, WORKS


def processor() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    names = [line.partition(":")[2].strip() for line in text.splitlines() if "model name" in line]
    vectors = "AVX-512" if "avx512f" in text else "no AVX-512"
    return f"{os.cpu_count()} cores of {names[0] if names else platform.processor()} ({vectors})"


def graphics_card() -> str:
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    return subprocess.check_output(query, text=True).splitlines()[0]


def ask(process: subprocess.Popen[str]) -> dict[str, Any]:
    assert process.stdin
    assert process.stdout
    print(file=process.stdin, flush=True)
    if not (line := process.stdout.readline()):
        sys.exit(f"{process.args!r} failed. Run it alone to see why.")
    return json.loads(line)


def compare(name: str, rounds: int, torch_python: str, without: list[str]) -> set[str]:
    processes, starts = {}, {}
    for contender in (key for key in WORKS[name].contenders if key not in without):
        python = torch_python if contender.startswith("torch") else sys.executable
        processes[contender] = subprocess.Popen(
            [python, "-m", "benchmarks.worker", name, contender],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        starts[contender] = ask(processes[contender])
    turns = [{key: ask(process) for key, process in processes.items()} for _ in range(rounds)]
    for process in processes.values():
        process.communicate()
    rates = {key: [t[key]["images"] / t[key]["seconds"] for t in turns] for key in processes}
    peers = [key for key in rates if not key.startswith("cnnkit")] or list(rates)
    best_peer = rates[max(peers, key=lambda key: median(rates[key]))]
    headings = "| | images/s | range | to best peer | range | first step, s | peak MB |"
    print(f"\n{name}\n{headings}\n{'|---' * 7}|")
    for key, rate in rates.items():
        passes = [turn[key] for turn in turns]
        ratios = [own / theirs for own, theirs in zip(rate, best_peer, strict=True)]
        cells = [key, f"{median(rate):,.1f}", f"{min(rate):,.1f} to {max(rate):,.1f}"]
        cells += [f"{median(ratios):.2f}x", f"{min(ratios):.2f} to {max(ratios):.2f}"]
        cells += [f"{starts[key]['seconds']:.1f}"]
        cells += [f"{passes[-1]['peak_mb']:,}"]
        if "accuracy" in passes[0]:
            seconds, accuracy = (mean(p[what] for p in passes) for what in ("seconds", "accuracy"))
            cells += [f"mean of {rounds} seeds: {accuracy:.2%} in {seconds:.2f} s"]
        print(f"| {' | '.join(cells)} |", flush=True)
    return {version for start in starts.values() for version in start["versions"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", help=f"any of: {', '.join(WORKS)}")
    parser.add_argument("--gpu", action="store_true", help="by default, the works for a GPU")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--torch-python", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--without", nargs="+", default=[], help="contenders to leave out")
    arguments = parser.parse_args()
    names = arguments.works or list(GPU_WORKS if arguments.gpu else CPU_WORKS)
    if unknown := set(names) - set(WORKS):
        parser.error(f"unknown work: {', '.join(unknown)}")
    if "mnist-99" in names and not Path(os.environ.get("CNNKIT_DATA", ""), "mnist").is_dir():
        parser.error("mnist-99 needs CNNKIT_DATA to be a folder with MNIST's archives in mnist/")
    versions = [
        compare(name, arguments.rounds, arguments.torch_python, arguments.without) for name in names
    ]
    device = graphics_card() if GPU_WORKS.keys() & names else processor()
    print(f"\n{device}; {', '.join(sorted(set().union(*versions)))}")


if __name__ == "__main__":
    main()
