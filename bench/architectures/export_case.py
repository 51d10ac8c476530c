"""A network with its sample inputs and exporter options."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

Inputs = tuple[torch.Tensor, ...]


@dataclass(frozen=True)
class ExportCase:
    """
    Attributes:
        samples: Inputs to test with. The axes along which they differ are exported as dynamic.
        call: Runs the network on one sample, if that takes more than calling it.
        dynamo: Whether to use PyTorch's newer exporter rather than the tracing one.
    """

    network: nn.Module
    samples: list[Inputs]
    call: Callable[..., Any] = lambda network, *inputs: network(*inputs)
    dynamo: bool = False
    opset: int = 18

    def export(self, path: Path) -> None:
        """Also saves each sample, and PyTorch's outputs for it."""
        first = self.samples[0]
        names = [f"input_{number}" for number in range(len(first))]
        changing = [
            [
                axis
                for axis in range(x.ndim)
                if len({s[number].shape[axis] for s in self.samples}) > 1
            ]
            for number, x in enumerate(first)
        ]
        options: dict[str, Any] = {"dynamic_axes": dict(zip(names, changing, strict=True))}
        if self.dynamo:
            shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in changing)
            options = {"dynamic_shapes": (shapes,), "external_data": False, "verbose": False}

        unfinished = path.with_suffix(".part")
        torch.onnx.export(
            _Caller(self).eval(),
            first,
            str(unfinished),
            input_names=names,
            opset_version=self.opset,
            dynamo=self.dynamo,
            **options,
        )
        for number, sample in enumerate(self.samples):
            arrays: dict[str, Any] = {n: x.numpy() for n, x in zip(names, sample, strict=True)}
            np.savez(path.with_suffix(f".{number}.npz"), **arrays)
            results = _Caller(self).eval()(*sample)
            outputs = results if isinstance(results, tuple | list) else [results]
            np.savez(path.with_suffix(f".{number}.pytorch.npz"), *[y.numpy() for y in outputs])
        unfinished.replace(path)


class _Caller(nn.Module):  # type: ignore[misc]
    def __init__(self, case: ExportCase) -> None:
        super().__init__()
        self.network = case.network
        self.call = case.call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.network, *inputs)


def noise(*shapes: tuple[int, ...]) -> list[Inputs]:
    """A sample of one random input for each shape."""
    return [(torch.rand(shape),) for shape in shapes]


def calibrate(network: nn.Module, *inputs: Any) -> nn.Module:
    """Measures batch-norm statistics, which keeps activations at a trained network's scale."""
    network.eval()
    for module in network.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
            module.weight.uniform_(0.5, 1)
            module.bias.uniform_(0.5, 1)
            module.momentum = 1
            module.train()
    network(*inputs)
    return network.eval()
