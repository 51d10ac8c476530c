"""SmolLM2 chats and Whisper transcribes, through the examples. `scripts/test examples` runs this.

FALCONET_MODELS names the folder that `bench/export --decoders` wrote into.
"""

import os
import re
import subprocess
import sys
import wave
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

import falconet
from bench import catalog, hub

pytestmark = pytest.mark.skipif(
    "FALCONET_EXAMPLES" not in os.environ, reason="`scripts/test examples` fetches the models"
)
SMOLLM2 = Path(os.environ.get("FALCONET_MODELS", catalog.DEFAULT_FOLDER), catalog.SMOLLM2_GENAI)


def run_example(name, *arguments, given=""):
    """Gives the lines that it printed."""
    environment = os.environ | {"PYTHONPATH": str(Path(falconet.__file__).parents[1])}
    command = [sys.executable, catalog.ROOT / "examples" / name, *arguments]
    return subprocess.check_output(command, input=given, env=environment, text=True).splitlines()


def test_smollm2_answers_a_question_and_then_one_that_leans_on_it():
    questions = "What is the capital of France?\nAnd of Italy?\n"
    answers = "\n".join(run_example("chat.py", SMOLLM2, given=questions))
    assert re.search("Paris.*\n.*Rome", answers, re.DOTALL), answers


@pytest.fixture(scope="module")
def whisper():
    files = ["*.json", "onnx/encoder_model.onnx", "onnx/decoder_model_merged.onnx"]
    return huggingface_hub.snapshot_download(hub.WHISPER_ONNX, allow_patterns=files)


def speak(text, path):
    """Gives the samples and their rate."""
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "150", "-w", path, text], check=True)
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2"), file.getframerate()


def words(line):
    return re.findall(r"\w+", line.lower())


def test_whisper_writes_down_what_is_said(whisper, tmp_path):
    text = "Good morning. This is a test. Thank you very much."
    speak(text, tmp_path / "speech.wav")
    (line,) = run_example("transcribe.py", whisper, tmp_path / "speech.wav")
    assert words(line) == words(text)


def test_whisper_hears_each_half_minute_of_a_stereo_file_afresh(whisper, tmp_path):
    texts = "Good morning, how are you?", "Thank you very much."
    (first, rate), (second, _) = (speak(text, tmp_path / "part.wav") for text in texts)
    sound = np.concatenate([np.pad(first, (0, 30 * rate - first.size)), second])
    with wave.open(str(tmp_path / "long.wav"), "wb") as file:
        file.setparams((2, 2, rate, 0, "NONE", ""))
        file.writeframes(sound.repeat(2).tobytes())
    lines = run_example("transcribe.py", whisper, tmp_path / "long.wav")
    assert [*map(words, lines)] == [*map(words, texts)]
