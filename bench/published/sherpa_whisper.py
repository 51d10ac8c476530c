"""Exports Whisper with the inputs, outputs and metadata that sherpa-onnx expects.

The encoder gives the keys and values for cross-attention. The decoder takes caches of the full
length and an offset, and writes into slices of them, as the files that sherpa-onnx publishes do.
"""

import base64
from collections.abc import Mapping
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from torch.nn.functional import gelu
from transformers import WhisperForConditionalGeneration, WhisperTokenizer

OpenAxes = Mapping[str, Mapping[int, str]]  # By the name of an input or an output.


def attend(
    attention: nn.Module, x: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None
) -> Tensor:
    def heads(rows: Tensor) -> Tensor:
        return rows.view(*rows.shape[:2], attention.num_heads, -1).transpose(1, 2)

    scale = attention.head_dim**-0.25
    scores = (heads(attention.q_proj(x)) * scale) @ (heads(keys).transpose(2, 3) * scale)
    if mask is not None:
        scores = scores + mask[: x.shape[1], : x.shape[1]]
    return attention.out_proj((scores.softmax(-1) @ heads(values)).transpose(1, 2).flatten(2))


def feed_forward(layer: nn.Module, x: Tensor) -> Tensor:
    return x + layer.fc2(gelu(layer.fc1(layer.final_layer_norm(x))))


class Encoder(nn.Module):  # type: ignore[misc]
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.encoder, self.decoder = model.encoder, model.decoder

    def forward(self, mel: Tensor) -> tuple[Tensor, Tensor]:
        x = gelu(self.encoder.conv2(gelu(self.encoder.conv1(mel)))).transpose(1, 2)
        x = x + self.encoder.embed_positions.weight[: x.shape[1]]
        for layer in self.encoder.layers:
            own, rows = layer.self_attn, layer.self_attn_layer_norm(x)
            x = feed_forward(layer, x + attend(own, rows, own.k_proj(rows), own.v_proj(rows)))
        x = self.encoder.layer_norm(x)
        cross = [layer.encoder_attn for layer in self.decoder.layers]
        return torch.stack([c.k_proj(x) for c in cross]), torch.stack([c.v_proj(x) for c in cross])


class Decoder(nn.Module):  # type: ignore[misc]
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.decoder = model.decoder
        length = self.decoder.max_target_positions
        self.mask = torch.full((length, length), -torch.inf).triu(1)

    def forward(
        self,
        tokens: Tensor,
        keys: Tensor,
        values: Tensor,
        cross_keys: Tensor,
        cross_values: Tensor,
        offset: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        end = offset[0] + tokens.shape[1]
        x = self.decoder.embed_tokens(tokens) + self.decoder.embed_positions.weight[offset[0] : end]
        for i, layer in enumerate(self.decoder.layers):
            own, rows = layer.self_attn, layer.self_attn_layer_norm(x)
            seen_keys, seen_values = keys[i, :, :end], values[i, :, :end]
            seen_keys[:, -tokens.shape[1] :] = own.k_proj(rows)
            seen_values[:, -tokens.shape[1] :] = own.v_proj(rows)
            x = x + attend(own, rows, seen_keys, seen_values, self.mask)
            keys[i, :, :end], values[i, :, :end] = seen_keys, seen_values
            rows = layer.encoder_attn_layer_norm(x)
            x = x + attend(layer.encoder_attn, rows, cross_keys[i], cross_values[i])
            x = feed_forward(layer, x)
        x = self.decoder.layer_norm(x)
        logits = (self.decoder.embed_tokens.weight @ x.transpose(1, 2)).transpose(1, 2)
        return logits, keys, values


def metadata(
    whisper: WhisperForConditionalGeneration, tokenizer: WhisperTokenizer
) -> dict[str, str]:
    config, languages = whisper.config, whisper.generation_config.lang_to_id

    def token(name: str) -> int:
        return int(tokenizer.convert_tokens_to_ids(f"<|{name}|>"))

    facts = {
        "model_type": "whisper",
        "n_mels": config.num_mel_bins,
        "n_text_layer": config.decoder_layers,
        "n_text_ctx": config.max_target_positions,
        "n_text_state": config.d_model,
        "n_vocab": config.vocab_size,
        "sot": token("startoftranscript"),
        "eot": token("endoftext"),
        "blank_id": tokenizer.encode(" ", add_special_tokens=False)[0],
        "translate": token("translate"),
        "transcribe": token("transcribe"),
        "no_timestamps": token("notimestamps"),
        "no_speech": token("nocaptions"),
        "is_multilingual": 1,
        "sot_sequence": f"{token('startoftranscript')},{token('en')},{token('transcribe')}",
        "all_language_tokens": ",".join(map(str, languages.values())),
        "all_language_codes": ",".join(name.strip("<|>") for name in languages),
    }
    return {key: str(value) for key, value in facts.items()}


def write(
    module: nn.Module,
    arguments: tuple[Tensor, ...],
    path: Path,
    inputs: OpenAxes,
    outputs: OpenAxes,
) -> None:
    names = {"input_names": list(inputs), "output_names": list(outputs)}
    axes = {**inputs, **outputs}
    torch.onnx.export(module, arguments, path, **names, dynamic_axes=axes, dynamo=False)


def export(repository: str, folder: Path) -> None:
    whisper = WhisperForConditionalGeneration.from_pretrained(repository).eval()
    whisper.requires_grad_(False)
    tokenizer, config = WhisperTokenizer.from_pretrained(repository), whisper.config
    encoder, mel = Encoder(whisper.model), torch.zeros(1, config.num_mel_bins, 100)
    cross = {f"n_layer_cross_{part}": {1: "n_audio", 2: "T"} for part in "kv"}
    write(encoder, (mel,), folder / "encoder.onnx", {"mel": {0: "n_audio", 2: "frames"}}, cross)
    model = onnx.load(folder / "encoder.onnx")
    onnx.helper.set_model_props(model, metadata(whisper, tokenizer))
    onnx.save(model, folder / "encoder.onnx")

    def caches(side: str) -> dict[str, dict[int, str]]:
        return {f"{side}_n_layer_self_{part}_cache": {1: "n_audio"} for part in "kv"}

    cache = torch.zeros(config.decoder_layers, 1, config.max_target_positions, config.d_model)
    tokens, rows = torch.zeros(1, 3, dtype=torch.int64), {0: "n_audio", 1: "n_tokens"}
    arguments = tokens, cache, cache.clone(), *encoder(mel), torch.zeros(1, dtype=torch.int64)
    inputs = {"tokens": rows, **caches("in"), **cross, "offset": {}}
    outputs = {"logits": rows} | caches("out")
    write(Decoder(whisper.model), arguments, folder / "decoder.onnx", inputs, outputs)

    for part in "encoder", "decoder":
        files = folder / f"{part}.onnx", folder / f"{part}.int8.onnx"
        quantize_dynamic(*files, op_types_to_quantize=["MatMul"], weight_type=QuantType.QInt8)

    with (folder / "tokens.txt").open("w") as file:
        for text, number in tokenizer.encoder.items():
            spelled = bytes(tokenizer.byte_decoder[letter] for letter in text)
            if spelled:
                print(base64.b64encode(spelled).decode(), number, file=file)
