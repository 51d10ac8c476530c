"""Races Falconet against the installed peers, and checks every engine's output."""

import argparse
import dataclasses
import json
import platform
import re
import sys
from pathlib import Path

from bench import accuracy, catalog, workloads
from bench.engines import ENGINES, FALCONET, ORACLE, OWN_F32, PEERS
from bench.heat import Heat, Result, Rules
from bench.table import Table

Results = dict[str, dict[str, Result]]  # By model, then by engine.


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/race", description=__doc__)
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
        default=PEERS,
        choices=PEERS,
        help=f"default: all; {ORACLE} always runs, since outputs are checked against it",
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
    parser.add_argument("--json", type=Path, help="also write every round's figures here")
    return parser.parse_args()


def cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    fields = dict(re.findall(r"^(model name|cpu family|model|CPU part)\s*: (.*)$", cpuinfo, re.M))
    # A virtual machine's name for its CPU is vague, so the numbers go with it.
    name = fields.pop("model name", platform.machine())
    return f"{name} ({', '.join(f'{key} {value}' for key, value in fields.items())})"


def installed_engines(peers: list[str]) -> list[str]:
    others = [name for name in peers if name != ORACLE]
    absent = [name for name in others if not ENGINES[name].is_installed()]
    if absent:
        print(f"Not installed: {', '.join(absent)}")
    return [ORACLE, *(name for name in others if name not in absent), FALCONET]


def race(entries: list[workloads.Workload], rules: Rules, cold: bool) -> Results:
    results: Results = {}
    table = Table("ms", rules.engines)
    print(table.header())
    for workload in entries:
        heat = Heat(workload, rules)
        row = results[workload.name] = heat.time_cold_starts() if cold else heat.time_warm_runs()
        times = {engine: each.milliseconds for engine, each in row.items() if not each.failure}
        print(table.add_row(workload.name, times), flush=True)
    print(table.summary())
    return results


def print_memory(results: Results, engines: list[str]) -> None:
    table = Table("peak MiB", engines)
    print(f"\n{table.header()}")
    for model, row in results.items():
        peaks = {engine: each.peak_mebibytes for engine, each in row.items() if not each.failure}
        print(table.add_row(model, peaks))
    print(table.summary())


def print_checks(results: Results, engines: list[str]) -> None:
    print()
    for engine in engines:
        column = {model: row[engine] for model, row in results.items()}
        if passed := [each for each in column.values() if not each.failure]:
            error = max(each.relative_error or 0 for each in passed)
            print(f"{engine} {passed[0].version}: largest relative error {error:.1e}")
        for model, each in column.items():
            if each.failure:
                print(f"{engine} could not run {model}: {each.failure}")


def main() -> None:
    arguments = parse_arguments()
    entries = [
        each for name in arguments.models for each in workloads.select(name, arguments.folder)
    ]
    if missing := [str(each.path) for each in entries if not each.path.exists()]:
        sys.exit(f"Missing: {', '.join(missing)}. bench/export makes all but the shared set.")

    engines = installed_engines(arguments.peers)
    if arguments.precision != "fp32" or any(each.original for each in entries):
        engines.insert(-1, OWN_F32)
    cache = arguments.folder / "converted"
    rules = Rules(
        engines, arguments.threads, arguments.rounds, arguments.seconds, cache, arguments.precision
    )
    setting = {
        "cpu": cpu_name(),
        "threads": rules.threads,
        "precision": rules.precision,
        "rounds": rules.rounds,
        "measure": "open to first result" if arguments.cold else "warm run",
    }
    print("; ".join(f"{key}: {value}" for key, value in setting.items()))
    results = race(entries, rules, arguments.cold)
    if arguments.cold:
        print_memory(results, engines)
    print_checks(results, engines)
    if arguments.json:
        record = setting | {"models": results}
        arguments.json.write_text(json.dumps(record, indent=1, default=dataclasses.asdict) + "\n")
    sys.exit(any(row[FALCONET].failure for row in results.values()))


if __name__ == "__main__":
    main()
