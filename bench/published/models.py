"""Makes the files that published packages need, a folder for each name, unless they are there."""

import argparse
import json
import re
import shutil
import subprocess
import wave
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from bench import catalog, hub

SENTENCE = "The falcon flies over the mountain in the morning."
PARAGRAPH = (
    "The falcon left the cliff at first light and followed the river to the sea. "
    "Below her the fishing boats were coming home, and the town was still asleep. "
    "She climbed until the harbor looked like a small gray stone, waited for the wind to turn, "
    "and then folded her wings and fell."
)
SAMPLE_RATE = 16000
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def _link(folder: Path, repository: str, *files: str) -> None:
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).symlink_to(hub.fetch(repository, file))


def minilm(folder: Path) -> None:
    files = "config.json tokenizer.json tokenizer_config.json special_tokens_map.json"
    _link(folder, hub.MINILM, "onnx/model.onnx", *files.split())


def kokoro(folder: Path) -> None:
    """Its voices are not served with it, so this makes one up.

    The model takes the phases of a spectrum, also where that is zero but for rounding errors, so no
    two engines give the same samples. In `without_phases.onnx` those phases are all zero.
    """
    import onnx

    _link(folder, hub.KOKORO, "onnx/model.onnx")
    model = onnx.load(folder / "onnx/model.onnx")
    nodes = {
        node.name.removeprefix("/decoder/decoder/generator/"): node for node in model.graph.node
    }
    magnitudes, phases = nodes["Sqrt"].output[0], nodes["Where_1"]
    phases.CopyFrom(onnx.helper.make_node("Sub", [magnitudes, magnitudes], phases.output))
    onnx.save(model, folder / "without_phases.onnx")
    style = np.random.default_rng(0).normal(0, 0.1, (1, 1, 256)).astype(np.float32)
    np.savez(folder / "voices.npz", invented=style.repeat(510, axis=0))


def piper(folder: Path) -> None:
    """The voice, with the metadata and lists that sherpa-onnx wants, and recordings of it."""
    import onnx
    from piper import PiperVoice, SynthesisConfig

    settings_file = hub.fetch(hub.PIPER_VOICES, f"{_VOICE}.json")
    settings = json.loads(settings_file.read_text())
    rate = settings["audio"]["sample_rate"]
    model = onnx.load(hub.fetch(hub.PIPER_VOICES, _VOICE))
    facts = {"model_type": "vits", "comment": "piper", "language": "English", "voice": "en-us"}
    onnx.helper.set_model_props(model, facts | {"n_speakers": "1", "sample_rate": str(rate)})
    onnx.save(model, folder / "voice.onnx")
    (folder / "voice.onnx.json").symlink_to(settings_file)
    symbols = settings["phoneme_id_map"].items()
    (folder / "tokens.txt").write_text("".join(f"{symbol} {ids[0]}\n" for symbol, ids in symbols))

    voice = PiperVoice.load(folder / "voice.onnx")
    words = sorted(set(re.findall("[a-z]+", f"{SENTENCE} {PARAGRAPH}".lower())))
    spelled = [f"{word} {' '.join(voice.phonemize(word)[0])}\n" for word in words]
    (folder / "lexicon.txt").write_text("".join(spelled))

    for name, text in ("sentence.wav", SENTENCE), ("paragraph.wav", PARAGRAPH):
        chunks = voice.synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0))
        samples = np.concatenate([chunk.audio_int16_array for chunk in chunks])
        moments = np.arange(0, samples.size, rate / SAMPLE_RATE)
        speech = np.interp(moments, np.arange(samples.size), samples)
        with wave.open(str(folder / name), "wb") as recording:
            recording.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            recording.writeframes(np.pad(speech, SAMPLE_RATE).astype(np.int16).tobytes())


def whisper(folder: Path) -> None:
    from optimum.exporters.onnx import main_export

    main_export(hub.WHISPER, folder, task="automatic-speech-recognition-with-past")


def sherpa_whisper(folder: Path) -> None:
    from bench.published.sherpa_whisper import export

    export(hub.WHISPER, folder)


def smollm2(folder: Path) -> None:
    """GenAI's builder needs a newer Transformers than Optimum allows, so it runs elsewhere."""
    flags = "--decoders", "--models", Path(catalog.SMOLLM2_GENAI).name, "--folder"
    subprocess.run([catalog.ROOT / "bench/export", *flags, folder.parents[1]], check=True)
    folder.rmdir()
    folder.symlink_to(Path("..", catalog.SMOLLM2_GENAI))


_MAKERS: dict[str, Callable[[Path], None]] = {
    maker.__name__: maker for maker in (minilm, kokoro, piper, whisper, sherpa_whisper, smollm2)
}


def make(home: Path, names: Iterable[str]) -> None:
    for name in names:
        if not (home / name).exists():
            unfinished = home / f"{name}.unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            _MAKERS[name](unfinished)
            unfinished.rename(home / name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.published.models", description=__doc__)
    parser.add_argument("home", type=Path, help="the folder that holds them all")
    parser.add_argument("names", nargs="+", choices=_MAKERS)
    arguments = parser.parse_args()
    make(arguments.home, arguments.names)


if __name__ == "__main__":
    main()
