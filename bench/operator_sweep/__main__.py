"""Races single operators and short chains against ONNX Runtime, for time and peak memory."""

import contextlib
import multiprocessing
import re
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from bench import accuracy, tables
from bench.engine_process import EngineProcess, FirstResult
from bench.engines import FALCONET, ONNX_RUNTIME, Job
from bench.operator_sweep import cases
from bench.operator_sweep.notation import Op
from bench.record import Record, Row, argument_parser

# Starting two interpreters for each case would take longer than timing it.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["bench.engine_process", FALCONET, ONNX_RUNTIME])


def agree(case: Op, actual: FirstResult, expected: FirstResult) -> bool:
    """Two engines may round to neighbouring steps of an 8- or 16-bit type."""
    if any(str(case) == str(each) for each in cases.randomness()):
        return [x.shape for x in actual.outputs] == [x.shape for x in expected.outputs]
    is_narrow = any(x.dtype in (np.float16, np.uint8, np.int8) for x in expected.outputs)
    bound = accuracy.BOUNDS["fp16" if is_narrow else "fp32"]
    return accuracy.worst_error(actual.outputs, expected.outputs) <= bound


def race(case: Op, folder: Path, threads: int, rounds: int, seconds: float) -> Row:
    model, feeds = case.build()
    onnx.save(model, path := folder / "case.onnx")
    job = Job(path, feeds, [], threads)
    with contextlib.ExitStack() as stack:
        theirs, ours = (
            stack.enter_context(contextlib.closing(EngineProcess(engine, job, _PROCESSES)))
            for engine in (ONNX_RUNTIME, FALCONET)
        )
        turns = [
            [statistics.median(each.time(seconds)) for each in (theirs, ours)]
            for _ in range(rounds)
        ]
    return {
        "case": str(case),
        "ms": statistics.median(own for _, own in turns),
        "time": statistics.median(own / other for other, own in turns),
        "memory": ours.first_result.peak_mebibytes / theirs.first_result.peak_mebibytes,
        "agrees": agree(case, ours.first_result, theirs.first_result),
    }


def summary(kind: str, rows: list[Row]) -> Row:
    times = [row["time"] for row in rows]
    return {
        "kind": kind,
        "cases": len(rows),
        "mean": statistics.geometric_mean(times),
        "slow": sum(time > tables.SLOW_CASE for time in times),
        "time": max(times),
        "memory": max(row["memory"] for row in rows),
    }


def main() -> None:
    parser = argument_parser("bench/sweep", __doc__)
    parser.add_argument("--only", metavar="REGEX", help="the cases whose kind or text matches")
    parser.add_argument("--all", action="store_true", help="list every case, not only slow ones")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3, help="turns for each engine (default: 3)")
    parser.add_argument("--seconds", type=float, default=0.005, help="of a turn (default: 0.005)")
    arguments = parser.parse_args()

    record = Record.start(parser, arguments, [ONNX_RUNTIME])
    everything = []
    with tempfile.TemporaryDirectory() as folder:
        for kind in cases.KINDS:
            name = kind.__name__.replace("_", " ")
            print(f"Timing {name}", file=sys.stderr)
            rows = [
                race(case, Path(folder), arguments.threads, arguments.rounds, arguments.seconds)
                for case in kind()
                if re.search(arguments.only or "", f"{name} {case}")
            ]
            if rows:
                record.add("sweep", summary(name.capitalize(), rows))
            everything += rows
    if not everything:
        sys.exit(f"No case matches {arguments.only}.")
    record.add("sweep", summary("All", everything))
    for row in sorted(everything, key=lambda row: -row["time"]):
        if arguments.all or row["time"] > tables.SLOW_CASE or not row["agrees"]:
            record.add("sweep_cases", row)
    tables.report(record, arguments.json)
    sys.exit(not all(row["agrees"] for row in everything))


if __name__ == "__main__":
    main()
