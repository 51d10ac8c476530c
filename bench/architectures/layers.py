"""Single layers whose ONNX form an engine can easily interpret differently from PyTorch."""

import torch
from torch import nn
from torch.nn import functional

from bench.architectures.export_case import ExportCase, Inputs, noise


def _windows(_: nn.Module, x: torch.Tensor) -> Inputs:
    maxima, places = functional.max_pool2d(x, 2, return_indices=True)
    patches = functional.unfold(x, 3, padding=1, stride=2)
    return (
        functional.avg_pool2d(x, 3, stride=2, padding=1, ceil_mode=True),
        functional.avg_pool2d(x, 3, stride=3, ceil_mode=True, count_include_pad=False),
        maxima,
        places,
        functional.fold(patches, x.shape[2:], 3, padding=1, stride=2),
        functional.pixel_unshuffle(x[..., :8, :8], 2),
        *[functional.pad(x, (3, 1, 0, 2), mode) for mode in ("reflect", "replicate", "circular")],
    )


def _resampling(_: nn.Module, x: torch.Tensor) -> Inputs:
    grid = 3 * x[:, :2].permute(0, 2, 3, 1) - 1.5
    return (
        *[
            functional.interpolate(x, scale_factor=scale, mode=mode, align_corners=aligned)
            for scale in (0.6, 1.7)
            for mode in ("bilinear", "bicubic")
            for aligned in (False, True)
        ],
        *[
            functional.grid_sample(x, grid, mode, border, align_corners=False)
            for mode in ("nearest", "bilinear", "bicubic")
            for border in ("zeros", "border", "reflection")
        ],
    )


def _attention(_: nn.Module, x: torch.Tensor) -> Inputs:
    attend = functional.scaled_dot_product_attention
    shared = x[:, :2, :7]
    is_seen = x[:, :1, :, :7] > 0.8  # Some queries see no key.
    return (
        attend(x, shared, shared, is_causal=True, enable_gqa=True),
        attend(x, shared, shared, is_seen, enable_gqa=True),
    )


def windows() -> ExportCase:
    return ExportCase(nn.Module(), noise((2, 4, 10, 13)), _windows, dynamo=True)


def resampling() -> ExportCase:
    return ExportCase(nn.Module(), noise((2, 4, 11, 13)), _resampling, dynamo=True, opset=20)


def attention() -> ExportCase:
    return ExportCase(nn.Module(), noise((2, 4, 10, 16)), _attention, dynamo=True, opset=23)


CASES = [windows, resampling, attention]
