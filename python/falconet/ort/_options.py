"""The options of a session, and of a run."""

import enum
from dataclasses import dataclass, field
from typing import NoReturn

from falconet._cancel import CancelToken
from falconet.ort._errors import InvalidArgument, RuntimeException, unsupported


class GraphOptimizationLevel(enum.IntEnum):
    """Accepted and ignored: Falconet always optimizes."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Accepted and ignored: threads share the work of one node at a time."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    """Accepted and ignored."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class SessionOptions:
    """Most attributes tune parts that Falconet does not have, and are ignored.

    Attributes:
        intra_op_num_threads: Threads that work on a run. 0: as many as really help.
        use_per_session_threads: When False, `set_global_thread_pool_sizes` gives that number.
        enable_profiling: Gives a warning, since no profile is written.
        optimized_model_filepath: Receives the model as it is, since Falconet optimizes on opening.
    """

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    enable_profiling: bool = False
    optimized_model_filepath: str = ""
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    profile_file_prefix: str = "onnxruntime_profile_"
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _sizes_by_name: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _sizes_by_denotation: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _external_data: dict[str, bytes] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Keeps the entry. Only the one that names the folder of external data has an effect."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """What `add_session_config_entry` was given."""
        return _look_up(self._entries, key, "session")

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int) -> None:
        """Fixes the size of every open axis of that name."""
        self._sizes_by_name[dim_name] = _size(dim_name, dim_value)

    def add_free_dimension_override_by_denotation(self, dim_name: str, dim_value: int) -> None:
        """Fixes the size of every open axis that the file marks so, as with "DATA_BATCH"."""
        self._sizes_by_denotation[dim_name] = _size(dim_name, dim_value)

    def add_external_initializers_from_files_in_memory(
        self, names: list[str], buffers: list[bytes], lengths: list[int]
    ) -> None:
        """Gives the contents of external data files, which are copied."""
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._external_data[name] = bytes(memoryview(buffer).cast("B")[:length])

    def has_providers(self) -> bool:
        """False: none can be added."""
        return False

    def add_initializer(self, name: str, value: object) -> NoReturn:
        """Not implemented."""
        raise unsupported("replacing an initializer")

    def add_external_initializers(self, names: object, values: object) -> NoReturn:
        """Not implemented."""
        raise unsupported("replacing an initializer")

    def register_custom_ops_library(self, path: str) -> NoReturn:
        """Not implemented."""
        raise unsupported("custom operators")


class RunOptions:
    """Only `terminate` has an effect."""

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._token = CancelToken()

    @property
    def terminate(self) -> bool:
        """Setting it, from any thread, stops the runs that were given these options."""
        return self._token.is_cancelled

    @terminate.setter
    def terminate(self, stops: bool) -> None:
        if stops:
            self._token.cancel()
        else:
            self._token.reset()

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Keeps the entry, which has no effect."""
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        """What `add_run_config_entry` was given."""
        return _look_up(self._entries, key, "run")

    def add_active_adapter(self, adapter: object) -> NoReturn:
        """Not implemented."""
        raise unsupported("LoRA adapters")


def _look_up(entries: dict[str, str], key: str, kind: str) -> str:
    if key not in entries:
        raise RuntimeException(f"Falconet: the {kind} options have no entry {key!r}")
    return entries[key]


def _size(axis: str, size: int) -> int:
    if size < 0:
        raise InvalidArgument(f"Falconet: axis {axis!r} cannot have size {size}")
    return int(size)
