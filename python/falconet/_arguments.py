"""Checks of callers' arguments, and their conversion to what the native module takes."""

import numbers
import operator
import os
from collections.abc import Iterable
from typing import Any

from falconet._errors import Error

# About thirty years: as good as for ever, and within the range of every clock.
_LONGEST_SECONDS = 1e9
_INTEGER_LIMIT = 2**31


def wrong(what: str, expected: str, value: object) -> Error:
    return Error(f"{what} must be {expected}, not {value!r:.80}")


def text(what: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise wrong(what, "a string", value)
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise wrong(what, "valid Unicode", value) from None


def names(what: str, values: object) -> list[bytes]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise wrong(what, "a list of names", values)
    return [text(f"each of {what}", value) for value in values]


def path(what: str, value: object) -> bytes:
    if not isinstance(value, str | os.PathLike) or b"\0" in os.fsencode(value):
        raise wrong(what, "a path", value)
    return os.fsencode(value)


def count(what: str, value: Any) -> int:
    if not isinstance(value, numbers.Integral) or not 0 <= int(value) < _INTEGER_LIMIT:
        raise wrong(what, f"a whole number from 0 to {_INTEGER_LIMIT - 1}", value)
    return operator.index(value)


def seconds(what: str, value: Any) -> float | None:
    if value is None:
        return None
    if not isinstance(value, numbers.Real) or not float(value) >= 0:  # NaN fails too.
        raise wrong(what, "zero or more seconds", value)
    return min(float(value), _LONGEST_SECONDS)
