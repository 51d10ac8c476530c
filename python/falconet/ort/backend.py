"""`onnxruntime.backend`: ONNX's standard interface to an engine. It needs the onnx package."""

from falconet.backend import is_compatible, prepare, supports_device
from falconet.backend import run_model as run

__all__ = ["is_compatible", "prepare", "run", "supports_device"]
