"""Names that programs import or annotate with, for features that Falconet lacks."""

from typing import NoReturn

from falconet.ort._errors import unsupported


class _Absent:
    def __init__(self, *arguments: object, **keywords: object) -> None:
        raise unsupported(type(self).__name__)


class AdapterFormat(_Absent):
    """Not implemented."""


class LoraAdapter(_Absent):
    """Not implemented."""


class ModelCompiler(_Absent):
    """Not implemented."""


class OrtEpDevice(_Absent):
    """Not implemented."""


class OrtHardwareDevice(_Absent):
    """Not implemented."""


class SparseTensor(_Absent):
    """Not implemented."""


def register_execution_provider_library(name: str, path: str) -> NoReturn:
    """Not implemented."""
    raise unsupported("plug-in execution providers")


def unregister_execution_provider_library(name: str) -> NoReturn:
    """Not implemented."""
    raise unsupported("plug-in execution providers")
