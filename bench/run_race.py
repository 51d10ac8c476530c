"""Races Falconet against the other engines that are installed, and checks every output."""

import argparse
import sys
from pathlib import Path

from bench import accuracy, catalog, tables, workloads
from bench.engines import ENGINES, FALCONET, FALCONET_F32, ONNX_RUNTIME, PEERS
from bench.model_race import ModelRace, Settings
from bench.record import Record, argument_parser


def make_parser() -> argparse.ArgumentParser:
    parser = argument_parser("bench/race", __doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        default=["ten"],
        choices=workloads.NAMES,
        metavar="NAME",
        help=f"models, or the sets {', '.join(workloads.SET_NAMES)} (default: ten)",
    )
    parser.add_argument(
        "--peers",
        nargs="+",
        default=list(PEERS),
        choices=PEERS,
        help=f"default: all; {ONNX_RUNTIME} always runs, since outputs are checked against it",
    )
    parser.add_argument(
        "--precision",
        default="fp32",
        choices=accuracy.BOUNDS,
        help="of Falconet and OpenVINO; int8 comes from the models (default: fp32)",
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7, help="turns for each engine (default: 7)")
    parser.add_argument("--seconds", type=float, default=0.2, help="of a turn (default: 0.2)")
    parser.add_argument(
        "--cold",
        action="store_true",
        help="measure time and peak memory from opening the file to the first result, "
        "in a fresh process each round",
    )
    parser.add_argument(
        "--folder", type=Path, default=catalog.DEFAULT_FOLDER, help="of the exported models"
    )
    return parser


def installed_peers(wanted: list[str]) -> list[str]:
    others = [name for name in wanted if name != ONNX_RUNTIME]
    if absent := [name for name in others if not ENGINES[name].is_installed()]:
        print(f"Not installed: {', '.join(absent)}", file=sys.stderr)
    return [ONNX_RUNTIME, *(name for name in others if name not in absent)]


def race(workload: workloads.Workload, settings: Settings, cold: bool, record: Record) -> bool:
    """Adds the model's rows to the record, and says whether Falconet ran it correctly."""
    print(f"Timing {workload.name}", file=sys.stderr)
    model_race = ModelRace(workload, settings)
    results = model_race.time_cold_starts() if cold else model_race.time_warm_runs()
    name = {"model": workload.name}
    times = {engine: each.failure or each.milliseconds for engine, each in results.items()}
    if cold:
        peaks = {engine: each.failure or each.peak_mebibytes for engine, each in results.items()}
        record.add("first_result", name | times)
        record.add("peak_memory", name | peaks)
    else:
        errors = {engine: each.relative_error for engine, each in results.items()}
        record.add("latency", {**name, **times, "errors": errors})
    return not results[FALCONET].failure


def main() -> None:
    parser = make_parser()
    arguments = parser.parse_args()
    selected = [
        each for name in arguments.models for each in workloads.select(name, arguments.folder)
    ]
    if missing := [str(each.path) for each in selected if not each.path.exists()]:
        sys.exit(f"Missing: {', '.join(missing)}. bench/export makes all but the shared set.")

    peers = installed_peers(arguments.peers)
    is_narrow = arguments.precision != "fp32" or any(each.original for each in selected)
    settings = Settings(
        engines=[*peers, FALCONET_F32, FALCONET] if is_narrow else [*peers, FALCONET],
        threads=arguments.threads,
        rounds=arguments.rounds,
        seconds_per_turn=arguments.seconds,
        cache=arguments.folder / "converted",
        precision=arguments.precision,
    )
    record = Record.start(parser, arguments, peers)
    passed = [race(workload, settings, arguments.cold, record) for workload in selected]
    tables.report(record, arguments.json)
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
