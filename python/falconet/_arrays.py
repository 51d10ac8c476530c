"""NumPy arrays as native tensors and back, without copies."""

import functools
import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from falconet import _native
from falconet._errors import Error


@functools.cache
def numpy_dtype(dtype: _native.DType) -> np.dtype[Any]:
    if dtype.name == "bfloat16":
        importlib.import_module("ml_dtypes")  # Teaches NumPy the name.
    return np.dtype(dtype.name)


@functools.cache
def _native_dtype(dtype: np.dtype[Any]) -> _native.DType | None:
    return _native.DType.__members__.get(dtype.name)


def to_tensor(name: str, value: object) -> _native.Tensor:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"input {name!r} is not an array: {error}") from error
    dtype = _native_dtype(array.dtype)
    if dtype is None:
        raise Error(f"input {name!r} holds {array.dtype}; Falconet takes real numbers and bool")
    if not (array.dtype.isnative and array.flags.aligned):
        array = array.astype(numpy_dtype(dtype))
    return _native.Tensor.wrap(array, dtype)


def to_array(tensor: _native.Tensor) -> NDArray[Any]:
    buffer: Any = tensor  # Before Python 3.12, no type describes the buffer protocol.
    return np.ndarray(tensor.shape, numpy_dtype(tensor.dtype), buffer)
