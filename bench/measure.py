"""Measures the latency of a call and the memory of this process."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

# OpenMP runtimes spin for up to 200 ms after their last piece of work.
SETTLING_SECONDS = 0.25


def milliseconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return (time.perf_counter() - start) * 1000


def median_milliseconds(runs: int, function: Callable[..., object], *arguments: object) -> float:
    return statistics.median(milliseconds(function, *arguments) for _ in range(runs))


def mebibytes(field: str) -> float:
    """VmRSS is the resident memory, and VmHWM its peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024
