"""The classes that ONNX Runtime writes in Python."""

from falconet.ort._absent import SparseTensor
from falconet.ort._binding import IOBinding
from falconet.ort._memory import OrtDevice
from falconet.ort._session import InferenceSession
from falconet.ort._values import OrtValue

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue", "Session", "SparseTensor"]
