"""Descriptions of where memory lies. A program's tensors all lie on the host."""

import enum
from dataclasses import dataclass
from typing import Self

from falconet.ort._errors import RuntimeException


class OrtAllocatorType(enum.IntEnum):
    """Accepted and ignored."""

    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    """Accepted and ignored."""

    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


@dataclass(frozen=True)
class OrtMemoryInfo:
    """A kind of memory. Only "Cpu" can hold a tensor."""

    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


HOST_MEMORY = OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_DEVICE_ALLOCATOR, 0, OrtMemType.DEFAULT)


class OrtDevice:
    """The host, which is the only device that can be made."""

    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> Self:
        """Refuses any name but "cpu"."""
        require_host(ort_device_name)
        return cls()

    def device_id(self) -> int:
        """Zero."""
        return 0

    def device_type(self) -> int:
        """Zero, which stands for the CPU."""
        return 0


class OrtArenaCfg:
    """Accepted and ignored: a session plans its memory ahead."""

    def __init__(self, *settings: object) -> None:
        pass


def create_and_register_allocator(memory: OrtMemoryInfo, arena: OrtArenaCfg | None) -> None:
    """Does nothing: each session has an arena of its own."""


def create_and_register_allocator_v2(*settings: object) -> None:
    """Does nothing, likewise."""


def require_host(device: str) -> None:
    if device.lower() != "cpu":
        raise RuntimeException(
            f"Falconet has no device {device!r} for a program's tensors. Keep them on 'cpu', and "
            "choose a GPU with FALCONET_DEVICE."
        )
