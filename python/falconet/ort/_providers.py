"""Execution providers. Falconet appears as the CPU's, since inputs and outputs are on the host."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from falconet.ort._absent import OrtEpDevice

CPU = "CPUExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]

# In ONNX Runtime's order of preference.
_OTHERS = (
    "Tensorrt CUDA MIGraphX OpenVINO Dnnl VitisAI QNN Nnapi VSINPU Js CoreML Dml Rknpu WebNN "
    "WebGpu Xnnpack CANN Azure"
)


def get_available_providers() -> list[str]:
    """Only the CPU's. For a GPU, set FALCONET_DEVICE or give `InferenceSession` a `device`."""
    return [CPU]


def get_all_providers() -> list[str]:
    """The names that ONNX Runtime knows, whether they are available or not."""
    return [*(f"{name}ExecutionProvider" for name in _OTHERS.split()), CPU]


def get_ep_devices() -> list[OrtEpDevice]:
    """None: there are no plug-in providers to choose among."""
    return []


def get_device() -> str:
    """The kind of device that holds inputs and outputs."""
    return "CPU"


def warn_of_missing(providers: Providers | None) -> None:
    for provider in providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != CPU:
            warnings.warn(
                f"falconet.ort has no {name}; for a GPU, set FALCONET_DEVICE to opencl or vulkan",
                stacklevel=3,
            )
