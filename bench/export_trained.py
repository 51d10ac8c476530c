"""Exports trained classifiers, for bench.quantization."""

import argparse
from pathlib import Path

import timm
import torch

from bench import catalog
from bench.export_models import OPSET

CLASSIFIERS = ["resnet18.a1_in1k", "resnet50.a1_in1k"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/export --trained", description=__doc__)
    parser.add_argument("--folder", type=Path, default=catalog.DEFAULT_FOLDER)
    folder = parser.parse_args().folder / "trained"
    folder.mkdir(parents=True, exist_ok=True)
    for name in CLASSIFIERS:
        path = folder / f"{name}.onnx"
        model = timm.create_model(name, pretrained=True).eval()
        example = (torch.rand(1, 3, 224, 224),)
        torch.onnx.export(model, example, str(path), opset_version=OPSET, dynamo=False)
        print(path, flush=True)


if __name__ == "__main__":
    main()
