"""The exception classes, and through `__getattr__` all that `falconet.ort` has."""

import sys
from typing import Any

from falconet.ort._errors import *  # noqa: F403


def __getattr__(name: str) -> Any:
    package = sys.modules["falconet.ort"]
    if name.startswith("_") or not hasattr(package, name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(package, name)
