"""Writes down the English speech in a WAV file, with Whisper.

    pip install "tokenizers>=1"
    python transcribe.py FOLDER SOUND.wav

The folder holds Whisper as optimum exports it. docs/speech-to-text.md shows how to get one for
openai/whisper-tiny.
"""

import json
import sys
import wave
from pathlib import Path

import numpy as np
import tokenizers
from numpy.typing import NDArray

import falconet

RATE = 16000
CLIP = 30 * RATE  # The samples that Whisper hears at once.
WINDOW, HOP = 400, 160  # The samples in a frame of the spectrogram, and from one to the next.


def read_sound(path: Path) -> NDArray[np.float64]:
    """One channel at Whisper's rate, from -1 to 1."""
    with wave.open(str(path)) as file:
        if file.getsampwidth() != 2:
            sys.exit(f"{path} must have samples of 16 bits")
        frames = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        sound: NDArray[np.float64] = frames.reshape(-1, file.getnchannels()).mean(axis=1) / 2**15
        ratio = RATE / file.getframerate()
    if ratio == 1 or sound.size == 0:
        return sound
    # Cutting the spectrum resamples without aliasing.
    return np.fft.irfft(np.fft.rfft(sound * ratio), int(np.ceil(sound.size * ratio)))


def mel_filters(bands: int) -> NDArray[np.float64]:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz, or 15 mels."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hertz, each, [0, 2 / np.ptp(each), 0]) for each in corners])


def log_mel(sound: NDArray[np.float64], bands: int = 80) -> NDArray[np.float32]:
    """Whisper's features for a clip, of shape [1, bands, 3000]."""
    padded = np.pad(np.pad(sound, (0, CLIP - sound.size)), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[:CLIP:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(mel_filters(bands) @ power.T, 1e-10))
    return np.array([np.maximum(levels, levels.max() - 8) / 4 + 1], np.float32)


class Whisper:
    def __init__(self, folder: Path) -> None:
        models = folder / "onnx" if (folder / "onnx").is_dir() else folder
        self.encoder = falconet.Session(models / "encoder_model.onnx")
        # The session keeps the KV caches, of the text and of the sound.
        self.decoder = falconet.Session(models / "decoder_model_merged.onnx", state="auto")
        self.settings = json.loads((folder / "generation_config.json").read_bytes())
        self.bands = json.loads((folder / "config.json").read_bytes())["num_mel_bins"]

    def first_tokens(self) -> list[int]:
        settings = self.settings
        task = []
        if settings["is_multilingual"]:
            task = [settings["lang_to_id"]["<|en|>"], settings["task_to_id"]["transcribe"]]
        return [settings["decoder_start_token_id"], *task, settings["no_timestamps_token_id"]]

    def transcribe(self, clip: NDArray[np.float64]) -> list[int]:
        heard = self.encoder.run({"input_features": log_mel(clip, self.bands)})
        self.decoder.reset_state()
        unread = self.first_tokens()
        tokens: list[int] = []
        for _ in range(self.settings["max_length"] - len(unread)):
            feeds = {
                "input_ids": np.array([unread], np.int64),
                "encoder_hidden_states": heard["last_hidden_state"],
                "use_cache_branch": np.array([bool(tokens)]),
            }
            logits = self.decoder.run(feeds)["logits"][0, -1]
            logits[self.settings["suppress_tokens"]] = -np.inf
            unread = [int(logits.argmax())]
            if unread == [self.settings["eos_token_id"]]:
                break
            tokens += unread
        return tokens


def main(folder: Path, path: Path) -> None:
    sound = read_sound(path)
    whisper = Whisper(folder)
    tokenizer = tokenizers.Tokenizer.from_file(folder / "tokenizer.json").compile()
    for start in range(0, sound.size, CLIP):
        tokens = whisper.transcribe(sound[start : start + CLIP])
        print(tokenizer.decode(tokens, skip_special_tokens=True).strip(), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
