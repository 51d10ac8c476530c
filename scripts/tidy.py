"""Runs clang-tidy on the project's sources, or on those whose paths start with an argument.

It takes the build's own translation units, which hold a folder each.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "dev"
# The examples are written as users write, and one of them in C.
UNCHECKED = (".", "build/", "examples/")


def sources_in(unit: Path) -> tuple[Path, ...]:
    if not unit.is_relative_to(BUILD):
        return (unit,)
    included = re.findall(r'#include "(.*)"', unit.read_text("utf-8"))
    return tuple((unit.parent / name).resolve() for name in included)


def commands(prefixes: tuple[str, ...]) -> list[list[str]]:
    """Each source once, though a kernel is compiled once for each instruction set."""
    found: dict[tuple[Path, ...], list[str]] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_bytes()):
        unit = Path(entry["file"]).resolve()
        sources = sources_in(unit)
        names = [os.path.relpath(source, ROOT) for source in sources]
        if any(name.startswith(prefixes) and not name.startswith(UNCHECKED) for name in names):
            words = shlex.split(entry["command"])
            # The flags are GCC's, and its warnings are the build's concern.
            flags = [*words[1 : words.index("-o")], "-w", "-Wno-unknown-warning-option"]
            options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
            found.setdefault(sources, ["clang-tidy-19", *options, str(unit), "--", *flags])
    return [found[sources] for sources in sorted(found, key=len, reverse=True)]


def is_tidy(command: list[str]) -> bool:
    done = subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> None:
    chosen = commands(tuple(sys.argv[1:]) or ("",))
    if not chosen:
        sys.exit("No source's path starts that way.")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sys.exit(not all(list(pool.map(is_tidy, chosen))))


if __name__ == "__main__":
    main()
