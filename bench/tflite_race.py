"""Races Falconet against LiteRT on TFLite files, and checks that their outputs agree."""

import contextlib
import statistics
import sys
from pathlib import Path

import numpy as np

from bench import accuracy, catalog, tables
from bench.engine_process import EngineProcess
from bench.engines import FALCONET, LITERT, Job
from bench.record import Record, Row, argument_parser
from bench.workloads import SHARED_FOLDER, Feeds

PUBLISHED = (
    "face_detection_full_range_sparse",
    "face_detection_short_range",
    "hand_landmark_lite",
    "kws_ref_model_float32",
    "selfie_segmentation",
    "vww_96_int8",
)


def path_of(name: str, folder: Path) -> Path:
    return (SHARED_FOLDER / "tflite" if name in PUBLISHED else folder) / f"{name}.tflite"


def feeds_for(path: Path) -> Feeds:
    """Floats from zero to one, or bytes over their whole range, for a batch of one."""
    import falconet  # Imported late, to keep it out of LiteRT's process.

    random = np.random.default_rng(0)
    feeds: Feeds = {}
    for each in falconet.Model(path).inputs:
        shape = [size if isinstance(size, int) else 1 for size in each.shape or ()]
        if each.dtype.kind == "f":
            feeds[each.name] = random.random(shape, np.float32)
        else:
            feeds[each.name] = random.integers(0, 256, shape, np.uint8).view(each.dtype)
    return feeds


def race(path: Path, threads: int, rounds: int, seconds: float) -> Row:
    job = Job(path, feeds_for(path), [], threads)
    engines = [LITERT, FALCONET]
    times: dict[str, list[float]] = {engine: [] for engine in engines}
    with contextlib.ExitStack() as stack:
        processes = {
            engine: stack.enter_context(contextlib.closing(EngineProcess(engine, job)))
            for engine in engines
        }
        for _ in range(rounds):
            engines.reverse()
            for engine in engines:
                times[engine].append(statistics.median(processes[engine].time(seconds)))
    expected, actual = (processes[engine].first_result.outputs for engine in (LITERT, FALCONET))
    return {"model": path.stem, **times, "error": accuracy.worst_error(actual, expected)}


def main() -> None:
    parser = argument_parser("bench/race_tflite", __doc__)
    parser.add_argument(
        "--models", nargs="+", default=[*PUBLISHED, *catalog.TFLITE], metavar="NAME"
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=9, help="turns for each engine (default: 9)")
    parser.add_argument("--seconds", type=float, default=0.1, help="of a turn (default: 0.1)")
    parser.add_argument(
        "--folder", type=Path, default=catalog.DEFAULT_FOLDER, help="of the exported models"
    )
    arguments = parser.parse_args()
    paths = [path_of(name, arguments.folder) for name in arguments.models]
    if missing := [str(path) for path in paths if not path.exists()]:
        sys.exit(f"Missing: {', '.join(missing)}. See docs/testing.md and bench/export --tflite.")

    record = Record.start(parser, arguments, [LITERT])
    for path in paths:
        print(f"Timing {path.stem}", file=sys.stderr)
        record.add("tflite", race(path, arguments.threads, arguments.rounds, arguments.seconds))
    tables.report(record, arguments.json)
    # In int8, steps of difference add up from layer to layer, so the tests check each layer alone.
    floats = [row for row in record.tables["tflite"] if not row["model"].endswith("_int8")]
    sys.exit(any(row["error"] > accuracy.F32_BOUND for row in floats))


if __name__ == "__main__":
    main()
