"""Times f32 to f16 and back at 4000x4000, in all four pairings of host and GPU memory."""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable

import falconet
from falconet import Tensor

_SHAPE = (4000, 4000)
_RUNS = 21


def _milliseconds(operation: Callable[..., object], source: Tensor, destination: Tensor) -> float:
    def time_once() -> float:
        start = time.perf_counter()
        operation(source, out=destination)
        return 1000 * (time.perf_counter() - start)

    return statistics.median(time_once() for _ in range(_RUNS))


def _measure(gpu: falconet.Device) -> None:
    sides = {"host": falconet.Device(), "device": gpu}

    def tensor(side: str, dtype: str) -> Tensor:
        return Tensor.zeros(_SHAPE, dtype, device=sides[side])

    for source, destination in itertools.product(sides, repeat=2):
        for before, after in (("float32", "float16"), ("float16", "float32")):
            taken = _milliseconds(
                falconet.convert, tensor(source, before), tensor(destination, after)
            )
            # What crosses is the host's operand. Within one side, the copy moves 8 bytes to our 6.
            copied = "float32" if source == destination else before if source == "host" else after
            copy = _milliseconds(falconet.copy, tensor(source, copied), tensor(destination, copied))
            verdict = (
                f"{75 * copy / taken:.0f}% of a copy's bandwidth"
                if source == destination
                else f"{taken / copy:.2f}x the transfer alone"
            )
            print(
                f"{gpu.name}: {source} {before} to {destination} {after}: {taken:.3f} ms, {verdict}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", nargs="+", default=["opencl", "vulkan"])
    for name in parser.parse_args().devices:
        _measure(falconet.Device(name))


if __name__ == "__main__":
    main()
