"""On-device inference for ONNX models.

>>> session = falconet.Session("model.onnx")
>>> outputs = session.run({"input": array}, timeout=2.0)
"""

import importlib
from types import ModuleType

from falconet import _native
from falconet._cancel import CancelToken
from falconet._device import Device
from falconet._errors import Error, Timeout
from falconet._model import Metadata, Model, ValueInfo
from falconet._report import DriverCalls, Fallback, GpuReport, KernelCacheReport, Precision, Report
from falconet._session import Session

__version__ = _native.version
__all__ = [
    "CancelToken",
    "Device",
    "DriverCalls",
    "Error",
    "Fallback",
    "GpuReport",
    "KernelCacheReport",
    "Metadata",
    "Model",
    "Precision",
    "Report",
    "Session",
    "Timeout",
    "ValueInfo",
]


def __getattr__(name: str) -> ModuleType:
    """Imports `tools` and `backend` on first use. The second needs the onnx package."""
    if name not in {"backend", "tools"}:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"falconet.{name}")
