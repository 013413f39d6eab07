"""What transformers knows about a `model_type` and a config.json leaves unsaid."""

from typing import Any

#: Families that pair neighbouring channels.
INTERLEAVED = frozenset(
    """
    axk1 axk2 bailing_hybrid blt_global_transformer blt_local_decoder blt_local_encoder
    blt_patcher codegen cohere cohere2 cohere2_moe deepseek_v2 deepseek_v3 deepseek_v32 ergo
    ernie4_5 ernie4_5_moe glm glm4 glm4_moe_lite glm_moe_dsa gptj helium hy_v4 kimi_k2
    llama4_text longcat_flash mistral4 mistral_large4_text moonshine moonshine_streaming
    openai_privacy_filter pe_audio_encoder pe_audio_video_encoder pe_video_encoder roformer youtu
    """.split()  # noqa: SIM905
)

#: Families whose code departs from their config's plain meaning, and how.
UNSUPPORTED = {
    **dict.fromkeys(["chatglm", "clvp_encoder"], "its own code sets the rotary width"),
    "kimi_linear": "it applies no RoPE",
    "qwen2_5_omni_dit": "it turns only the first head",
    "deepseek_v4": "it turns the last channels of a head",
    "nanochat": "it turns the other way; use Rope(...) with inverse=True",
    **dict.fromkeys(
        [
            "ernie4_5_vl_moe",
            "ernie4_5_vl_moe_text",
            "glm4v",
            "glm4v_text",
            "glm_ocr",
            "glm_ocr_text",
        ],
        "it uses multimodal RoPE (mrope)",
    ),
    **dict.fromkeys(
        [
            "dinov3_vit",
            "efficientloftr",
            "eomt_dinov3",
            "llama4_vision_model",
            "pixtral",
            "sapiens2",
        ],
        "it uses RoPE in two axes",
    ),
}

_LLAMA = {"rope_theta": 1e4, "hidden_size": 4096, "num_attention_heads": 32}
_GEMMA = {"rope_theta": 1e4, "head_dim": 256}
_GEMMA_3 = {"rope_theta": 1e6, "rope_local_base_freq": 1e4, "head_dim": 256}
_MODERNBERT = {"rope_theta": 1.6e5, "local_rope_theta": 1e4}
_GPT_OSS_YARN = {
    "rope_type": "yarn",
    "factor": 32.0,
    "truncate": False,
    "original_max_position_embeddings": 4096,
}
_HALF_WIDTH = {"rope_theta": 1e4, "partial_rotary_factor": 0.5}
_QUARTER_WIDTH = {"rope_theta": 1e4, "partial_rotary_factor": 0.25}

#: Values for keys that old configs, and the text part of multimodal ones, leave out.
DEFAULTS: dict[str, dict[str, Any]] = {
    "llama": _LLAMA,
    "mistral": _LLAMA,
    "qwen2": _LLAMA,
    "fuyu": _HALF_WIDTH | {"rope_theta": 2.5e4},
    "gemma": _GEMMA,
    "gemma2": _GEMMA,
    "gemma3_text": _GEMMA_3,
    "gemma3n_text": _GEMMA_3,
    "modernbert": _MODERNBERT,
    "modernbert-decoder": _MODERNBERT,
    "qwen3": {"rope_theta": 1e4, "head_dim": 128},
    "helium": {"rope_theta": 1e5, "head_dim": 128},
    "gpt_oss": {"rope_theta": 1.5e5, "head_dim": 64, "rope_scaling": _GPT_OSS_YARN},
    "mixtral": {"rope_theta": 1e6},
    "phimoe": {"rope_theta": 1e6},
    "smollm3": {"rope_theta": 2e6},
    **{name: {"rope_theta": 1e4, "rotary_dim": 64} for name in ("codegen", "gptj")},
    **{name: _HALF_WIDTH | {"head_dim": 128} for name in ("glm", "glm4")},
    **{name: {"rope_theta": 5e5, "head_dim": 128} for name in ("ernie4_5", "llama4_text")},
    **{name: {"rope_theta": 5e5} for name in ("cohere", "ernie4_5_moe", "olmo3")},
    **dict.fromkeys(
        ["bamba", "glm4_moe", "nemotron", "persimmon", "phi", "recurrent_gemma"], _HALF_WIDTH
    ),
    **dict.fromkeys(["gpt_neox", "stablelm"], _QUARTER_WIDTH),
    "qwen3_next": _QUARTER_WIDTH | {"head_dim": 256},
    **{
        name: {"rope_theta": 1e4}
        for name in """
            cohere2 deepseek_v2 deepseek_v3 esm falcon gpt_neox_japanese granite olmo olmo2
            olmoe phi3 qwen2_moe qwen3_moe roformer starcoder2
        """.split()  # noqa: SIM905
    },
}

#: Families that once saved a single flat set for both layer types. For sliding layers: the
#: key that holds their base, and whether the scaling applies to them too.
SLIDING = {
    "gemma3_text": ("rope_local_base_freq", False),
    "gemma3n_text": ("rope_local_base_freq", False),
    "modernbert": ("local_rope_theta", True),
    "modernbert-decoder": ("local_rope_theta", True),
    "olmo3": ("rope_theta", False),
}

#: Older names of scaling kinds.
KIND_ALIASES = {name: {"su": "longrope", "yarn": "longrope"} for name in ("phi3", "phi3_v")}

#: Families that save `position_embedding_type` and use RoPE whatever it says.
ALWAYS_ROPE = ("modernbert", "modernbert-decoder")

#: Families whose makers mean `rotary_dim`, and for which transformers ignores it.
DISPUTED_ROTARY_DIM = ("minimax", "minimax_m3_vl_text")
