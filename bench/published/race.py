"""Times sherpa-onnx's programs and ONNX Runtime GenAI on their own library and on Falconet's."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

from bench import catalog, tables
from bench.engines import FALCONET, ONNX_RUNTIME
from bench.published import commands, models
from bench.published.commands import Command
from bench.record import Record, Row, argument_parser

DETECTED_SECONDS = 300
REPLY_TOKENS = 64
_VENV = Path(sys.prefix)
_TITLES = {
    "silero": "Silero",
    "piper": "Piper",
    "whisper": "Whisper",
    "whisper_int8": "Whisper in int8",
    "genai": "SmolLM2 in 4 bits",
}


def write_repeated(recording: Path, seconds: int, result: Path) -> None:
    with wave.open(str(recording)) as source, wave.open(str(result), "wb") as target:
        target.setparams(source.getparams())
        samples = source.readframes(source.getnframes())
        while target.tell() < seconds * source.getframerate():
            wanted = seconds * source.getframerate() - target.tell()
            target.writeframes(samples[: wanted * source.getsampwidth()])


def command_for(case: str, home: Path, scratch: Path, threads: int) -> Command:
    paragraph, result = home / "piper/paragraph.wav", scratch / "result.wav"
    match case:
        case "silero":
            write_repeated(paragraph, DETECTED_SECONDS, scratch / "long.wav")
            return commands.detect_speech(_VENV, scratch / "long.wav", result, threads)
        case "piper":
            return commands.speak(home, models.PARAGRAPH, result, threads)
        case "whisper":
            return commands.transcribe(home, "onnx", paragraph, threads)
        case "whisper_int8":
            return commands.transcribe(home, "int8.onnx", paragraph, threads)
        case _:
            return commands.chat(home, REPLY_TOKENS, threads)


def seconds_of(command: Command, engine: str) -> tuple[float, float | None]:
    """Those of the whole process, and those after loading if the program reports them."""
    command, variables = commands.on_falconet(command) if engine == FALCONET else (command, {})
    variables |= {"FALCONET_VERBOSE": "1", "ORT_DISABLE_TELEMETRY": "1"}
    start = time.perf_counter()
    finished = subprocess.run(
        [_VENV / "bin" / command[0], *command[1:]],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    whole = time.perf_counter() - start
    if finished.returncode != 0 or ("Falconet: version" in finished.stdout) != (engine == FALCONET):
        sys.exit(f"{command[0]} did not run on {tables.TITLES[engine]}:\n{finished.stdout}")
    reported = re.search(r"Elapsed seconds: ([\d.]+)", finished.stdout)
    return whole, float(reported[1]) if reported else None


def race(command: Command, rounds: int) -> Row:
    """The engines take turns, and in turn go first."""
    engines = [ONNX_RUNTIME, FALCONET]
    seconds_of(command, FALCONET)  # Brings the files into memory.
    whole: dict[str, list[float]] = {}
    loaded: dict[str, list[float]] = {}
    for _ in range(rounds):
        for engine in engines:
            total, reported = seconds_of(command, engine)
            whole.setdefault(engine, []).append(total)
            if reported is not None:
                loaded.setdefault(engine, []).append(reported)
        engines.reverse()
    return {**whole, "after_loading": loaded}


def parse_arguments() -> tuple[argparse.ArgumentParser, argparse.Namespace]:
    parser = argument_parser("bench/race_published", __doc__)
    parser.add_argument(
        "--cases", nargs="+", default=list(_TITLES), choices=_TITLES, help="default: all"
    )
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each engine (default: 5)")
    parser.add_argument(
        "--folder", type=Path, default=catalog.DEFAULT_FOLDER, help="of the models, which it makes"
    )
    return parser, parser.parse_args()


def main() -> None:
    parser, arguments = parse_arguments()
    home = arguments.folder / catalog.PUBLISHED
    models.make(home, ["piper", "sherpa_whisper", "smollm2"])
    # sherpa-onnx brings an ONNX Runtime of its own.
    packages = ["sherpa-onnx"] if set(arguments.cases) - {"genai"} else []
    packages += ["onnxruntime-genai", "onnxruntime"] if "genai" in arguments.cases else []
    record = Record.start(parser, arguments, packages)
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases:
            for threads in arguments.threads:
                row = race(command_for(case, home, Path(scratch), threads), arguments.rounds)
                record.add("swapped_library", {"model": _TITLES[case], "threads": threads} | row)
    tables.report(record, arguments.json)


if __name__ == "__main__":
    main()
