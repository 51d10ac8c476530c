"""The command lines of published programs, and how to swap the library under them."""

from pathlib import Path

import falconet.ort

Command = list[str | Path]  # The first word is a program in the packages' virtual environment.


def on_falconet(command: Command) -> tuple[Command, dict[str, str]]:
    """The command and its environment variables. GenAI looks in the package `onnxruntime`."""
    if command[0] == "python":
        return ["python", "-m", "falconet.ort", *command[1:]], {}
    return command, {"LD_PRELOAD": str(falconet.ort.library_path())}


def detect_speech(venv: Path, recording: Path, result: Path, threads: int = 1) -> Command:
    (model,) = venv.glob("lib/*/site-packages/silero_vad/data/silero_vad.onnx")
    flags = f"--silero-vad-model={model}", f"--vad-num-threads={threads}"
    return ["sherpa-onnx-vad", *flags, recording, result]


def speak(models: Path, text: str, result: Path, threads: int = 1) -> Command:
    """Without noise, so that all engines give the same samples."""
    return [
        "sherpa-onnx-offline-tts",
        f"--vits-model={models}/piper/voice.onnx",
        f"--vits-tokens={models}/piper/tokens.txt",
        f"--vits-lexicon={models}/piper/lexicon.txt",
        "--vits-noise-scale=0",
        "--vits-noise-scale-w=0",
        f"--num-threads={threads}",
        f"--output-filename={result}",
        text,
    ]


def transcribe(models: Path, suffix: str, recording: Path, threads: int = 1) -> Command:
    return [
        "sherpa-onnx-offline",
        f"--whisper-encoder={models}/sherpa_whisper/encoder.{suffix}",
        f"--whisper-decoder={models}/sherpa_whisper/decoder.{suffix}",
        f"--tokens={models}/sherpa_whisper/tokens.txt",
        f"--num-threads={threads}",
        recording,
    ]


def chat(models: Path, tokens: int, threads: int = 1) -> Command:
    flags = f"--tokens={tokens}", f"--num-threads={threads}"
    return ["python", Path(__file__).with_name("chat.py"), models / "smollm2", *flags]
