"""Chats with a language model. Each line that you type is a message.

    pip install "tokenizers>=1" jinja2
    python chat.py FOLDER

The folder holds the model, its tokenizer.json and its chat template. docs/text-generation.md shows
how to make one from HuggingFaceTB/SmolLM2-135M-Instruct.
"""

import json
import sys
from pathlib import Path

import jinja2.sandbox
import tokenizers

import falconet


def read_template(folder: Path) -> jinja2.Template:
    settings = json.loads((folder / "tokenizer_config.json").read_bytes())
    file = folder / "chat_template.jinja"
    source = file.read_text("utf-8") if file.exists() else settings["chat_template"]
    environment = jinja2.sandbox.SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    special_tokens = {name: settings.get(name) for name in ("bos_token", "eos_token")}
    return environment.from_string(source, special_tokens)


def main(folder: Path) -> None:
    generator = falconet.Generator(folder)
    tokenizer = tokenizers.Tokenizer.from_file(folder / "tokenizer.json").compile()
    template = read_template(folder)
    messages = []
    for line in sys.stdin:
        messages.append({"role": "user", "content": line.strip()})
        text = template.render(messages=messages, add_generation_prompt=True)
        prompt = tokenizer.encode(text, add_special_tokens=False).ids

        # The generator has read most of the conversation already.
        context = generator.tokens
        known = 0
        while known < min(len(context), len(prompt)) and context[known] == prompt[known]:
            known += 1
        generator.rewind(len(context) - known)

        # A character may take several tokens, so the stream holds back what is not yet whole.
        stream = tokenizer.decode_stream(skip_special_tokens=True)
        reply = ""
        for token in generator.generate(prompt[known:], max_tokens=500):
            piece = stream.step(token) or ""
            print(piece, end="", flush=True)
            reply += piece
        print()
        messages.append({"role": "assistant", "content": reply})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
