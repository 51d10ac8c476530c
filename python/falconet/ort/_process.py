"""Facts and settings that concern the whole process."""

import os
import sys
import warnings

from falconet import _native

# Packages compare this with the release that they need. It names the one whose calls these follow.
RELEASE = "1.32.0"

_global_threads = 0


def get_version_string() -> str:
    """The release of ONNX Runtime whose interface this follows."""
    return RELEASE


def get_build_info() -> str:
    """Says that this is Falconet, and which version."""
    return f"Falconet {_native.version}, in place of ONNX Runtime"


def print_debug_info() -> None:
    """Prints `get_build_info()`."""
    print(get_build_info())


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """Sets the threads of later sessions whose `use_per_session_threads` is false."""
    global _global_threads
    _global_threads = intra_op_num_threads


def global_threads() -> int:
    return _global_threads


def log(message: str) -> None:
    if os.environ.get("FALCONET_VERBOSE", "") not in {"", "0"}:
        print(f"Falconet: {message}", file=sys.stderr)


def set_seed(seed: int) -> None:
    """Warns: a random operator takes its seed only from its attribute in the model."""
    warnings.warn("Falconet takes a seed only from a node's `seed` attribute", stacklevel=2)


def has_collective_ops() -> bool:
    """False."""
    return False


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Does nothing: Falconet needs none of those libraries."""


def set_default_logger_severity(severity: int) -> None:
    """Does nothing: FALCONET_VERBOSE alone decides what is printed."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing, likewise."""


def set_default_logger_callback(*arguments: object, **keywords: object) -> None:
    """Does nothing, likewise."""


def disable_telemetry_events() -> None:
    """Does nothing: Falconet has no telemetry."""


def enable_telemetry_events() -> None:
    """Does nothing, likewise."""
