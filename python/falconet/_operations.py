"""Copying, filling, converting and arithmetic, on NumPy arrays or `falconet.Tensor`.

Each writes into `out` and returns it. Without `out` the result is new: a Tensor if an operand is
one, and an array otherwise. Operands broadcast to `out`, and may overlap it.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from falconet import _arguments, _arrays, _native
from falconet._errors import Error
from falconet._tensor import like

Overflow = Literal["saturate", "wrap"]


def copy(source: Any, out: Any = None, *, mask: Any = None) -> Any:
    """Copies between any views of one type.

    Args:
        mask: Bytes or bools, of which any but zero selects. It has the shape of `out` without its
            last axis, or one that broadcasts to it. Elements that it does not select keep their
            values, which in a new result are zeros.
    """
    result = _native.copy(source, out, mask)
    return like(result, source) if out is None else out


def fill(out: Any, value: float | Sequence[float], *, mask: Any = None) -> Any:
    """Fills with one value, or one for each index of the last axis. They convert as in `convert`.

    Args:
        mask: As for `copy`.
    """
    try:
        if not _native.fill(out, value, mask):  # Some are integers that no double holds.
            _fill_exactly(out, value, mask)
    except TypeError:
        raise _arguments.wrong("value", "a number, or one for each channel", value) from None
    return out


def _fill_exactly(out: Any, value: Any, mask: Any) -> None:
    dtype = _arrays.numpy_dtype(_arrays.borrow("out", out, writes=True)._dtype)
    limits = np.iinfo(dtype)
    values = [min(max(each, limits.min), limits.max) for each in np.array(value, object).flat]
    pixel = np.array([0 if np.isnan(float(each)) else round(each) for each in values], dtype)
    _native.copy(pixel.reshape(np.shape(value)), out, mask)


def convert(
    source: Any,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    scale: float = 1.0,
    shift: float = 0.0,
) -> Any:
    """Gives `source * scale + shift` in another type, the product and the sum each rounded.

    The result rounds to nearest even. Integers saturate, and take NaN as zero. A quantized Tensor
    counts as the real numbers that it stands for.

    Args:
        dtype: The type of a new result, in place of `out`.
    """
    if (out is None) == (dtype is None):
        raise Error("convert takes either out= or dtype=")
    target = out
    if dtype is not None:
        given = _arrays.borrow("the source", source)
        target = _native.allocate(_arrays.native_dtype(dtype), given._shape, given._device, False)
    try:
        _native.convert(source, target, scale, shift)
    except TypeError:
        raise _arguments.wrong("scale and shift", "numbers", (scale, shift)) from None
    return like(target, source) if out is None else out


def multiply(
    a: Any, b: Any, out: Any = None, *, scale: float = 1.0, overflow: Overflow = "saturate"
) -> Any:
    """Gives `a * b * scale`. Integers are multiplied in a wider type.

    Quantized tensors count as the real numbers that they stand for, and always saturate. The three
    types may differ. A new result has the type of `a`, and `b` must have it too, unless one of them
    is a plain number.

    Args:
        scale: Between plain integers, a power of two truncates toward zero, and any other rounds
            to nearest even.
        overflow: What becomes of an integer result that its type cannot hold.
    """
    return _combine(_native.multiply, (a, b), out, scale, overflow)


def add(
    a: Any, b: Any, out: Any = None, *, scale: float = 1.0, overflow: Overflow = "saturate"
) -> Any:
    """Gives `(a + b) * scale`, by the rules of `multiply`."""
    return _combine(_native.add, (a, b), out, scale, overflow)


def subtract(
    a: Any, b: Any, out: Any = None, *, scale: float = 1.0, overflow: Overflow = "saturate"
) -> Any:
    """Gives `(a - b) * scale`, by the rules of `multiply`."""
    return _combine(_native.subtract, (a, b), out, scale, overflow)


def _combine(
    operation: Callable[[Any, Any, Any, float, bool], Any],
    operands: tuple[Any, Any],
    out: Any,
    scale: float,
    overflow: Overflow,
) -> Any:
    wraps = overflow != "saturate" and _arguments.choice("overflow", overflow, ("saturate", "wrap"))
    a, b = operands
    target = out
    if (type(a) in (int, float)) != (type(b) in (int, float)):
        a, b, target = _beside_number(a, b, out)
    try:
        result = operation(a, b, target, scale, bool(wraps))
    except TypeError:
        raise _arguments.wrong("scale", "a number", scale) from None
    return like(result, *operands) if out is None else out


def _beside_number(a: Any, b: Any, out: Any) -> tuple[Any, Any, Any]:
    """Gives a plain number the narrowest type that serves, and a new result the array's type."""
    comes_first = type(a) in (int, float)
    array = _arrays.borrow("an operand", b if comes_first else a)
    number = a if comes_first else b
    dtype = array._dtype.name
    if isinstance(number, int) and "int" in dtype:
        scalar = np.array(number, np.min_scalar_type(number))
    else:
        scalar = np.array(number, "float64" if dtype.endswith(("64", "int32")) else "float32")
    if out is None:
        out = _native.allocate(array._dtype, array._shape, array._device, False)
        out = out._quantized(array._quantization)
    return (scalar, array, out) if comes_first else (array, scalar, out)
