"""Text encoders, decoders with a KV cache, and a state-space model."""

from typing import Any

import torch
import transformers
from torch import nn

from bench.architectures.export_case import ExportCase, Inputs

_WORDS = 500
_SMALL: dict[str, Any] = {
    "vocab_size": _WORDS,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.1,  # Large enough for attention not to be uniform.
}


def _tokens(batch: int, length: int) -> torch.Tensor:
    return torch.randint(3, _WORDS, (batch, length))


def _padded_text(batch: int, length: int) -> Inputs:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, length - 2 :] = 0
    return _tokens(batch, length), mask


def _encoder(network: nn.Module, **options: Any) -> ExportCase:
    return ExportCase(
        network,
        [_padded_text(2, 9), _padded_text(3, 21)],
        lambda network, ids, mask: network(input_ids=ids, attention_mask=mask)[0],
        **options,
    )


def bert() -> ExportCase:
    config = transformers.BertConfig(**_SMALL)
    return _encoder(transformers.BertModel(config), dynamo=True, opset=23)


def deberta() -> ExportCase:
    config = transformers.DebertaV2Config(
        **_SMALL, relative_attention=True, position_buckets=16, pos_att_type=["p2c", "c2p"]
    )
    return _encoder(transformers.DebertaV2Model(config))


def t5() -> ExportCase:
    config = transformers.T5Config(vocab_size=_WORDS, d_model=64, d_kv=16, d_ff=128, num_layers=2)
    return ExportCase(
        transformers.T5ForConditionalGeneration(config),
        [(_tokens(1, 11), _tokens(1, 4)), (_tokens(1, 30), _tokens(1, 7))],
        lambda network, text, answer: network(text, decoder_input_ids=answer, use_cache=False)[0],
        dynamo=True,
    )


def _decode(network: nn.Module, ids: torch.Tensor, *past: torch.Tensor) -> Inputs:
    cache = transformers.DynamicCache()
    for layer in range(len(past) // 2):
        cache.update(past[2 * layer], past[2 * layer + 1], layer)
    logits = network(input_ids=ids, past_key_values=cache, use_cache=True).logits
    return logits, *[part for layer in cache.layers for part in (layer.keys, layer.values)]


def decoder(network: nn.Module, shared_heads: int, **options: Any) -> ExportCase:
    """Takes tokens and each layer's keys and values; gives logits and the longer caches."""
    config = network.config
    size = config.hidden_size // config.num_attention_heads

    def sample(length: int, past: int) -> Inputs:
        count = 2 * config.num_hidden_layers
        return _tokens(1, length), *[torch.randn(1, shared_heads, past, size) for _ in range(count)]

    return ExportCase(network, [sample(3, 5), sample(6, 0), sample(1, 17)], _decode, **options)


def gpt2() -> ExportCase:
    config = transformers.GPT2Config(vocab_size=_WORDS, n_embd=64, n_layer=2, n_head=4)
    return decoder(transformers.GPT2LMHeadModel(config), 4, dynamo=True)


def llama() -> ExportCase:
    """As wide as SmolLM2-135M, with a fifth of its layers, so that it also serves for timing."""
    config = transformers.LlamaConfig(
        vocab_size=8192,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=6,
        num_attention_heads=9,
        num_key_value_heads=3,
    )
    return decoder(transformers.LlamaForCausalLM(config), 3, dynamo=True)


def left_padded_llama() -> ExportCase:
    """In the Attention operator, the padding's queries see no key."""
    config = transformers.LlamaConfig(**_SMALL, num_key_value_heads=2)

    def call(network: nn.Module, ids: torch.Tensor, mask: torch.Tensor) -> Any:
        places = (mask.cumsum(1) - 1).clamp(min=0)
        return network(ids, attention_mask=mask, position_ids=places, use_cache=False).logits

    return ExportCase(
        transformers.LlamaForCausalLM(config),
        [(ids, mask.flip(1)) for ids, mask in (_padded_text(2, 9), _padded_text(3, 21))],
        call,
        dynamo=True,
        opset=23,
    )


def mamba() -> ExportCase:
    config = transformers.MambaConfig(vocab_size=_WORDS, hidden_size=32, num_hidden_layers=2)
    network = transformers.MambaModel(config)
    return ExportCase(
        network, [(_tokens(2, 6),)], lambda n, ids: n(ids, use_cache=False)[0], dynamo=True
    )


CASES = [bert, deberta, t5, gpt2, llama, left_padded_llama, mamba]
