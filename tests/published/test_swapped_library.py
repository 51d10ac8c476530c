"""sherpa-onnx's published programs and ONNX Runtime GenAI, with only the library swapped."""

import json
import re
import wave

import numpy as np
import pytest

from bench.published import commands
from bench.published.models import SAMPLE_RATE, SENTENCE


@pytest.fixture
def on_both(run, tmp_path):
    """Gives what a command prints on Falconet and on ONNX Runtime. Each has a file to write."""

    def run_on_both(command):
        swapped, variables = commands.on_falconet(command(tmp_path / "ours"))
        ours, theirs = run(*swapped, **variables), run(*command(tmp_path / "theirs"))
        assert "Falconet: version" in ours
        assert "Falconet" not in theirs
        assert "not implemented" not in ours
        assert "no version information" not in ours
        return ours, theirs

    return run_on_both


def recordings(folder):
    for engine in "ours", "theirs":
        with wave.open(str(folder / engine)) as file:
            yield np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768


def text_in(printed):
    return json.loads(re.search(r"^\{.*", printed, re.M)[0])["text"]


def test_silero_finds_the_speech(on_both, venv, models, tmp_path):
    speech = models("piper") / "piper/sentence.wav"
    on_both(lambda result: commands.detect_speech(venv, speech, result))
    ours, theirs = recordings(tmp_path)
    assert 2 < ours.size / SAMPLE_RATE < 4
    np.testing.assert_array_equal(ours, theirs)


def test_piper_speaks(on_both, models, tmp_path):
    home = models("piper")
    on_both(lambda result: commands.speak(home, SENTENCE, result))
    ours, theirs = recordings(tmp_path)
    assert ours.size > 22050
    assert ours.std() > 0.01
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("suffix", ["onnx", "int8.onnx"])
def test_whisper_transcribes(on_both, models, suffix):
    home = models("piper", "sherpa_whisper")
    command = commands.transcribe(home, suffix, home / "piper/sentence.wav")
    ours, theirs = map(text_in, on_both(lambda _: command))
    assert "flies over the mountain in the morning" in ours
    assert ours == theirs


def test_genai_chats(on_both, models):
    command = commands.chat(models("smollm2"), tokens=7)
    ours, theirs = map(text_in, on_both(lambda _: command))
    assert "Paris" in ours[0]
    assert "Rome" in ours[1]
    assert ours == theirs
