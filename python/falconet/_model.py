"""Models, and what they declare."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from falconet import _arguments, _arrays, _native
from falconet._errors import Error
from falconet._handle import Handle

ByteSource = bytes | bytearray | memoryview
ModelSource = str | os.PathLike[str] | ByteSource


@dataclass(frozen=True)
class ValueInfo:
    """An input or output as the file declares it.

    Attributes:
        shape: A size, a name or None for each axis. None where the file gives no rank.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None
    is_sequence: bool
    is_optional: bool


@dataclass(frozen=True)
class ModelMetadata:
    """What the file says about itself. In `opsets`, the default domain is ""."""

    producer_name: str
    producer_version: str
    graph_name: str
    domain: str
    description: str
    model_version: int
    ir_version: int
    opsets: dict[str, int]
    properties: dict[str, str]
    graph_description: str = ""


@dataclass(frozen=True)
class _Reference:
    """A pickled model whose files are still where it found them."""

    path: bytes
    checksums: list[int]

    def open(self, label: bytes, signature: bytes) -> _native.Model:
        model = _native.Model.open(self.path, label, None, signature)
        if model.checksums() != self.checksums:
            raise Error(
                f"{model.name()}: the file changed after the model was pickled. "
                "Open the model again, or open it from bytes, which its pickle then holds.",
                "io",
            )
        return model


@dataclass(frozen=True)
class _Contents:
    """A pickled model that holds its files."""

    model: bytes
    external_data: dict[str, bytes]

    def open(self, label: bytes, signature: bytes) -> _native.Model:
        return _native.Model.from_bytes(
            self.model, label, self.external_data.__getitem__, signature
        )


class Model(Handle[_native.Model]):
    """An ONNX or TFLite model, read and checked. Any number of sessions may share one.

    Whatever happens to its files, sessions give the results of the model as it was opened. A call
    that needs weights which its session has not yet read, and which have since been overwritten,
    raises an `Error` with the code "io".

    A pickle holds the path and checksums while the files are untouched, and otherwise their bytes.

    Args:
        source: A path or the file's bytes.
        external_data: Gives the bytes of an external data file from its name. By default, a model
            opened by path finds such files in its own folder.
        name: What errors call the model.
        signature: Which signature of a TFLite file to open. By default, that of its main graph.

    Attributes:
        inputs: The inputs to feed.
        outputs: The outputs, in the file's order.
    """

    _pickled: _Reference | _Contents

    def __init__(
        self,
        source: ModelSource,
        *,
        external_data: Callable[[str], ByteSource] | None = None,
        name: str | None = None,
        signature: str | None = None,
    ) -> None:
        label = _arguments.text("name", name or "")
        self._signature = _arguments.text("signature", signature or "")
        resolver = None if external_data is None else _checked_resolver(external_data)
        self._path: Path | None = None  # For finding the files beside it.
        # A buffer that its owner could still change is copied; bytes are not.
        if isinstance(source, ByteSource):
            self._opened = _native.Model.from_bytes(bytes(source), label, resolver, self._signature)
        elif isinstance(source, str | os.PathLike):
            self._opened = _native.Model.open(
                _arguments.path("a model", source), label, resolver, self._signature
            )
            self._path = Path(os.fsdecode(source)).absolute()
        else:
            raise _arguments.wrong("a model", "a path or bytes", type(source))
        self._name = self._native.name()
        self.inputs = describe(self._native.inputs())
        self.outputs = describe(self._native.outputs())

    @property
    def name(self) -> str:
        """What errors call the model."""
        return self._name

    @property
    def metadata(self) -> ModelMetadata:
        """What the file says about itself."""
        return ModelMetadata(**self._native.metadata())

    def __repr__(self) -> str:
        return f"<falconet.Model {self.name!r}>"

    def __copy__(self) -> Self:
        return self  # It is immutable.

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        native = self._native
        path = native.path_to_reopen()
        pickled = _Reference(path, native.checksums()) if path else _Contents(*native.contents())
        return {**super().__getstate__(), "_pickled": pickled}

    def _open(self) -> _native.Model:
        return self._pickled.open(_arguments.text("name", self._name), self._signature)


def describe(values: Iterable[_native.ValueInfo]) -> list[ValueInfo]:
    return [
        ValueInfo(
            each.name,
            _arrays.numpy_dtype(each.dtype),
            each.shape,
            each.is_sequence,
            each.is_optional,
        )
        for each in values
    ]


def _checked_resolver(external_data: Callable[[str], ByteSource]) -> Callable[[str], bytes]:
    if not callable(external_data):
        raise _arguments.wrong("external_data", "a function", external_data)

    def resolve(location: str) -> bytes:
        data = external_data(location)
        if not isinstance(data, ByteSource):
            raise _arguments.wrong(f"the external data {location!r}", "bytes", type(data))
        return bytes(data)

    return resolve
