"""Writes a Llama model for llama.cpp, with every matrix in Q4_0, as in GenAI's 4-bit file."""

from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from numpy.typing import NDArray


def write(name: str, path: Path) -> None:
    """The file has no tokenizer, since the race feeds token ids."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    _describe(config, writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for key, parameter in model.named_parameters():  # Tied embeddings come once.
        values = parameter.detach().numpy()
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            values = _interleave_halves(values, config.head_dim)
        kind = gguf.GGMLQuantizationType["Q4_0" if values.ndim == 2 else "F32"]
        name_in_file = names.get_name(key, try_suffixes=[".weight"])
        writer.add_tensor(name_in_file, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe(config: Any, writer: gguf.GGUFWriter) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")


def _interleave_halves(rows: NDArray[Any], head_size: int) -> NDArray[Any]:
    """llama.cpp rotates pairs of neighbours, where Transformers pairs a head's two halves."""
    return rows.reshape(-1, 2, head_size // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
