"""Opens engines in processes of their own, and gives them turns."""

import contextlib
import importlib
import multiprocessing
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from bench.measure import SETTLING_SECONDS, mebibytes


class Process:
    """Holds one engine. `kind.module` is the library that it imports."""

    def __init__(self, kind: type[Any], *arguments: object) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._mebibytes_before = self._pool.submit(_open, kind, arguments).result()

    def call(self, method: str, *arguments: object) -> Any:
        return self._pool.submit(_call, method, arguments).result()

    def peak_mebibytes(self) -> float:
        """Added to what the process held after the library's import."""
        return self._pool.submit(mebibytes, "VmHWM").result() - self._mebibytes_before

    def close(self) -> None:
        self._pool.shutdown()


@contextlib.contextmanager
def opened(kinds: Mapping[str, type[Any]], *arguments: object) -> Iterator[dict[str, Process]]:
    with contextlib.ExitStack() as stack:
        yield {
            name: stack.enter_context(contextlib.closing(Process(kind, *arguments)))
            for name, kind in kinds.items()
        }


def turns(processes: Mapping[str, Process], rounds: int) -> Iterator[tuple[int, str]]:
    """Each round's number with each engine's name, and a different one first each time."""
    names = list(processes)
    for number in range(rounds):
        for place in range(len(names)):
            time.sleep(SETTLING_SECONDS)
            yield number, names[(number + place) % len(names)]


# The rest runs in the engine's process.

_engine: Any


def _open(kind: type[Any], arguments: tuple[object, ...]) -> float:
    global _engine
    importlib.import_module(kind.module)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = mebibytes("VmRSS")
    _engine = kind(*arguments)
    return before


def _call(method: str, arguments: tuple[object, ...]) -> Any:
    return getattr(_engine, method)(*arguments)
