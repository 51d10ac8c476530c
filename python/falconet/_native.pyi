"""The types of the module built from python/native."""

import enum
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

version: str
interrupt_token: CancelToken

# The members are named as in NumPy.
class DType(enum.Enum):
    float32 = ...

class Precision(enum.Enum):
    fp32 = ...
    fp16 = ...
    bf16 = ...

class Tensor:
    @staticmethod
    def wrap(array: NDArray[Any], dtype: DType, /) -> Tensor: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def shape(self) -> list[int]: ...

class ValueInfo:
    name: str
    dtype: DType
    shape: tuple[int | str | None, ...] | None
    is_sequence: bool
    is_optional: bool

class Model:
    @staticmethod
    def open(path: bytes, name: bytes, resolver: Callable[[str], bytes] | None, /) -> Model: ...
    @staticmethod
    def from_bytes(
        data: bytes, name: bytes, resolver: Callable[[str], bytes] | None, /
    ) -> Model: ...
    def name(self) -> str: ...
    def inputs(self) -> list[ValueInfo]: ...
    def outputs(self) -> list[ValueInfo]: ...
    def metadata(self) -> dict[str, Any]: ...

class Device:
    @staticmethod
    def open(
        name: bytes, max_isa: bytes, cache_directory: bytes, tuning_budget: float | None, /
    ) -> Device: ...
    @staticmethod
    def available() -> list[str]: ...
    @staticmethod
    def available_isas() -> list[str]: ...
    def name(self) -> str: ...

class CancelToken:
    def cancel(self) -> None: ...
    def reset(self) -> None: ...

class Session:
    @staticmethod
    def create(
        model: Model,
        device: Device,
        threads: int,
        precision: Precision,
        fallback: bool,
        extra_outputs: list[bytes],
        /,
    ) -> Session: ...
    def outputs(self) -> list[ValueInfo]: ...
    def run(
        self,
        inputs: list[tuple[bytes, Tensor | list[Tensor]]],
        outputs: list[tuple[bytes, bool]],
        timeout: float | None,
        cancel: CancelToken,
        /,
    ) -> list[Tensor | list[Tensor] | None]: ...
    def prepare(
        self, shapes: list[tuple[bytes, list[int]]], timeout: float | None, cancel: CancelToken, /
    ) -> None: ...
    def clone(self) -> Session: ...
    def trim(self) -> None: ...
    def report(self) -> dict[str, Any]: ...
