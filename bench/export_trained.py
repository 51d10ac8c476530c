"""Exports trained networks: classifiers for bench.quantization, a decoder for dynamic_shapes."""

import argparse
from pathlib import Path

import timm
import torch
import transformers

from bench import catalog
from bench.architectures.language import decoder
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

    path = folder / "distilgpt2.onnx"
    network = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    with torch.no_grad():
        decoder(network, network.config.n_head, dynamo=True).export(path)
    print(path)


if __name__ == "__main__":
    main()
