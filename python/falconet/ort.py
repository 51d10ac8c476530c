"""The common part of ONNX Runtime's Python interface, for code that was written for it.

>>> import falconet.ort as ort
>>> session = ort.InferenceSession("model.onnx")
>>> (scores,) = session.run(None, {session.get_inputs()[0].name: picture})

Failures are `falconet.Error`. There is no IOBinding or OrtValue: `falconet.Session` runs on
tensors that stay on a device.
"""

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from falconet._cancel import CancelToken
from falconet._device import Device
from falconet._errors import Error
from falconet._model import ModelSource, ValueInfo
from falconet._report import Precision
from falconet._session import Session

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]

# Packages compare this with the release that they need. It names the one whose calls these follow.
__version__ = "1.32.0"

_CPU = "CPUExecutionProvider"
_ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}  # The others are NumPy's.

_Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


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


@dataclass(slots=True)
class SessionOptions:
    """Only `intra_op_num_threads` has an effect. The rest tune parts that Falconet does not have.

    The two options that ask for a file give a warning, since none is written.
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
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Keeps the entry, which has no effect."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """What `add_session_config_entry` was given."""
        if key not in self._entries:
            raise Error(f"the session options have no entry {key!r}")
        return self._entries[key]


class RunOptions:
    """Only `terminate` has an effect."""

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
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


@dataclass(frozen=True)
class NodeArg:
    """An input or output as the file declares it, with a type such as "tensor(float)"."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """What the file says about itself."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """Runs a model. Calls from several threads take turns.

    Args:
        providers: Any but the CPU's gives a warning, as one that is not installed would.
        device: Falconet's own, as for `falconet.Session`. This is the way to a GPU.
        precision: Likewise.
        hints: ONNX Runtime's other keywords, such as `disabled_optimizers`, which are ignored.

    Attributes:
        session: The `falconet.Session` that does the work.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: SessionOptions | None = None,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        device: Device | str = "cpu",
        precision: Precision = "fp32",
        **hints: object,
    ) -> None:
        self._options = sess_options or SessionOptions()
        if self._options.enable_profiling or self._options.optimized_model_filepath:
            warnings.warn(
                "falconet.ort writes no profile and no optimized model; "
                "falconet.tools.profile and falconet.tools.convert do",
                stacklevel=2,
            )
        _warn_of_missing(providers)
        threads = self._options.intra_op_num_threads
        self.session = Session(path_or_bytes, device=device, threads=threads, precision=precision)
        self._declared = {each.name: each for each in self.session.inputs}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named outputs in that order, or all of them. Lists take the model's element type."""
        inputs = {name: self._typed(name, value) for name, value in input_feed.items()}
        outputs = self.session.run(
            inputs, outputs=output_names or None, cancel=run_options._token if run_options else None
        )
        return [outputs[name] for name in output_names or outputs]

    def get_inputs(self) -> list[NodeArg]:
        """The inputs to feed."""
        return [_node_arg(each) for each in self.session.inputs]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs, with the shapes that the file declares. None are inferred."""
        return [_node_arg(each) for each in self.session.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None: every initializer is a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        """What the file says about itself."""
        known = self.session.model.metadata
        return ModelMetadata(
            known.producer_name,
            known.graph_name,
            known.domain,
            known.description,
            known.model_version,
            known.properties,
        )

    def get_session_options(self) -> SessionOptions:
        """Those that the session was made with."""
        return self._options

    def get_providers(self) -> list[str]:
        """Always the CPU's, since inputs and outputs are on the host."""
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The one provider has none."""
        return {_CPU: {}}

    def set_providers(
        self,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Warns of any but the CPU's. The device stays as it is."""
        _warn_of_missing(providers)

    def disable_fallback(self) -> None:
        """Does nothing: a run that fails is never tried again on another provider."""

    def _typed(self, name: str, value: Any) -> Any:
        declared = self._declared.get(name)
        if declared is None or declared.is_sequence or not isinstance(value, list):
            return value
        try:
            return np.array(value, declared.dtype)
        except (OverflowError, TypeError, ValueError) as error:
            raise Error(f"input {name!r} is not an array of {declared.dtype}: {error}") from error


def get_available_providers() -> list[str]:
    """Only the CPU's. For a GPU, give `InferenceSession` a `device`."""
    return [_CPU]


def get_device() -> str:
    """The kind of device that sessions use unless they are given one."""
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Does nothing: Falconet prints nothing."""


def disable_telemetry_events() -> None:
    """Does nothing: Falconet has no telemetry."""


def _warn_of_missing(providers: _Providers | None) -> None:
    for provider in providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != _CPU:
            warnings.warn(
                f"falconet.ort has no {name}; for a GPU, pass device='opencl' or 'vulkan'",
                stacklevel=3,
            )


def _node_arg(value: ValueInfo) -> NodeArg:
    kind = f"tensor({_ONNX_TYPE_NAMES.get(value.dtype.name, value.dtype.name)})"
    if value.is_sequence:
        kind = f"seq({kind})"
    if value.is_optional:
        kind = f"optional({kind})"
    return NodeArg(value.name, kind, [] if value.is_sequence else list(value.shape or ()))
