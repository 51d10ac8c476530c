"""Exports the architectures that are not in the folder yet."""

import argparse
import warnings
from pathlib import Path

import torch

from bench import catalog
from bench.architectures import audio, language, layers, vision

CASES = {
    make.__name__: make for family in (vision, language, audio, layers) for make in family.CASES
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/export --architectures", description=__doc__)
    parser.add_argument("--models", nargs="+", default=CASES, choices=CASES, metavar="NAME")
    parser.add_argument("--folder", type=Path, default=catalog.ARCHITECTURES_FOLDER)
    arguments = parser.parse_args()

    torch.set_grad_enabled(False)
    warnings.simplefilter("ignore")  # The exporters warn of much that the tests then check.
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.models:
        path = arguments.folder / f"{name}.onnx"
        if not path.exists():
            torch.manual_seed(0)
            CASES[name]().export(path)
        print(path, flush=True)


if __name__ == "__main__":
    main()
