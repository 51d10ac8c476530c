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


def choice(what: str, value: object, choices: tuple[str, ...]) -> int:
    """The value's place among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise wrong(what, f"one of {', '.join(choices)}", value)
    return choices.index(value)


def integers(what: str, values: Any, limit: int = 2**63) -> list[int]:
    try:
        result = [operator.index(value) for value in values]
    except TypeError:
        raise wrong(what, "made of whole numbers", values) from None
    if any(abs(value) >= limit for value in result):
        raise wrong(what, f"made of whole numbers below {limit}", values)
    return result


def small_integers(what: str, values: Any, length: int) -> list[int]:
    result = integers(what, values, _INTEGER_LIMIT)
    if len(result) != length:
        raise wrong(what, f"{length} whole numbers", values)
    return result


def real(what: str, value: Any) -> float:
    if not isinstance(value, (float, int, numbers.Real)):  # The first two are quicker to check.
        raise wrong(what, "a number", value)
    return float(value)


def reals(what: str, values: Any, length: int | None = None) -> list[float]:
    result = [real(what, value) for value in values] if hasattr(values, "__iter__") else None
    if result is None or length not in (None, len(result)):
        raise wrong(what, f"{length or 'some'} numbers", values)
    return result


def seconds(what: str, value: Any) -> float | None:
    if value is None:
        return None
    if not isinstance(value, numbers.Real) or not float(value) >= 0:  # NaN fails too.
        raise wrong(what, "zero or more seconds", value)
    return min(float(value), _LONGEST_SECONDS)
