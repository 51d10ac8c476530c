"""Runs clang-tidy on the project's sources, or on those whose paths start with an argument.

Nearly all of its time goes into the standard library's headers. So a folder's sources are checked
together, as one translation unit, where their flags and private names allow.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "dev"

ANONYMOUS_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.M | re.S)
# Formatted code starts each of a namespace's declarations in the first column.
DECLARED_NAME = re.compile(
    r"^(?!TEST|INSTANTIATE|template|using \w+::)\w.*?(\w+)(?:[({;]| [={:])", re.M
)


@dataclass
class Batch:
    folder: Path
    flags: list[str]
    sources: list[Path] = field(default_factory=list)
    private_names: set[str] = field(default_factory=set)


def flags_by_source(prefixes: tuple[str, ...]) -> dict[Path, list[str]]:
    """Each source once, though a kernel is compiled once for each instruction set."""
    found: dict[Path, list[str]] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_bytes()):
        source = Path(entry["file"]).resolve()
        name = os.path.relpath(source, ROOT)
        if name.startswith(prefixes) and not name.startswith((".", "build/")):
            words = shlex.split(entry["command"])
            found.setdefault(source, words[1 : words.index("-o")])
    return found


def make_batches(sources: dict[Path, list[str]]) -> list[Batch]:
    batches: list[Batch] = []
    for source, flags in sources.items():
        private_text = "".join(ANONYMOUS_NAMESPACE.findall(source.read_text("utf-8")))
        names = set(DECLARED_NAME.findall(private_text))
        for batch in batches:
            if (batch.folder, batch.flags) == (
                source.parent,
                flags,
            ) and not names & batch.private_names:
                break
        else:
            batches.append(batch := Batch(source.parent, flags))
        batch.sources.append(source)
        batch.private_names |= names
    return sorted(batches, key=lambda batch: -len(batch.sources))


def is_tidy(sources: list[Path], flags: list[str]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source}"  // NOLINT\n' for source in sources)
        unit.flush()
        options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        # The flags are GCC's, and its warnings are the build's concern.
        command = [
            "clang-tidy-19",
            *options,
            unit.name,
            "--",
            *flags,
            "-w",
            "-Wno-unknown-warning-option",
        ]
        done = subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=False)
    if "[clang-diagnostic-error]" in done.stdout and len(sources) > 1:
        # They clash in some way that their private names did not show.
        half = len(sources) // 2
        return is_tidy(sources[:half], flags) & is_tidy(sources[half:], flags)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> None:
    batches = make_batches(flags_by_source(tuple(sys.argv[1:]) or ("",)))
    if not batches:
        sys.exit("No source's path starts that way.")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda batch: is_tidy(batch.sources, batch.flags), batches))
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
