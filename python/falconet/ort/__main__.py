"""Runs a Python program that was written for ONNX Runtime, unchanged, on Falconet."""

import runpy
import sys
from pathlib import Path

from falconet.ort import install

USAGE = "usage: python -m falconet.ort (SCRIPT | -m MODULE) [ARGUMENT...]"


def main() -> None:
    """Gives the program the arguments and the path that `python` itself would."""
    match sys.argv[1:]:
        case ["-h" | "--help", *_]:
            print(f"{USAGE}\n\n{__doc__}")
        case ["-m", module, *arguments]:
            install()
            sys.argv = [module, *arguments]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *arguments] if Path(script).exists():
            install()
            sys.argv = [script, *arguments]
            if not sys.flags.safe_path:
                sys.path[0] = str(Path(script).resolve().parent)
            runpy.run_path(script, run_name="__main__")
        case given:
            if given and not given[0].startswith("-"):
                print(f"falconet.ort: there is no file {given[0]}", file=sys.stderr)
            print(USAGE, file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main()
