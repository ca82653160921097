"""Write a tiny network as a GGUF file. benchmarks/gguf_agreement.py runs such files in llama.cpp itself."""

import json

import gguf
import torch

from tests.networks import TEMPLATE

_LLAMA_3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
_LINEAR = {"rope_type": "linear", "rope_theta": 500.0, "factor": 4.0}
NETWORKS = {
    "llama": {
        "rope_parameters": {"rope_type": "llama3", "rope_theta": 50.0, "original_max_position_embeddings": 64}
        | _LLAMA_3
    },
    "granite": {
        "attention_multiplier": 0.2,
        "embedding_multiplier": 2.0,
        "residual_multiplier": 0.5,
        "logits_scaling": 2.0,
    },
    "qwen2": {"tie_word_embeddings": True},
    "qwen3": {"head_dim": 16},
    "gemma3_text": {
        "num_hidden_layers": 6,
        "sliding_window": 8,
        "query_pre_attn_scalar": 8,
        "rope_parameters": {
            "full_attention": _LINEAR,
            "sliding_attention": {"rope_type": "default", "rope_theta": 10_000.0},
        },
    },
}
"""Each architecture has the settings that a reader could overlook."""


def write_gguf(path, network, tokenizer, kind="F32", *, template=TEMPLATE, metadata=(), tensors=()):
    """`metadata` and `tensors` add or replace entries, and None takes one out."""
    config, kind = network.config, gguf.GGMLQuantizationType[kind]
    architecture = config.model_type.removesuffix("_text")
    stated = {f"{architecture}.{key}": value for key, value in _settings(config).items()}
    stated["general.file_type"] = gguf.LlamaFileType[
        "ALL_F32" if kind.name == "F32" else f"MOSTLY_{kind.name}"
    ].value
    stated |= _vocabulary(tokenizer) | {"tokenizer.chat_template": template} | dict(metadata)
    writer = gguf.GGUFWriter(path, stated.pop("general.architecture", architecture))
    for key, value in stated.items():
        if value is not None:
            is_count = type(value) is int
            writer.add_key_value(
                key, value, gguf.GGUFValueType.UINT32 if is_count else gguf.GGUFValueType.get_type(value)
            )
    for name, tensor in (_tensors(network, architecture) | dict(tensors)).items():
        if tensor is not None:
            own = kind if tensor.ndim > 1 else gguf.GGMLQuantizationType.F32
            writer.add_tensor(name, gguf.quantize(tensor.contiguous().numpy(), own), raw_dtype=own)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return f"gguf/{path}"


def _width(config):
    return getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)


def _settings(config):
    rotation = config.rope_parameters.get("full_attention", config.rope_parameters)
    settings = {
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
        "attention.key_length": _width(config),
        "attention.value_length": _width(config),
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "attention.sliding_window": getattr(config, "sliding_window", None),
        "rope.freq_base": rotation["rope_theta"],
    }
    if rotation["rope_type"] == "linear":
        settings |= {"rope.scaling.type": "linear", "rope.scaling.factor": rotation["factor"]}
    if config.model_type == "granite":
        settings |= {
            "attention.scale": config.attention_multiplier,
            "embedding_scale": config.embedding_multiplier,
            "residual_scale": config.residual_multiplier,
            "logit_scale": config.logits_scaling,
        }
    return settings


def _vocabulary(tokenizer):
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    roles = (gguf.TokenType.NORMAL, gguf.TokenType.CONTROL)
    entries = {
        "model": "gpt2",
        "pre": "gpt-2",
        "tokens": tokens,
        "merges": [" ".join(pair) for pair in merges],
        "token_type": [
            roles[number in tokenizer.added_tokens_decoder].value for number in range(len(tokens))
        ],
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
    }
    return {f"tokenizer.ggml.{key}": value for key, value in entries.items()}


def _tensors(network, architecture):
    config, width = network.config, _width(network.config)
    [number] = [number for number, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture]
    names, tensors = gguf.get_tensor_name_map(number, config.num_hidden_layers), {}
    for name, parameter in network.named_parameters():
        tensor = parameter.detach()
        if architecture in ("llama", "granite") and name.endswith(("q_proj.weight", "k_proj.weight")):
            heads = tensor.view(-1, width, config.hidden_size)
            tensor = torch.stack(heads.chunk(2, dim=1), dim=2).reshape(tensor.shape)
        if architecture == "gemma3" and "norm" in name:
            tensor = tensor + 1
        tensors[names.get_name(name, (".weight", ".bias"))] = tensor
    if config.rope_parameters.get("rope_type") == "llama3":
        plain = config.rope_parameters["rope_theta"] ** -(torch.arange(0, width, 2) / width)
        tensors["rope_freqs.weight"] = plain / network.model.rotary_emb.inv_freq
    return tensors
