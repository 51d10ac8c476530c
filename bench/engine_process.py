"""Runs one model on one engine, in a process of its own.

That way a crash loses only one cell of the table, and no engine's allocator, OpenMP runtime or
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
from multiprocessing.context import BaseContext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.engines import ENGINES, Job, Run
from bench.measure import mebibytes

_MINIMUM_RUNS = 2
_FRESH_INTERPRETERS = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class FirstResult:
    """The cost from opening the file to the first result, without the library's import."""

    milliseconds: float
    peak_mebibytes: float  # Added to what the process held before.
    outputs: Sequence[NDArray[Any]]


class EngineProcess:
    def __init__(self, engine: str, job: Job, context: BaseContext = _FRESH_INTERPRETERS) -> None:
        self._process = ProcessPoolExecutor(1, context)
        self.first_result = self._process.submit(_open_and_run, engine, job).result()

    def time(self, seconds: float) -> list[float]:
        """Runs for about this long, and returns the milliseconds that each run took."""
        return self._process.submit(_time, seconds).result()

    def close(self) -> None:
        self._process.shutdown()


# The rest runs in the engine's process.

_run: Run


def _open_and_run(engine: str, job: Job) -> FirstResult:
    global _run
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Some peers print as they work.
    importlib.import_module(ENGINES[engine].module)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    memory_before = mebibytes("VmRSS")
    began = time.perf_counter()
    _run = ENGINES[engine].open(job)
    outputs = _run()
    milliseconds = (time.perf_counter() - began) * 1e3
    peak = mebibytes("VmHWM") - memory_before
    return FirstResult(milliseconds, peak, [np.array(output) for output in outputs])


def _time(seconds: float) -> list[float]:
    _run()  # Warms the caches and wakes the thread pool, after another engine's turn.
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while (began := time.perf_counter()) < end or len(samples) < _MINIMUM_RUNS:
        _run()
        samples.append((time.perf_counter() - began) * 1e3)
    return samples
