"""Published models from Hugging Face, which tests and benchmarks fetch into its usual cache."""

from pathlib import Path

import huggingface_hub

KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER_VOICES = "rhasspy/piper-voices"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "openai/whisper-tiny"
WHISPER_ONNX = "Xenova/whisper-tiny"


class Unavailable(Exception):
    """The file is neither in the cache nor within reach."""


def fetch(repository: str, file: str) -> Path:
    cached = huggingface_hub.try_to_load_from_cache(repository, file)
    try:
        return Path(
            cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(repository, file)
        )
    except OSError as error:
        raise Unavailable(f"cannot fetch {file} of {repository} from Hugging Face") from error
