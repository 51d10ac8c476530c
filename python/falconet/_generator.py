"""Generating text with a language model."""

import numbers
import os
import random
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from falconet import _arguments, _arrays, _configuration, _native
from falconet._call_lock import CallLock, remaining
from falconet._cancel import CancelToken
from falconet._device import Device
from falconet._errors import Timeout
from falconet._handle import Handle
from falconet._model import Model, ModelSource
from falconet._report import Cores, Precision, SessionReport, to_report
from falconet._session import SessionOptions

_TOKEN_LIMIT = 2**31
_SEED_BITS = 64


class Generator(Handle[_native.Generator]):
    """Holds one text, the context, and continues it with a decoder-only language model.

    It takes models as ONNX Runtime GenAI's builder and optimum export them, and fills in their
    masks and positions. Token ids go in and come out. A call that fails, times out or is cancelled
    leaves the context as it was, unless it has yielded a token: then the text so far stays.

    Calls from several threads take turns. A clone, a copy and a pickle start with an empty context.

    Args:
        model: A file or its folder, the file's bytes or a `Model`.
        max_context: The most tokens that the context may hold. By default, what the configuration
            files beside the model say.
        prefill_chunk: The most tokens that one run reads. It bounds the memory for a long prompt.
        device: As for `Session`, like the rest.
        state: Pairs of state besides those that are named like "past" and "present".

    Attributes:
        max_context: None if there is no limit.
        stop_tokens: Those of the configuration files, which `generate` uses by default.
    """

    def __init__(
        self,
        model: Model | ModelSource,
        *,
        max_context: int | None = None,
        prefill_chunk: int = 256,
        device: Device | str = "cpu",
        threads: int = 0,
        cores: Cores = "big",
        precision: Precision = "fp32",
        fallback: bool = True,
        state: Mapping[str, str] | None = None,
    ) -> None:
        self._options = SessionOptions(threads, cores, precision, fallback, (), state)
        self._prefill_chunk = _arguments.count("prefill_chunk", prefill_chunk)
        self.model = _open_model(model)
        self.device = device if isinstance(device, Device) else Device(device)
        path = self.model._path
        self.stop_tokens = _configuration.stop_tokens(path) if path else []
        if max_context is None:
            max_context = _configuration.context_length(path) if path else None
        elif _arguments.count("max_context", max_context) == 0:
            raise _arguments.wrong("max_context", "above 0, or None", max_context)
        self.max_context = max_context
        self._opened = self._open()
        self._calls = CallLock()

    @property
    def tokens(self) -> list[int]:
        """A copy of the context."""
        with self._calls.lock:
            return self._native.tokens()

    def generate(
        self,
        prompt: Iterable[int],
        *,
        max_tokens: int = 200,
        stop: Iterable[int] | int | None = None,
        temperature: float = 0.0,
        top_k: int = 0,
        top_p: float = 1.0,
        repetition_penalty: float = 1.0,
        seed: int | None = None,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> Iterator[int]:
        """Adds the prompt to the context, and yields the reply. The work is done as you iterate.

        Args:
            prompt: Token ids. With none, it continues the context.
            max_tokens: The most tokens to yield.
            stop: Tokens that end the reply; by default `stop_tokens`. One of them stays in the
                context, but is not yielded.
            temperature: Divides the logits. 0 means greedy decoding.
            top_k: Samples from this many of the likeliest tokens. 0 means all.
            top_p: Samples from the fewest likeliest tokens whose probabilities add up to this.
            repetition_penalty: Divides the positive logits, and multiplies the negative ones, of
                the tokens in the context.
            seed: The same seed, options and context give the same reply.
            timeout: Seconds for the whole reply, from when its first token is asked for.
            cancel: Stops the reply from another thread.

        Raises:
            Error: With the code "past_limit", if the context is full.
        """
        if stop is None:
            stop = self.stop_tokens
        decoding = (
            _token_ids("stop", [stop] if isinstance(stop, numbers.Integral) else stop),
            _arguments.real("temperature", temperature),
            _arguments.count("top_k", top_k),
            _arguments.real("top_p", top_p),
            _arguments.real("repetition_penalty", repetition_penalty),
            _checked_seed(seed),
        )
        return self._reply(
            _token_ids("prompt", prompt),
            _arguments.count("max_tokens", max_tokens),
            decoding,
            _arguments.seconds("timeout", timeout),
            cancel,
        )

    def append(
        self,
        tokens: Iterable[int],
        *,
        all_logits: bool = False,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> NDArray[np.float32]:
        """Adds tokens to the context, for your own sampling or for scoring.

        Returns:
            The logits of the next token, of shape [vocabulary]. With `all_logits`, the shape is
            [len(tokens), vocabulary], and row i predicts the token that follows `tokens[i]`.
        """
        arguments = _token_ids("tokens", tokens), bool(all_logits)
        return _arrays.to_array(self._calls.call(self._native.append, arguments, timeout, cancel))

    def rewind(self, count: int) -> None:
        """Forgets the last `count` tokens.

        The next call cuts the KV cache, or reads the context again if the model has state that
        cannot be cut, such as a convolution's.
        """
        with self._calls.lock:
            self._native.rewind(_arguments.count("count", count))

    def reset(self) -> None:
        """Forgets all tokens."""
        with self._calls.lock:
            self._native.reset()

    def clone(self) -> Self:
        """Another generator with the same options and an empty context. It shares the weights."""
        twin = object.__new__(type(self))
        with self._calls.lock:
            twin.__dict__.update(self.__dict__, _opened=self._native.clone(), _calls=CallLock())
        return twin

    def report(self) -> SessionReport:
        """The device, precision, threads and memory that are really in use."""
        with self._calls.lock:
            return to_report(self._native.report())

    def __repr__(self) -> str:
        return f"<falconet.Generator of {self.model.name!r} on {self.device.name}>"

    def __copy__(self) -> Self:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Self:
        return self.clone()

    def _open(self) -> _native.Generator:
        return _native.Generator.create(
            self.model._native,
            self._options.on(self.device),
            int(self.max_context or 0),
            self._prefill_chunk,
        )

    def _reply(
        self,
        prompt: list[int],
        max_tokens: int,
        decoding: tuple[object, ...],
        timeout: float | None,
        cancel: CancelToken | None,
    ) -> Iterator[int]:
        """Asks for a token at a time, which samples just as asking for all of them would."""
        began = time.monotonic()
        for _ in range(max(max_tokens, 1)):
            arguments = prompt, min(max_tokens, 1), decoding
            left = remaining(timeout, began)
            try:
                chosen = self._calls.call(self._native.generate, arguments, left, cancel)
            except Timeout as error:
                raise Timeout(f"timed out after {timeout} s", node=error.node) from None
            if not chosen:
                return
            prompt = []
            yield chosen[0]


def _open_model(source: Model | ModelSource) -> Model:
    if isinstance(source, str | os.PathLike):
        path = Path(os.fsdecode(_arguments.path("a model", source)))
        return Model(_configuration.find_model(path) if path.is_dir() else source)
    return source if isinstance(source, Model) else Model(source)


def _token_ids(what: str, values: Any) -> list[int]:
    if isinstance(values, str | bytes):
        raise _arguments.wrong(what, "token ids, from the model's tokenizer", values)
    return _arguments.integers(what, values, _TOKEN_LIMIT)


def _checked_seed(seed: Any) -> int:
    if seed is None:
        return random.SystemRandom().getrandbits(_SEED_BITS)
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**_SEED_BITS:
        raise _arguments.wrong("seed", f"a whole number from 0 to 2**{_SEED_BITS} - 1", seed)
    return int(seed)
