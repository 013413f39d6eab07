"""Every config class in transformers, with values that its model can run on."""

import copy
import functools
import re
import socket

import huggingface_hub
import pytest
import transformers

import sinpe_fast as sp
from upstream.config_oracle import parts

_HEAD = {"head_dim": 128}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 8}
_HALF = {"rope_parameters": {"partial_rotary_factor": 0.5}}

#: Settings for the models that cannot be built or run on their defaults, or then have no attention.
REPAIRS = {
    "bamba": {"attn_layer_indices": [1]},
    "chameleon": {"vocabulary_map": {"<image>": 3}},
    "cohere_compass_text": {
        "rope_parameters": {"full_attention": {"rope_type": "default", "rope_theta": 5e4}}
    },
    "dbrx": {"attn_config": {"rope_theta": 1e4, "clip_qkv": 8.0}},
    "deepseek_ocr2_text": {"num_hidden_layers": 1, "mlp_layer_types": ["dense"]},
    "diffusion_gemma_text": {"num_experts": 2, "top_k_experts": 1, "moe_intermediate_size": 8},
    "dots1": {"n_shared_experts": 1, "n_routed_experts": 2, "num_experts_per_tok": 1},
    "esm": {"vocab_size": 33},
    "glm4_moe": _HEAD,
    "glm4v_moe_text": _HEAD,
    "glm4v_text": _HALF,
    "glm_image_text": _HALF,
    "hunyuan_v1_dense": _HEAD,
    "hunyuan_v1_moe": _HEAD,
    "hunyuan_vl_text": _HEAD | {"rope_parameters": {"mrope_section": [16, 16, 16, 16]}},
    "lfm2_moe": {"num_hidden_layers": 1, "layer_types": ["full_attention"]},
    "minimax": _HEAD,
    "ministral": _HEAD,
    "mixtral": _HEAD,
    "moonshine_streaming": {"num_key_value_heads": 8},
    "nemotron": {"num_key_value_heads": 8},
    "qwen3_omni_moe_talker_text": {"shared_expert_intermediate_size": 8},
    "qwen3_omni_moe_text": _HEAD,
    "qwen4_exp_text": {
        "indexer_n_heads": 2,
        "indexer_kv_heads": 1,
        "indexer_head_dim": 256,
        "indexer_budget": 8,
        "indexer_compress_ratio": 2,
    },
    "t5gemma2_decoder": {"dropout_rate": 0.0},
    "t5gemma2_text": {"dropout_rate": 0.0},
}

#: Settings that turn on a RoPE which is off by default.
SWITCHED_ON = {
    "esm": {"position_embedding_type": "rotary"},
    "granitemoehybrid": {
        "position_embedding_type": "rope",
        "num_hidden_layers": 1,
        "layer_types": ["attention"],
    },
    "zamba2": {"use_mem_rope": True},
}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Some default configs would ask the hub for a backbone."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    for name in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("a network request"))


def attempt(config):
    """Return a config's Rope for each layer type, or the message with which it is refused."""
    try:
        return {None: sp.Rope.from_config(config, length=41)}
    except ValueError as error:
        if "pass layer_type" not in (message := str(error)):
            return message
    names = re.findall(r"'(\w+)'", message.partition("one of")[2])
    return {name: sp.Rope.from_config(config, length=41, layer_type=name) for name in names}


def default_config(model_type, **settings):
    if model_type == "gemma4_assistant":  # its default text part fails its own validation
        text = {"hidden_size_per_layer_input": 0, "vocab_size_per_layer_input": 0}
        settings = {"text_config": {"model_type": "gemma4_text", **text}}
    settings = copy.deepcopy(REPAIRS.get(model_type, {}) | settings)
    return transformers.CONFIG_MAPPING[model_type](**settings)


def text_part(config):
    """Return the sub-config of the language model, as transformers finds it, or None."""
    if not parts(config):
        return None
    config = parts(config).get("vlm_config", config)
    text = config.get_text_config(decoder=True)
    return text if any(text is part for part in within(config)) else None


def within(config):
    for part in parts(config).values():
        yield part
        yield from within(part)


@functools.cache
def catalog():
    """Return (config, parent or None) by name: each model type, and each sub-config of none."""
    entries = {name: (default_config(name), None) for name in transformers.CONFIG_MAPPING.keys()}  # noqa: SIM118
    names = {type(config): name for name, (config, _) in entries.items()}
    for name in (queue := list(entries)):
        parent = entries[name][0]
        for key, part in parts(parent).items():
            if type(part) not in names:
                names[type(part)] = f"{name}.{key}"
                queue.append(f"{name}.{key}")
                entries[f"{name}.{key}"] = part, parent
            elif (known := entries[names[type(part)]])[1] is None:
                entries[names[type(part)]] = known[0], parent
    return entries
