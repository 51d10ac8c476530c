"""Calls ONNX Runtime GenAI's model builder."""

import contextlib
import io
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from huggingface_hub.constants import HF_HUB_CACHE
from onnxruntime_genai.models import builder


def build(
    source: str | Path,
    folder: Path,
    precision: str,
    options: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Writes a model for the CPU, from a name on Hugging Face or a folder of its weights.

    `settings` are added to the model's configuration as the builder sees it.
    """
    name, weights = (None, str(source)) if isinstance(source, Path) else (source, "")
    arguments = name, weights, str(folder), precision, "cpu", HF_HUB_CACHE
    logging.disable(logging.WARNING)  # Its quantizer logs every node.
    with contextlib.redirect_stdout(io.StringIO()):
        parsed = builder.parse_extra_options(*arguments, ["hf_token=false", *options])
        if settings:
            details = parsed["hf_details"]
            details["hf_config"] = _amended(details["hf_config"], settings)
        builder.create_model(*arguments, **parsed)


def _amended(config: Any, settings: Mapping[str, Any]) -> SimpleNamespace:
    names = {"architectures": config.architectures, "_name_or_path": config.name_or_path}
    return SimpleNamespace(**config.get_text_config().to_dict() | names | settings)
