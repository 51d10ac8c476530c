"""Drives a language model through plain `run`, as a program written for ONNX Runtime does."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TYPES = {"tensor(float)": "float32", "tensor(int8)": "int8", "tensor(uint8)": "uint8"}


class PlainDecoder:
    """Reads one text, and feeds the model's state back to it.

    `session` has ONNX Runtime's interface. `folder` is where optimum or GenAI's builder wrote.
    """

    def __init__(self, session: Any, folder: Path) -> None:
        self._session = session
        self._shapes = {each.name: each.shape for each in session.get_inputs()}
        self._outputs = [each.name for each in session.get_outputs()]
        self._length = 0
        sizes = _first_sizes(folder)
        self._state = {
            each.name: np.zeros([sizes.get(size, size) for size in each.shape], _TYPES[each.type])
            for each in session.get_inputs()
            if each.name.startswith("past")
        }

    def read(self, tokens: Sequence[int]) -> dict[str, NDArray[Any]]:
        """Adds tokens to the text, and gives the model's outputs."""
        positions = self._length + np.arange(len(tokens))
        self._length += len(tokens)
        feeds = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, self._length), np.int64),
        }
        if shape := self._shapes.get("position_ids"):
            # A multimodal model has a position in time, height and width. Text repeats one.
            feeds["position_ids"] = np.tile(positions, (*shape[:-2], 1, 1))
        outputs = dict(
            zip(self._outputs, self._session.run(None, feeds | self._state), strict=True)
        )
        self._state = {name: outputs["present." + name.partition(".")[2]] for name in self._state}
        return outputs


def _first_sizes(folder: Path) -> dict[str, int]:
    """Of the state's open axes, by their names."""
    sizes = {"batch_size": 1, "past_sequence_length": 0}
    if (path := folder / "genai_config.json").exists():
        decoder = json.loads(path.read_text())["model"]["decoder"]
        sizes["kv_cache_dim"] = decoder["head_size"]
        sizes["past_sliding_length"] = decoder.get("sliding_window", {}).get("window_size")
    return sizes
