"""Writes small random models of many families with ONNX Runtime GenAI's builder.

Each goes into a folder named FAMILY-VARIANT, unless that exists.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

from bench import catalog
from bench.decoders import genai

VOCABULARY = 384
WINDOW = 8
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "initializer_range": 0.1,  # Large enough that attention is far from uniform.
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
HEAD = {"head_dim": 32}
TIED = {"tie_word_embeddings": True}
LOCAL = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
LINEAR = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
VISION = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2}


def causal(model_type: str, **settings: Any) -> Callable[[], Any]:
    return lambda: transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(model_type, **SIZES | settings)
    )


def multimodal(model_type: str, vision: Any = VISION, **settings: Any) -> Callable[[], Any]:
    """The builder writes only the part that reads text."""
    return lambda: transformers.AutoModelForImageTextToText.from_config(
        transformers.AutoConfig.for_model(
            model_type, text_config=SIZES | settings, vision_config=vision
        )
    )


def rope(kind: str = "default", **settings: Any) -> dict[str, Any]:
    return {"rope_parameters": {"rope_type": kind, "type": kind, "rope_theta": 1e4} | settings}


def long_rope(pairs: int, **settings: Any) -> dict[str, Any]:
    """The tables change after 48 tokens."""
    factors = {"short_factor": [1.0] * pairs, "long_factor": [2.0 + i for i in range(pairs)]}
    return {"original_max_position_embeddings": 48} | rope("longrope", **factors, **settings)


INTERLEAVED = rope(mrope_section=[2, 1, 1], mrope_interleaved=True, partial_rotary_factor=0.25)
GEMMA4 = (
    HEAD
    | LOCAL
    | {
        "global_head_dim": 64,
        "num_global_key_value_heads": 1,
        "attention_k_eq_v": True,
        "hidden_size_per_layer_input": 0,
        "final_logit_softcapping": 3.0,
    }
)
FAMILIES = {
    "llama": causal("llama", **TIED),
    "mistral": causal("mistral", sliding_window=WINDOW),
    "granite": causal(
        "granite",
        embedding_multiplier=3.0,
        logits_scaling=2.0,
        residual_multiplier=0.5,
        attention_multiplier=0.1,
    ),
    "granite_moe": causal(
        "granitemoehybrid",
        layer_types=["attention"] * 2,
        num_local_experts=4,
        shared_intermediate_size=64,
        position_embedding_type="rope",
    ),
    "ernie": causal("ernie4_5", **HEAD),
    "hunyuan": causal("hunyuan_v1_dense", **HEAD),
    "nemotron": causal("nemotron"),
    "olmo": causal("olmo"),
    "qwen2": causal("qwen2"),
    "qwen2_5_vl": multimodal("qwen2_5_vl", **rope(mrope_section=[4, 6, 6])),
    "qwen3": causal("qwen3", head_dim=64, **TIED),
    "qwen3_vl": multimodal(
        "qwen3_vl", **HEAD, **rope(mrope_section=[6, 5, 5], mrope_interleaved=True)
    ),
    "qwen3_5": multimodal("qwen3_5", **HEAD, **LINEAR, **INTERLEAVED),
    "qwen3_5_moe": multimodal(
        "qwen3_5_moe",
        **HEAD,
        **LINEAR,
        **INTERLEAVED,
        **EXPERTS,
        shared_expert_intermediate_size=64,
    ),
    "gemma": causal("gemma", **HEAD),
    "gemma2": causal(
        "gemma2", **HEAD, **LOCAL, attn_logit_softcapping=1.0, final_logit_softcapping=3.0
    ),
    "gemma3": causal("gemma3_text", **HEAD, **LOCAL, query_pre_attn_scalar=32),
    "gemma4": multimodal("gemma4_unified", None, **GEMMA4),
    "phi2": causal("phi"),
    "phi3": causal("phi3", original_max_position_embeddings=256, sliding_window=WINDOW),
    "phi3_long_rope": causal("phi3", **long_rope(16)),
    "phi4_mini": causal("phi3", **TIED, **long_rope(8, partial_rotary_factor=0.5)),
    "lfm2": causal("lfm2", layer_types=["conv", "full_attention"], block_auto_adjust_ff_dim=False),
    "lfm2_moe": causal(
        "lfm2_moe", layer_types=["conv", "full_attention"], num_dense_layers=1, **EXPERTS
    ),
    "gpt_oss": causal("gpt_oss", **HEAD, **LOCAL, num_local_experts=4, num_experts_per_tok=2),
}
# The builder reads these settings under names that Transformers no longer gives them.
OLDER_SETTINGS = {
    "gemma3": {"rope_local_base_freq": 1e4} | rope(rope_theta=1e6),
    "gemma4": GEMMA4,
}

# A variant is a precision, and the builder's extra options.
USUAL = {"fp32": ("fp32", ""), "int4": ("int4", ""), "int8": ("int8", "")}
MORE = {
    "llama": {
        "asymmetric": ("int4", "is_symmetric=false shared_embeddings=false"),
        "asymmetric_int8": ("int8", "is_symmetric=false"),
        "blocks_of_16": ("int4", "block_size=16"),
        "blocks_of_128": ("int4", "block_size=128"),
        "rtn": ("int4", "algo_config=rtn"),
        "rtn_last": ("int4", "algo_config=rtn_last"),
        "k_quant_mixed": ("int4", "algo_config=k_quant_mixed"),
        "unshared": ("int4", "shared_embeddings=false"),
        "qdq": ("int4", "use_qdq=true shared_embeddings=false"),
        "fused_gate": ("int4", "fuse_mlp_gate_up=true"),
        "pruned": ("fp32", "prune_lm_head=true"),
        "hidden_states": ("fp32", "include_hidden_states=true"),
        "separate_qkv": ("fp32", "fuse_qkv=false"),
        "int8_cache": (
            "fp32",
            "kv_cache_quant_scheme=int8_per_tensor kv_cache_scale_file={scales}",
        ),
        "int4_cache": (
            "fp32",
            "kv_cache_quant_scheme=int4_per_tensor kv_cache_scale_file={scales}",
        ),
    },
    "qwen2": {"quantized_embeddings": ("int4", "op_types_to_quantize=MatMul/Gather")},
    "qwen3_5": {"k_quant_linear": ("int4", "algo_config=k_quant_linear")},
    "gemma3": {"whole_cache": ("fp32", "windowed_kv_cache=false")},
    "gpt_oss": {
        "int8_experts": ("int4", "moe_quant_type=int8"),
        "experts_by_channel": ("int4", "qmoe_block_size=0"),
    },
}
# Of a quantized KV cache in 8 bits, for each layer. The builder converts them for 4.
CACHE_SCALES = {"qmax": 128, "scales": {"k_scales": [0.03, 0.04], "v_scales": [0.02, 0.03]}}


def mxfp4_experts(model: Any) -> dict[str, Any]:
    """The builder takes gpt-oss's experts only as they are published: in blocks of 4-bit floats."""
    tensors = {}
    for name, weights in model.named_parameters():
        if name.endswith(("experts.gate_up_proj", "experts.down_proj")):
            experts, inputs, outputs = weights.shape
            blocks = experts, outputs, inputs // 32
            tensors[f"{name}_blocks"] = torch.randint(256, (*blocks, 16), dtype=torch.uint8)
            tensors[f"{name}_scales"] = torch.randint(121, 124, blocks, dtype=torch.uint8)
    return tensors


def save_weights(family: str, folder: Path) -> None:
    torch.manual_seed(0)
    model = FAMILIES[family]()
    for parameter in model.parameters():
        if parameter.ndim == 1:  # Gains start as ones and biases as zeros, which would hide faults.
            parameter += 0.2 * torch.randn_like(parameter)
    more = mxfp4_experts(model) if family == "gpt_oss" else {}
    model.save_pretrained(folder, state_dict=model.state_dict() | more)
    words = tokenizers.models.BPE({f"w{token}": token for token in range(VOCABULARY)}, [])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(words))
    tokenizer.save_pretrained(folder)


def export(family: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        weights, unfinished = Path(scratch, "weights"), Path(scratch, "model")
        scales = Path(scratch, "scales.json")
        scales.write_text(json.dumps(CACHE_SCALES))
        for variant, (precision, options) in (USUAL | MORE.get(family, {})).items():
            target = folder / f"{family}-{variant}"
            if not target.exists():
                if not weights.exists():
                    save_weights(family, weights)
                extras = [option.format(scales=scales) for option in options.split()]
                genai.build(weights, unfinished, precision, extras, OLDER_SETTINGS.get(family))
                unfinished.rename(target)
            print(target, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/export --families", description=__doc__)
    parser.add_argument("--models", nargs="+", default=FAMILIES, choices=FAMILIES, metavar="NAME")
    parser.add_argument("--folder", type=Path, default=catalog.FAMILIES_FOLDER)
    arguments = parser.parse_args()

    torch.set_grad_enabled(False)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for family in arguments.models:
        export(family, arguments.folder)


if __name__ == "__main__":
    main()
