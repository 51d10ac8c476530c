"""Running a model."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

from falconet import _arguments, _arrays, _native
from falconet._cancel import CancelToken
from falconet._device import Device
from falconet._errors import Error, Timeout
from falconet._handle import Handle
from falconet._model import Model, ModelSource, describe
from falconet._report import Cores, Precision, SessionReport, to_report
from falconet._tensor import Tensor

_Result = TypeVar("_Result")
# How often a call that waits for its turn looks at its CancelToken.
_POLL_SECONDS = 0.02
# The locks through which calls take turns.
_turns: weakref.WeakSet["_Turn"] = weakref.WeakSet()


class _Turn:
    """Holds one session's lock. A copy has its own, and so has the child of a fork."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        _turns.add(self)

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()


def _renew_locks() -> None:
    """The threads that held any of them do not exist in the child."""
    for turn in _turns:
        turn.lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_locks)


class Session(Handle[_native.Session]):
    """Runs a model on a device.

    Calls from several threads take turns; `clone` serves another thread at the same time. After
    any error, the inputs are intact and the session still works.

    A session pickles as its model, device and options. The child of a fork can go on using it,
    whatever other threads were doing with it.

    Args:
        model: A path, the file's bytes or a `Model`.
        device: A name from `Device.available()`, or a `Device`.
        threads: Threads that work on a run, the caller's included. 0: as many as really help.
        cores: Which cores the threads keep to, on a processor that has big and little ones.
        precision: The narrowest arithmetic allowed. A device that lacks it computes wider.
        fallback: When False, a node that the device cannot run is an error.
        extra_outputs: Values inside the model to offer as outputs, after the model's own.

    Attributes:
        inputs: The inputs to feed.
        outputs: The outputs on offer, in the model's order.
    """

    def __init__(
        self,
        model: Model | ModelSource,
        *,
        device: Device | str = "cpu",
        threads: int = 0,
        cores: Cores = "big",
        precision: Precision = "fp32",
        fallback: bool = True,
        extra_outputs: Iterable[str] = (),
    ) -> None:
        _arguments.choice("cores", cores, tuple(_native.Cores.__members__))
        _arguments.choice("precision", precision, tuple(_native.Precision.__members__))
        self.model = model if isinstance(model, Model) else Model(model)
        self.device = device if isinstance(device, Device) else Device(device)
        self._options = (
            _arguments.count("threads", threads),
            cores,
            precision,
            bool(fallback),
            _arguments.names("extra_outputs", extra_outputs),
        )
        self._opened = self._open()
        self._turn = _Turn()
        self.inputs = list(self.model.inputs)
        self.outputs = describe(self._native.outputs())
        self._sequence_inputs = {each.name for each in self.inputs if each.is_sequence}
        self._requests = {
            each.name: (_arguments.text("a name", each.name), each.is_sequence)
            for each in self.outputs
        }

    def run(
        self,
        inputs: Mapping[str, Any],
        *,
        outputs: Iterable[str] | None = None,
        out: Mapping[str, Tensor] | None = None,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> dict[str, Any]:
        """Computes the outputs. Other Python threads run meanwhile, and Ctrl-C stops it.

        Args:
            inputs: Arrays by name, with any strides; they are only read. A sequence is a list of
                arrays. An optional input may be None or left out.
            outputs: The names to compute. By default all, in the model's order.
            out: Tensors to write some of those into, by name. These outputs are returned as
                Tensors on the same device, in the same memory if they fit it.
            timeout: Seconds after which `Timeout` is raised, naming the node that was running.
            cancel: Stops the run from another thread.

        Returns:
            New arrays by name, which the caller owns. A sequence is a list, and an empty optional
            is None.
        """
        if not isinstance(inputs, (dict, Mapping)):  # The first is much the quicker to check.
            raise _arguments.wrong("inputs", "a dict of arrays by name", type(inputs))
        given = [
            (_arguments.text("an input's name", name), self._to_native(name, value))
            for name, value in inputs.items()
            if value is not None
        ]
        requests = self._requests if outputs is None else self._select(outputs)
        if out is not None:
            return self._run_into(out, given, requests, timeout, cancel)
        wanted = list(requests.values())
        results = self._call(self._native.run, (given, wanted), timeout, cancel)
        return dict(zip(requests, map(_from_native, results), strict=True))

    def prepare(
        self,
        shapes: Mapping[str, Sequence[int]] | None = None,
        *,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> None:
        """Plans and packs now rather than in the first run, as far as shapes alone allow.

        Args:
            shapes: The shapes of those inputs that the model does not fix.
            timeout: As for `run`.
            cancel: As for `run`.
        """
        shapes = {} if shapes is None else shapes
        if not isinstance(shapes, Mapping) or not all(
            isinstance(s, Iterable) for s in shapes.values()
        ):
            raise _arguments.wrong("shapes", "a dict of shapes by input name", shapes)
        given = [
            (
                _arguments.text("an input's name", name),
                [_arguments.count("a size", n) for n in shape],
            )
            for name, shape in shapes.items()
        ]
        self._call(self._native.prepare, (given,), timeout, cancel)

    def clone(self) -> Self:
        """Another session with the same options, which shares this one's packed weights."""
        twin = object.__new__(type(self))
        with self._turn.lock:
            twin.__dict__.update(self.__dict__, _opened=self._native.clone(), _turn=_Turn())
        return twin

    def trim(self) -> None:
        """Hands back working memory, and the plans for all but the latest shapes."""
        with self._turn.lock:
            self._native.trim()

    def report(self) -> SessionReport:
        """The device, precision, threads and memory that are really in use."""
        with self._turn.lock:
            return to_report(self._native.report())

    def __repr__(self) -> str:
        return f"<falconet.Session of {self.model.name!r} on {self.device.name}>"

    def __copy__(self) -> Self:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Self:
        return self.clone()

    def _open(self) -> _native.Session:
        threads, cores, precision, fallback, extra_outputs = self._options
        return _native.Session.create(
            self.model._native,
            self.device._native,
            threads,
            _native.Cores[cores],
            _native.Precision[precision],
            fallback,
            extra_outputs,
        )

    def _to_native(self, name: str, value: object) -> _native.Tensor | list[_native.Tensor]:
        if name in self._sequence_inputs and isinstance(value, list | tuple):
            return [_arrays.borrow(f"input {name!r}", element) for element in value]
        return _arrays.borrow(f"input {name!r}", value)

    def _run_into(
        self,
        out: Mapping[str, Tensor],
        given: object,
        requests: dict[str, tuple[bytes, bool]],
        timeout: float | None,
        cancel: CancelToken | None,
    ) -> dict[str, Any]:
        if not isinstance(out, Mapping) or not all(
            name in requests and isinstance(tensor, Tensor) for name, tensor in out.items()
        ):
            raise _arguments.wrong("out", f"falconet.Tensors for some of {list(requests)}", out)
        wanted = [(raw, out.get(name, kind)) for name, (raw, kind) in requests.items()]
        results = self._call(self._native.run, (given, wanted), timeout, cancel)
        return {
            name: Tensor(result) if name in out and result is not None else _from_native(result)
            for name, result in zip(requests, results, strict=True)
        }

    def _select(self, outputs: Iterable[str]) -> dict[str, tuple[bytes, bool]]:
        # A name that is not on offer goes through, for the engine to refuse in its own words.
        encoded = _arguments.names("outputs", outputs)
        names = {name.decode(errors="surrogateescape"): name for name in encoded}
        return {name: self._requests.get(name, (raw, False)) for name, raw in names.items()}

    def _call(
        self,
        method: Callable[..., _Result],
        arguments: tuple[object, ...],
        timeout: float | None,
        cancel: CancelToken | None,
    ) -> _Result:
        """Calls the native session when its turn comes. The wait counts towards the timeout."""
        timeout = _arguments.seconds("timeout", timeout)
        if cancel is not None and not isinstance(cancel, CancelToken):
            raise _arguments.wrong("cancel", "a falconet.CancelToken", cancel)
        lock = self._turn.lock
        if not lock.acquire(blocking=False):
            timeout = _wait_for_turn(lock, timeout, cancel)
        try:
            return _call_stoppably(method, arguments, timeout, cancel)
        finally:
            lock.release()


def _wait_for_turn(
    lock: threading.Lock, timeout: float | None, cancel: CancelToken | None
) -> float | None:
    """Takes the lock, and returns what is left of the timeout."""
    began = time.monotonic()
    left = timeout
    while not lock.acquire(timeout=_POLL_SECONDS if left is None else min(left, _POLL_SECONDS)):
        left = _remaining(timeout, began)
        if cancel and cancel.is_cancelled:
            raise Error("cancelled, waiting for another thread's run to end", "cancelled")
        if left == 0:
            raise Timeout(f"timed out after {timeout} s, waiting for another thread's run to end")
    return _remaining(timeout, began)


def _remaining(timeout: float | None, began: float) -> float | None:
    return None if timeout is None else max(timeout - (time.monotonic() - began), 0)


def _call_stoppably(
    method: Callable[..., _Result],
    arguments: tuple[object, ...],
    timeout: float | None,
    cancel: CancelToken | None,
) -> _Result:
    on_main_thread = threading.current_thread() is threading.main_thread()
    token = _native.interrupt_token if on_main_thread else _native.CancelToken()
    while True:
        began = time.monotonic()
        token.reset()
        if cancel:
            cancel._attach(token)
        try:
            return method(*arguments, timeout, token)
        except Error as error:
            if error.code != "cancelled" or (cancel and cancel.is_cancelled):
                raise
        finally:
            if cancel:
                cancel._detach(token)
        # Ctrl-C stopped the run, and Python now calls its handler. The default one raises
        # KeyboardInterrupt. If the program's own handler returns instead, the run starts again.
        timeout = _remaining(timeout, began)


def _from_native(value: _native.Tensor | list[_native.Tensor] | None) -> Any:
    if isinstance(value, list):
        return [_arrays.to_array(tensor) for tensor in value]
    return None if value is None else _arrays.to_array(value)
