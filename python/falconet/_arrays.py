"""NumPy arrays and their kin as native tensors and back, without copies."""

import functools
import importlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from falconet import _arguments, _native
from falconet._errors import Error


@functools.cache
def numpy_dtype(dtype: _native.DType) -> np.dtype[Any]:
    if dtype.name == "bfloat16":
        importlib.import_module("ml_dtypes")  # Teaches NumPy the name.
    return np.dtype(dtype.name)


def native_dtype(dtype: DTypeLike) -> _native.DType:
    members = _native.DType.__members__
    try:
        return members[dtype if isinstance(dtype, str) and dtype in members else _name(dtype)]
    except (TypeError, KeyError):
        raise _arguments.wrong("dtype", f"one of {', '.join(members)}", dtype) from None


def _name(dtype: DTypeLike) -> str:
    return np.dtype(dtype).name


def from_dlpack(role: str, value: object) -> _native.Tensor:
    try:
        return _native.from_dlpack(value)
    except TypeError:
        raise _arguments.wrong(role, "an array that shares the host's memory", value) from None


def adapt(role: str, value: object, writes: bool) -> _native.Tensor:
    """What `_native.borrow` does with an object that has no plain buffer."""
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        return from_dlpack(role, value)
    if writes and not isinstance(value, np.ndarray):
        raise _arguments.wrong(role, "an array or a falconet.Tensor", value)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"{role} is not an array: {error}") from error
    dtype = _native.DType.__members__.get(array.dtype.name)
    if dtype is None:
        raise Error(f"{role} holds {array.dtype}; Falconet takes real numbers and bool")
    if not (array.dtype.isnative and array.flags.aligned):
        if writes:
            raise Error(f"{role} must be aligned, and in this machine's byte order")
        array = array.astype(numpy_dtype(dtype))
    return _native.borrow(array.view(f"u{array.itemsize}"), role, writes)._reinterpret(dtype)


def borrow(role: str, value: object, *, writes: bool = False) -> _native.Tensor:
    if value is None:
        raise _arguments.wrong(role, "an array or a falconet.Tensor", value)
    return _native.borrow(value, role, writes)


def on_host(tensor: _native.Tensor) -> _native.Tensor:
    """The tensor itself, or a copy if it is on a device."""
    if tensor._is_on_host:
        return tensor
    staging = _native.allocate(tensor._dtype, tensor._shape, None, False)
    _native.copy(tensor, staging, None)
    return staging


def to_array(tensor: _native.Tensor) -> NDArray[Any]:
    buffer: Any = on_host(tensor)  # Before Python 3.12, no type describes the buffer protocol.
    if tensor._dtype is _native.DType.bfloat16:
        return to_array(buffer._reinterpret(_native.DType.uint16)).view(numpy_dtype(tensor._dtype))
    return np.asarray(buffer)
