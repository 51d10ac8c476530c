"""How latency and memory scale: at ten times the size, when idle, and over many sessions.

The models come from `bench/export`.
"""

import itertools
import multiprocessing
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import falconet
from bench import catalog, tables, workloads
from bench.measure import mebibytes, milliseconds
from bench.record import Record, Row, argument_parser

Shape = tuple[int, ...]
Size = tuple[bytes | Path, workloads.Feeds]  # A model and its inputs.
IMAGE = (1, 3, 224, 224)
NODE_COUNTS = (300, 3_000, 30_000, 300_000)


def feed(shape: Shape) -> workloads.Feeds:
    return {"input": np.random.default_rng(0).random(shape, np.float32)}


def with_dynamic_axes(path: Path) -> onnx.ModelProto:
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


def first_result(model: bytes | Path, inputs: workloads.Feeds) -> tuple[float, float]:
    """Its time, and the memory that the session then holds."""
    before = mebibytes("VmRSS")
    start = time.perf_counter()
    session = falconet.Session(model, threads=1)
    session.run(inputs)
    return time.perf_counter() - start, mebibytes("VmRSS") - before


def cold_ratios(small: Size, large: Size) -> tuple[float, float]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        before, after = (pool.apply(first_result, size) for size in (small, large))
    return after[0] / before[0], after[1] / before[1]


def warm_ratio(small: Size, large: Size, rounds: int) -> float:
    """The sizes take turns. Only a turn's third run counts, which has the caches to itself."""
    runs = [(falconet.Session(model, threads=1).run, inputs) for model, inputs in (small, large)]
    ratios = []
    for _ in range(rounds):
        before, after = ([milliseconds(*run) for _ in range(3)][-1] for run in runs)
        ratios.append(after / before)
    return statistics.median(ratios)


def compare_sizes(title: str, small: Size, large: Size, rounds: int = 31) -> Row:
    first, memory = np.median([cold_ratios(small, large) for _ in range(rounds // 4 or 1)], axis=0)
    warm = warm_ratio(small, large, rounds)
    return {"change": title, "first_result": first, "warm_run": warm, "memory": memory}


def compare_lengths(title: str, make: Callable[..., workloads.Workload], length: int) -> Row:
    """A voice chooses how long it speaks, so the title says how much the output grew."""
    small, large = ((w.path, w.feeds()) for w in (make(title, length=n * length) for n in (1, 10)))
    run = falconet.Session(small[0]).run
    few, many = (next(iter(run(inputs).values())).size for _, inputs in (small, large))
    title = f"{title}, from {length} to {10 * length}: {many / few:.1f}x the output"
    return compare_sizes(title, small, large, rounds=3)


def slowdown_from_subnormals(model: onnx.ModelProto) -> float:
    sessions = [falconet.Session(model.SerializeToString(), threads=2)]
    tiny = onnx.ModelProto.FromString(model.SerializeToString())
    for tensor in tiny.graph.initializer:
        if len(tensor.dims) == 4:
            tensor.raw_data = np.full(tuple(tensor.dims), 1e-40, np.float32).tobytes()
    sessions.append(falconet.Session(tiny.SerializeToString(), threads=2))
    usual, subnormal = interleaved(sessions)
    return subnormal / usual


def interleaved(sessions: list[falconet.Session]) -> list[float]:
    inputs = feed(IMAGE)
    rounds = [[milliseconds(session.run, inputs) for session in sessions] for _ in range(40)]
    return [float(median) for median in np.median(rounds, axis=0)]


def spread_of_five_sessions(model: bytes) -> float:
    times = interleaved([falconet.Session(model, threads=2) for _ in range(5)])
    return max(times) / min(times)


def cpu_time_between_frames(model: bytes) -> float:
    """CPU time over latency. It exceeds the number of threads if idle ones keep spinning."""
    session = falconet.Session(model, threads=2)
    inputs = feed((1, 3, 96, 96))
    session.run(inputs)
    working = 0.0
    start = time.process_time()
    for _ in range(60):
        working += milliseconds(session.run, inputs)
        time.sleep(0.033)
    return (time.process_time() - start) * 1e3 / working


def memory_growth(action: Callable[[int], object]) -> float:
    levels = []
    for turn in range(1000):
        action(turn)
        levels.append(mebibytes("VmRSS"))
    return max(levels[900:]) - max(levels[:100])


def steady_state_checks(network: onnx.ModelProto) -> dict[str, float]:
    model = network.SerializeToString()
    session, chain = falconet.Session(model), residual_chain(100)

    def run_at_a_size(turn: int) -> None:
        session.run(feed((1, 3, 32 + turn % 12 * 8, 64)))

    def run_a_new_session(_: int) -> None:
        falconet.Session(chain).run(feed((1, 16, 8, 8)))

    return {
        "Latency with subnormal weights, over normal ones": slowdown_from_subnormals(network),
        "Slowest over fastest of five sessions that take turns": spread_of_five_sessions(model),
        "CPU time over latency, on 2 threads with 33 ms pauses": cpu_time_between_frames(model),
        "MiB gained from run 100 to run 1,000, at twelve sizes": memory_growth(run_at_a_size),
        "MiB gained from session 100 to session 1,000": memory_growth(run_a_new_session),
    }


def main() -> None:
    parser = argument_parser("python -m bench.scaling", __doc__)
    parser.add_argument("--folder", type=Path, default=catalog.DEFAULT_FOLDER, help="of the models")
    parser.add_argument("--lengths", action="store_true", help="of sounds and texts, instead")
    arguments = parser.parse_args()
    record = Record.start(parser, arguments)
    if arguments.lengths:
        record.add("scaling", compare_lengths("MiniLM's tokens", workloads.minilm, 50))
        record.add("scaling", compare_lengths("Piper's phonemes", workloads.piper, 30))
        record.add("scaling", compare_lengths("Kokoro's phonemes", workloads.kokoro, 12))
        tables.report(record, arguments.json)
        return

    network = with_dynamic_axes(arguments.folder / "mobilenet_v2.onnx")
    model = network.SerializeToString()
    for title, shape in ("Pixels", (1, 3, 448, 1120)), ("Batch size", (10, 3, 224, 224)):
        record.add("scaling", compare_sizes(title, (model, feed(IMAGE)), (model, feed(shape))))
    chains = {nodes: (residual_chain(nodes // 3), feed((1, 16, 8, 8))) for nodes in NODE_COUNTS}
    for few, many in itertools.pairwise(NODE_COUNTS):
        title = f"Nodes, from {few:,} to {many:,}"
        record.add("scaling", compare_sizes(title, chains[few], chains[many]))
    for check, result in steady_state_checks(network).items():
        record.add("steady_state", {"check": check, "result": result})
    tables.report(record, arguments.json)


if __name__ == "__main__":
    main()
