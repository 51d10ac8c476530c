"""An engine running one model in a process of its own.

That way a crash costs one cell of the table, and no engine's allocator, OpenMP runtime or
floating-point mode affects another's.
"""

import importlib
import multiprocessing
import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.engines import ENGINES, Job, Run

_MINIMUM_RUNS = 2


@dataclass(frozen=True)
class Start:
    """From opening the file to the first result, the library's import left out."""

    milliseconds: float
    peak_mebibytes: float  # Added to what the process held before.
    outputs: Sequence[NDArray[Any]]
    version: str


class Contestant:
    def __init__(self, engine: str, job: Job) -> None:
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.start = self._process.submit(_start, engine, job).result()

    def time(self, seconds: float) -> list[float]:
        """Runs for about this long, and returns the milliseconds that each run took."""
        return self._process.submit(_time, seconds).result()

    def close(self) -> None:
        self._process.shutdown()


# The rest runs in the contestant's process.

_run: Run


def _mebibytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def _start(engine: str, job: Job) -> Start:
    global _run
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Some peers chatter.
    library = importlib.import_module(ENGINES[engine].module)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    memory_before = _mebibytes("VmRSS")
    began = time.perf_counter()
    _run = ENGINES[engine].open(job)
    outputs = _run()
    milliseconds = (time.perf_counter() - began) * 1e3
    peak = _mebibytes("VmHWM") - memory_before
    version = library.version() if engine == "mnn" else library.__version__
    return Start(milliseconds, peak, [np.array(output) for output in outputs], version)


def _time(seconds: float) -> list[float]:
    _run()  # Another engine has had the caches, and the workers are asleep.
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while (began := time.perf_counter()) < end or len(samples) < _MINIMUM_RUNS:
        _run()
        samples.append((time.perf_counter() - began) * 1e3)
    return samples
