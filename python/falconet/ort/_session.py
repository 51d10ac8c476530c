"""InferenceSession."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from falconet import _native
from falconet._device import Device
from falconet._errors import Error
from falconet._model import ModelSource, ValueInfo
from falconet._report import Precision
from falconet._session import Session
from falconet._tensor import Tensor
from falconet.ort import _background, _process
from falconet.ort._binding import IOBinding
from falconet.ort._errors import InvalidValue, RuntimeException, translated
from falconet.ort._memory import HOST_MEMORY, OrtMemoryInfo
from falconet.ort._model_files import open_model, save_model
from falconet.ort._options import RunOptions, SessionOptions
from falconet.ort._pool import SessionPool
from falconet.ort._providers import CPU, Providers, warn_of_missing
from falconet.ort._signature import (
    ModelMetadata,
    NodeArg,
    fixed_shapes,
    metadata_of,
    node_arg,
    with_overrides,
)
from falconet.ort._values import OrtValue


class InferenceSession:
    """Runs a model. Calls from several threads run side by side.

    If the inputs' shapes are fixed, the session plans and packs as it opens.

    Args:
        providers: Any but the CPU's gives a warning, as one that is not installed would.
        device: Falconet's own, as for `falconet.Session`. By default FALCONET_DEVICE, or the CPU.
        precision: Likewise. By default FALCONET_PRECISION, or "fp32".
        hints: ONNX Runtime's other keywords, such as `disabled_optimizers`, which are ignored.

    Attributes:
        session: The `falconet.Session` that does the work. Runs that overlap use clones of it.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        device: Device | str | None = None,
        precision: Precision | None = None,
        **hints: object,
    ) -> None:
        options = self._options = sess_options or SessionOptions()
        # Packages such as Optimum read this attribute.
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = os.fspath(cast(str, path_or_bytes)) if is_path else None
        if options.enable_profiling:
            warnings.warn(
                "falconet.ort writes no profile; falconet.tools.profile does", stacklevel=2
            )
        warn_of_missing(providers)
        try:
            self.session = _open(path_or_bytes, options, device, precision)
            declared = self.session.model._native
            self._inputs = {each.name: each for each in with_overrides(declared.inputs(), options)}
            self._outputs = {
                each.name: each for each in with_overrides(declared.outputs(), options)
            }
            if (shapes := fixed_shapes(self._inputs.values())) is not None:
                self.session.prepare(shapes)
            if options.optimized_model_filepath:
                save_model(self.session.model, options.optimized_model_filepath)
        except Error as error:
            raise translated(error) from None
        self._required = {name for name, each in self._inputs.items() if not each.is_optional}
        # The engine checks inputs against the file, which knows nothing of the overrides.
        self._narrowed = {
            each.name for each in self.session.inputs if each != self._inputs[each.name]
        }
        self._pool = SessionPool(self.session)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named outputs in that order, or all of them. Lists take the model's element type."""
        if missing := self._required.difference(input_feed):
            names = ", ".join(f'"{name}"' for name in self._inputs if name in missing)
            raise InvalidValue(f"Falconet: these inputs are missing from the feed: {names}")
        try:
            outputs = self._run(input_feed, output_names or None, None, run_options)
        except Error as error:
            raise translated(error) from None
        return [outputs[name] for name in output_names or outputs]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """Like `run`, but gives OrtValues."""
        return [
            OrtValue(each) for each in self.run(output_names, input_dict_ort_values, run_options)
        ]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on another thread, which then calls `callback(outputs, user_data, error)`.

        The error is a message, and is empty if the run succeeded.
        """
        feed = dict(input_feed)

        def job() -> None:
            try:
                outputs, failure = self.run(output_names, feed, run_options), ""
            except Error as error:
                outputs, failure = [], str(error)
            callback(outputs, user_data, failure)

        _background.start(job)

    def io_binding(self) -> IOBinding:
        """A new binding for `run_with_iobinding`."""
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """Computes the bound outputs from the bound inputs."""
        wanted = iobinding._destinations
        if not wanted:
            raise RuntimeException("Falconet: no output is bound")
        try:
            out = {name: Tensor(array) for name, array in wanted.items() if array is not None}
            try:
                results = self._run(iobinding._inputs, list(wanted), out, run_options)
            except Error as error:
                # The engine updates only a cache in place, and refuses any other overlap at once.
                copies = iobinding._copy_overlapped_inputs()
                if error.code != "invalid_argument" or not copies:
                    raise
                results = self._run(iobinding._inputs | copies, list(wanted), out, run_options)
        except Error as error:
            raise translated(error, RuntimeException) from None
        iobinding._take(results)

    def get_inputs(self) -> list[NodeArg]:
        """The inputs to feed."""
        return [node_arg(each) for each in self._inputs.values()]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs, with the shapes that the file declares. None are inferred."""
        return [node_arg(each) for each in self._outputs.values()]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None: every initializer is a constant."""
        return []

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        """The host's memory, for each input."""
        return [HOST_MEMORY] * len(self._inputs)

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        """The host's memory, for each output."""
        return [HOST_MEMORY] * len(self._outputs)

    def get_modelmeta(self) -> ModelMetadata:
        """What the file says about itself."""
        return metadata_of(self.session.model)

    def get_session_options(self) -> SessionOptions:
        """Those that the session was made with."""
        return self._options

    def get_providers(self) -> list[str]:
        """Always the CPU's, since inputs and outputs are on the host."""
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The one provider has none."""
        return {CPU: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Warns of any but the CPU's. The device stays as it is."""
        warn_of_missing(providers)

    def disable_fallback(self) -> None:
        """Does nothing: a run that fails is never tried again on another provider."""

    def enable_fallback(self) -> None:
        """Does nothing, likewise."""

    def end_profiling(self) -> str:
        """The empty string, since no profile is written."""
        return ""

    def _run(
        self,
        feed: Mapping[str, Any],
        names: Sequence[str] | None,
        out: Mapping[str, Tensor] | None,
        options: RunOptions | None,
    ) -> dict[str, Any]:
        inputs = {name: _typed(self._inputs.get(name), value) for name, value in feed.items()}
        for name in self._narrowed:
            _check_shape(self._inputs[name], inputs.get(name))
        cancel = options._token if options else None
        return self._pool.run(inputs, outputs=names, out=out, cancel=cancel)


def _open(
    source: ModelSource,
    options: SessionOptions,
    device: Device | str | None,
    precision: Precision | None,
) -> Session:
    is_own = options.use_per_session_threads
    session = Session(
        open_model(source, options),
        device=device or os.environ.get("FALCONET_DEVICE") or "cpu",
        threads=max(options.intra_op_num_threads if is_own else _process.global_threads(), 0),
        precision=precision or cast(Precision, os.environ.get("FALCONET_PRECISION") or "fp32"),
    )
    report = session.report()
    _process.log(
        f"version {_native.version} runs {session.model.name or 'a model from memory'} "
        f"on {report.device} in {report.precision}; threads: {report.threads}"
    )
    return session


def _typed(declared: ValueInfo | None, value: Any) -> Any:
    if isinstance(value, OrtValue):
        value = value._contents
    if declared is None or declared.is_sequence:
        return value
    if isinstance(value, list):
        try:
            value = np.array(value, declared.dtype)
        except (OverflowError, TypeError, ValueError) as error:
            raise Error(
                f"input {declared.name!r} is not an array of {declared.dtype}: {error}"
            ) from error
    # ONNX Runtime does not check a scalar's rank, and programs rely on that.
    if declared.shape == () and isinstance(value, np.ndarray) and value.size == 1:
        return value.reshape(())
    return value


def _check_shape(declared: ValueInfo, value: Any) -> None:
    if value is None or declared.is_sequence:
        return
    shape, axes = np.shape(value), declared.shape or ()
    if any(isinstance(axis, int) and axis != size for axis, size in zip(axes, shape, strict=False)):
        raise Error(
            f'input "{declared.name}" has shape {list(shape)}, but the session takes {list(axes)}'
        )
