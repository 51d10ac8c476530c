"""The JSON record that every benchmark writes: its figures, and how they were measured."""

import argparse
import dataclasses
import datetime
import importlib.metadata
import json
import os
import platform
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

Row = dict[str, Any]

_SIGNIFICANT_DIGITS = 4


@dataclass
class Record:
    command: str
    date: str
    processor: str
    versions: dict[str, str]  # By package: Falconet, and what it was compared with.
    options: dict[str, Any]  # The command's, with their defaults.
    gpu: str = ""
    tables: dict[str, list[Row]] = field(default_factory=dict)  # By their names in tables.py.

    @classmethod
    def start(
        cls,
        parser: argparse.ArgumentParser,
        arguments: argparse.Namespace,
        packages: Iterable[str] = (),
    ) -> Self:
        """An empty record of this process. It omits paths, which mean nothing elsewhere."""
        import falconet  # Imported late, to keep it out of the other engines' processes.

        options = {
            name: value
            for name, value in vars(arguments).items()
            if value is not None and not isinstance(value, Path)
        }
        versions = {name: importlib.metadata.version(name) for name in packages}
        return cls(
            command=_command(parser, options),
            date=datetime.date.today().isoformat(),
            processor=_processor(falconet.Device.available_isas()[-1]),
            versions={"falconet": falconet.__version__} | versions,
            options=options,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))

    def add(self, table: str, row: Row) -> None:
        self.tables.setdefault(table, []).append(_rounded(row))

    def save(self, path: Path) -> None:
        """Writes a row to a line, so that the file is short and its changes are readable."""
        head = dataclasses.asdict(self)
        tables = ",\n".join(
            f'"{name}": [\n  ' + ",\n  ".join(map(json.dumps, rows)) + "]"
            for name, rows in head.pop("tables").items()
        )
        fields = "".join(f'"{name}": {json.dumps(value)},\n' for name, value in head.items())
        path.write_text(f'{{\n{fields}"tables": {{\n{tables}}}\n}}\n')


def argument_parser(command: str, description: str | None) -> argparse.ArgumentParser:
    """A benchmark's parser, with the flag that they all have."""
    parser = argparse.ArgumentParser(prog=command, description=description)
    parser.add_argument("--json", type=Path, help="also write the record to this file")
    return parser


def _command(parser: argparse.ArgumentParser, options: dict[str, Any]) -> str:
    words = parser.prog.split()
    if len(cores := os.sched_getaffinity(0)) != os.cpu_count():
        words = ["taskset", "-c", ",".join(map(str, sorted(cores))), *words]
    for name, value in options.items():
        if value != parser.get_default(name):
            values = [] if value is True else value if isinstance(value, list) else [value]
            words += [f"--{name.replace('_', '-')}", *map(str, values)]
    return shlex.join(words)


def _processor(best_isa: str) -> str:
    """A virtual machine gives its processor a vague name, so the model's numbers go with it."""
    cpuinfo = Path("/proc/cpuinfo").read_text()
    fields = dict(re.findall(r"^(model name|cpu family|model|CPU part)\s*: (.*)$", cpuinfo, re.M))
    name = re.sub(r"\((R|TM)\)| Processor", "", fields.pop("model name", platform.machine()))
    numbers = [f"{key.split()[-1]} {value}" for key, value in fields.items()]
    return f"{name} ({', '.join([*numbers, best_isa])})"


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}") if isinstance(value, float) else value
