"""Whisper, from features to the last token, in Falconet and in ONNX Runtime.

Libraries are imported where they are used, since each engine has a process of its own.
"""

import abc
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feeds = dict[str, NDArray[Any]]
_FILES = "encoder_model.onnx", "decoder_model_merged.onnx"


class WhisperEngine(abc.ABC):
    module: str

    def __init__(self, folder: Path) -> None:
        self._settings = json.loads((folder / "generation_config.json").read_text())

    @abc.abstractmethod
    def encode(self, feeds: Feeds) -> NDArray[Any]: ...

    @abc.abstractmethod
    def start_decoding(self) -> Callable[[Feeds], NDArray[Any]]:
        """A function that gives the logits, and keeps the KV cache of one text."""

    def time_transcription(self, features: NDArray[Any]) -> tuple[float, list[int]]:
        """The milliseconds, and the tokens."""
        settings = self._settings
        unread = [
            settings["decoder_start_token_id"],
            settings["lang_to_id"]["<|en|>"],
            settings["task_to_id"]["transcribe"],
            settings["no_timestamps_token_id"],
        ]
        start = time.perf_counter()
        feeds = {"encoder_hidden_states": self.encode({"input_features": features})}
        decode = self.start_decoding()
        tokens: list[int] = []
        while unread != [settings["eos_token_id"]]:
            feeds["input_ids"] = np.array([unread], np.int64)
            feeds["use_cache_branch"] = np.array([bool(tokens)])
            unread = [int(decode(feeds)[0, -1].argmax())]
            tokens += unread
        return (time.perf_counter() - start) * 1000, tokens


class Falconet(WhisperEngine):
    module = "falconet"

    def __init__(self, folder: Path, threads: int) -> None:
        import falconet

        super().__init__(folder)
        self._encoder = falconet.Session(folder / _FILES[0], threads=threads)
        self._decoder = falconet.Session(folder / _FILES[1], threads=threads, state="auto")

    def encode(self, feeds: Feeds) -> NDArray[Any]:
        return np.asarray(self._encoder.run(feeds)["last_hidden_state"])

    def start_decoding(self) -> Callable[[Feeds], NDArray[Any]]:
        self._decoder.reset_state()
        return lambda feeds: self._decoder.run(feeds)["logits"]


class OnnxRuntime(WhisperEngine):
    module = "onnxruntime"

    def __init__(self, folder: Path, threads: int) -> None:
        import onnxruntime

        super().__init__(folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Otherwise the encoder's idle threads would spin while the decoder runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._encoder, self._decoder = (
            onnxruntime.InferenceSession(folder / file, options) for file in _FILES
        )

    def encode(self, feeds: Feeds) -> NDArray[Any]:
        return np.asarray(self._encoder.run(None, feeds)[0])

    def start_decoding(self) -> Callable[[Feeds], NDArray[Any]]:
        cache = {
            each.name: np.zeros((1, each.shape[1], 0, each.shape[3]), np.float32)
            for each in self._decoder.get_inputs()
            if each.name.startswith("past")
        }
        wanted = ["logits", *(name.replace("past_key_values", "present") for name in cache)]

        def decode(feeds: Feeds) -> NDArray[Any]:
            logits, *presents = self._decoder.run(wanted, feeds | cache)
            # After the first run, the cross-attention's outputs are empty.
            cache.update((name, x) for name, x in zip(cache, presents, strict=True) if x.size)
            return np.asarray(logits)

        return decode


ENGINES: dict[str, type[WhisperEngine]] = {"onnxruntime": OnnxRuntime, "falconet": Falconet}
