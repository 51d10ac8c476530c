"""Runs clang-tidy on the project's sources, or on those whose paths start with an argument.

scripts/lint calls this, and names the program in CLANG_TIDY.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = os.environ["CLANG_TIDY"]
BUILD = ROOT / "build" / "dev"


def commands_by_source(prefixes: tuple[str, ...]) -> dict[str, dict[str, str]]:
    """One command for each source, though a kernel is compiled once for each instruction set."""
    commands = {}
    for command in json.loads((BUILD / "compile_commands.json").read_bytes()):
        source = os.path.relpath(Path(command["file"]).resolve(), ROOT)
        if source.startswith(prefixes) and not source.startswith((".", "build/")):
            commands[source] = command
    return commands


def is_tidy(source: str, database: str) -> bool:
    # The commands are GCC's, and its warnings are the build's concern.
    flags = ["--quiet", "-p", database, "--extra-arg=-w", "--extra-arg=-Wno-unknown-warning-option"]
    done = subprocess.run(
        [PROGRAM, *flags, source], cwd=ROOT, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> None:
    commands = commands_by_source(tuple(sys.argv[1:]) or ("",))
    if not commands:
        sys.exit("No source's path starts that way.")
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        failures = list(pool.map(lambda source: is_tidy(source, database), commands)).count(False)
    sys.exit(f"clang-tidy objects to {failures} of {len(commands)} sources." if failures else 0)


if __name__ == "__main__":
    main()
