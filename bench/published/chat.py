"""Chats through ONNX Runtime GenAI, and knows nothing of Falconet."""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path

import onnxruntime_genai as genai

QUESTIONS = "What is the capital of France?", "And of Italy?", "Tell me about falcons."
_CONTEXT = 1024


def open_model(folder: Path, threads: int = 0) -> genai.Model:
    config = genai.Config(str(folder))
    decoder = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": decoder}}))
    return genai.Model(config)


def replies(model: genai.Model, tokens: int) -> Iterator[str]:
    """Each has exactly that many tokens, so that all engines do the same work."""
    tokenizer, settings = genai.Tokenizer(model), genai.GeneratorParams(model)
    settings.set_search_options(min_length=_CONTEXT, max_length=_CONTEXT, do_sample=False)
    generator = genai.Generator(model, settings)
    for question in QUESTIONS:
        turn = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        generator.append_tokens(tokenizer.encode(turn))
        for _ in range(tokens):
            generator.generate_next_token()
        yield tokenizer.decode(generator.get_sequence(0)[-tokens:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the model")
    parser.add_argument("--tokens", type=int, default=64, help="in each reply (default: 64)")
    parser.add_argument("--num-threads", type=int, default=0)
    arguments = parser.parse_args()
    model = open_model(arguments.folder, arguments.num_threads)
    start = time.perf_counter()
    print(json.dumps({"text": list(replies(model, arguments.tokens))}))
    print(f"Elapsed seconds: {time.perf_counter() - start:.3f}")  # As sherpa-onnx prints it.


if __name__ == "__main__":
    main()
