"""Another name for `onnxruntime_pybind11_state`."""

from falconet.ort._errors import *  # noqa: F403
from falconet.ort.capi.onnxruntime_pybind11_state import __getattr__ as __getattr__
