"""How time and memory follow the work: at ten times the size, when idle, and over many sessions.

The models come from `bench/export`.
"""

import argparse
import itertools
import multiprocessing
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import falconet
from bench import catalog
from bench.timing import milliseconds

Shape = tuple[int, ...]
Size = tuple[bytes, Shape]  # A model and its input.
IMAGE = (1, 3, 224, 224)
NODE_COUNTS = (300, 3_000, 30_000, 300_000)


def mebibytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) / 1024


def feed(shape: Shape) -> dict[str, NDArray[Any]]:
    return {"input": np.random.default_rng(0).random(shape, np.float32)}


def with_free_sizes(path: Path) -> onnx.ModelProto:
    model = onnx.load(path)
    for axis in (0, 2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"axis_{axis}"
    return model


def residual_chain(blocks: int) -> bytes:
    """Many small layers, so that planning is most of the work."""
    weights = np.full((16, 16, 1, 1), 1e-4, np.float32)
    names = ["input", *(f"block_{number}" for number in range(blocks))]
    nodes = []
    for source, name in itertools.pairwise(names):
        nodes += [
            helper.make_node("Conv", [source, f"{name}_weights"], [f"{name}_sum"]),
            helper.make_node("Relu", [f"{name}_sum"], [f"{name}_positive"]),
            helper.make_node("Add", [source, f"{name}_positive"], [name]),
        ]
    ends = [helper.make_tensor_value_info(name, 1, (1, 16, 8, 8)) for name in ("input", names[-1])]
    constants = [numpy_helper.from_array(weights, f"{name}_weights") for name in names[1:]]
    graph = helper.make_graph(nodes, "chain", ends[:1], ends[1:], constants)
    return bytes(helper.make_model(graph).SerializeToString())


def first_result(model: bytes, shape: Shape) -> tuple[float, float]:
    """Its time, and the memory that the session then holds."""
    inputs = feed(shape)
    before = mebibytes("VmRSS")
    start = time.perf_counter()
    session = falconet.Session(model, threads=1)
    session.run(inputs)
    return time.perf_counter() - start, mebibytes("VmRSS") - before


def cold_ratios(small: Size, large: Size) -> tuple[float, float]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        before, after = (pool.apply(first_result, size) for size in (small, large))
    return after[0] / before[0], after[1] / before[1]


def warm_ratio(small: Size, large: Size) -> float:
    """The sizes take turns. Only a turn's third run counts, which has the caches to itself."""
    runs = [
        (falconet.Session(model, threads=1).run, feed(shape)) for model, shape in (small, large)
    ]
    ratios = []
    for _ in range(31):
        before, after = ([milliseconds(*run) for _ in range(3)][-1] for run in runs)
        ratios.append(after / before)
    return statistics.median(ratios)


def compare_sizes(title: str, small: Size, large: Size) -> None:
    first, memory = np.median([cold_ratios(small, large) for _ in range(7)], axis=0)
    warm = warm_ratio(small, large)
    print(f"{title}: first result {first:.1f}x, warm run {warm:.1f}x, memory {memory:.1f}x")


def slowdown_from_denormals(model: onnx.ModelProto) -> None:
    sessions = [falconet.Session(model.SerializeToString(), threads=2)]
    tiny = onnx.ModelProto.FromString(model.SerializeToString())
    for tensor in tiny.graph.initializer:
        if len(tensor.dims) == 4:
            tensor.raw_data = np.full(tuple(tensor.dims), 1e-40, np.float32).tobytes()
    sessions.append(falconet.Session(tiny.SerializeToString(), threads=2))
    usual, denormal = interleaved(sessions)
    print(f"weights of 1e-40: {denormal / usual:.2f}x the time")


def interleaved(sessions: list[falconet.Session]) -> list[float]:
    inputs = feed(IMAGE)
    rounds = [[milliseconds(session.run, inputs) for session in sessions] for _ in range(40)]
    return [float(median) for median in np.median(rounds, axis=0)]


def five_sessions(model: bytes) -> None:
    times = interleaved([falconet.Session(model, threads=2) for _ in range(5)])
    print(f"five sessions in turn: the slowest takes {max(times) / min(times):.2f}x the fastest")


def idle_workers(model: bytes) -> None:
    session = falconet.Session(model, threads=2)
    inputs = feed((1, 3, 96, 96))
    session.run(inputs)
    working = 0.0
    start = time.process_time()
    for _ in range(60):
        working += milliseconds(session.run, inputs)
        time.sleep(0.033)
    used = (time.process_time() - start) * 1e3
    print(
        f"a frame every 33 ms, 2 threads: {used / 60:.2f} ms of CPU per {working / 60:.2f} ms run"
    )


def memory_over_time(title: str, action: Callable[[int], object]) -> None:
    levels = []
    for turn in range(1000):
        action(turn)
        levels.append(mebibytes("VmRSS"))
    print(f"{title}: {max(levels[900:]) - max(levels[:100]):+.1f} MiB from turn 100 to turn 1000")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=catalog.DEFAULT_FOLDER)
    folder = parser.parse_args().folder
    network = with_free_sizes(folder / "mobilenet_v2.onnx")
    model = network.SerializeToString()

    compare_sizes("10x the pixels", (model, IMAGE), (model, (1, 3, 448, 1120)))
    compare_sizes("10x the batch", (model, IMAGE), (model, (10, 3, 224, 224)))
    chains = {nodes: (residual_chain(nodes // 3), (1, 16, 8, 8)) for nodes in NODE_COUNTS}
    for few, many in itertools.pairwise(NODE_COUNTS):
        compare_sizes(f"{many:,} nodes against {few:,}", chains[few], chains[many])

    slowdown_from_denormals(network)
    five_sessions(model)
    idle_workers(model)
    session = falconet.Session(model)
    memory_over_time("twelve sizes", lambda turn: session.run(feed((1, 3, 32 + turn % 12 * 8, 64))))
    chain = residual_chain(100)
    memory_over_time("new sessions", lambda _: falconet.Session(chain).run(feed((1, 16, 8, 8))))


if __name__ == "__main__":
    main()
