"""Finds a language model in a folder, and reads the configuration files beside it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from falconet._errors import Error

_GENAI = "genai_config.json"
_GENERATION = "generation_config.json"
_TRANSFORMERS = "config.json"

# Where each setting may be, the most trusted place first: a file, and the keys that lead to it.
_MODEL_FILE = [(_GENAI, "model.decoder.filename")]
_STOP_TOKENS = [
    (_GENAI, "model.eos_token_id"),
    (_GENERATION, "eos_token_id"),
    (_TRANSFORMERS, "eos_token_id"),
    (_TRANSFORMERS, "text_config.eos_token_id"),
]
_CONTEXT_LENGTH = [
    (_GENAI, "model.context_length"),
    (_TRANSFORMERS, "max_position_embeddings"),
    (_TRANSFORMERS, "text_config.max_position_embeddings"),
    (_TRANSFORMERS, "n_positions"),
    (_TRANSFORMERS, "max_seq_len"),
]
# What optimum calls a decoder with a KV cache. Repositories on Hugging Face keep it in onnx/.
_USUAL_FILES = [
    "model.onnx",
    "decoder_model_merged.onnx",
    "onnx/model.onnx",
    "onnx/decoder_model_merged.onnx",
]
_LIMIT = 2**31


@dataclass(frozen=True)
class _Setting:
    value: Any
    place: str

    def wrong(self, expected: str) -> Error:
        return Error(f"{self.place} must be {expected}, not {self.value!r:.80}", "invalid_model")


def find_model(folder: Path) -> Path:
    """The file that the configuration names, or else one with a usual name, or the only one."""
    if named := _find_setting([folder], _MODEL_FILE):
        name = Path(named.value) if isinstance(named.value, str) else None
        if name is None or name.is_absolute() or ".." in name.parts:
            raise named.wrong("the name of a file in its folder")
        return folder / name
    for usual in _USUAL_FILES:
        if (folder / usual).is_file():
            return folder / usual
    found = sorted([*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")])
    if len(found) == 1:
        return found[0]
    names = ", ".join(str(path.relative_to(folder)) for path in found) or "no .onnx file"
    raise Error(f"{folder} holds {names}; give the path of the model's file", "io")


def stop_tokens(model: Path) -> list[int]:
    """Empty if no file gives any."""
    setting = _find_setting(_folders_beside(model), _STOP_TOKENS)
    if setting is None:
        return []
    tokens = setting.value if isinstance(setting.value, list) else [setting.value]
    if not all(isinstance(token, int) and abs(token) < _LIMIT for token in tokens):
        raise setting.wrong("a token id or a list of them")
    return tokens


def context_length(model: Path) -> int | None:
    setting = _find_setting(_folders_beside(model), _CONTEXT_LENGTH)
    if setting is None:
        return None
    if not isinstance(setting.value, int) or not 0 < setting.value < _LIMIT:
        raise setting.wrong("a number of tokens")
    return setting.value


def _folders_beside(model: Path) -> list[Path]:
    folder = model.parent
    return [folder, folder.parent] if folder.name == "onnx" else [folder]


def _find_setting(folders: list[Path], places: Iterable[tuple[str, str]]) -> _Setting | None:
    for name, keys in places:
        for folder in folders:
            value = _read(folder / name)
            for key in keys.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            if value is not None:
                return _Setting(value, f"{keys} in {folder / name}")
    return None


def _read(path: Path) -> object:
    try:
        return json.loads(path.read_bytes()) if path.is_file() else None
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}", "io") from error
    except (ValueError, RecursionError) as error:
        raise Error(f"{path} is not valid JSON: {error}", "invalid_model") from error
