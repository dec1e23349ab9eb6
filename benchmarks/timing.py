"""Timing several functions by turns, in one process."""

import time
from collections.abc import Callable
from statistics import median


def by_turns(*functions: Callable[[], object], seconds: float = 0.4, turns: int = 5) -> list[float]:
    """Return each function's median time, over at least so many turns and seconds."""
    times: list[list[float]] = [[] for _ in functions]
    for function in functions * (turns // 2):
        function()
    deadline = time.perf_counter() + seconds
    while len(times[0]) < turns or time.perf_counter() < deadline:
        for function, own in zip(functions, times, strict=True):
            started = time.perf_counter()
            function()
            own.append(time.perf_counter() - started)
    return [median(own) for own in times]
