"""ONNX Runtime's exception classes, each of which is also a `falconet.Error`."""

from falconet._errors import Error

__all__ = [
    "DeviceReset",
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoadCanceled",
    "ModelLoaded",
    "ModelRequiresCompilation",
    "NoModel",
    "NoSuchFile",
    "NotFound",
    "NotImplemented",
    "RuntimeException",
]


class Fail(Error):
    """A run was terminated, or failed in a way that has no class of its own."""


class InvalidArgument(Error):
    """An option is wrong, or an input's name, type, shape or data."""


class InvalidValue(InvalidArgument, ValueError):
    """A mistake for which ONNX Runtime raises ValueError, such as a missing input."""


class NoSuchFile(Error):
    """A file could not be opened or read."""


class InvalidProtobuf(Error):
    """The file is not a well-formed model."""


class InvalidGraph(Error):
    """One of the model's nodes is malformed."""


class NotImplemented(Error):
    """Falconet lacks an operator, a type or a feature."""


class EPFail(Error):
    """A device is missing, or its driver failed."""


class RuntimeException(Error, RuntimeError):
    """A mistake for which ONNX Runtime raises RuntimeError, such as a wrong binding."""


# Programs name the rest in their `except` clauses. Falconet never raises them.


class DeviceReset(Error):
    """Never raised."""


class EngineError(Error):
    """Never raised."""


class ModelLoadCanceled(Error):
    """Never raised."""


class ModelLoaded(Error):
    """Never raised."""


class ModelRequiresCompilation(Error):
    """Never raised."""


class NoModel(Error):
    """Never raised."""


class NotFound(Error):
    """Never raised."""


_CLASSES: dict[str, type[Error]] = {
    "invalid_argument": InvalidArgument,
    "invalid_model": InvalidProtobuf,
    "unsupported": NotImplemented,
    "io": NoSuchFile,
    "device": EPFail,
}


def translated(error: Error, kind: type[Error] | None = None) -> Error:
    """The same failure in the class `kind`, or else in the one that ONNX Runtime would raise."""
    if kind is None:
        is_malformed_node = error.code == "invalid_model" and error.node is not None
        kind = InvalidGraph if is_malformed_node else _CLASSES.get(error.code, Fail)
    return kind(f"Falconet: {error}", error.code, error.node)


def unsupported(feature: str) -> Error:
    return NotImplemented(f"Falconet does not implement {feature}", "unsupported")
