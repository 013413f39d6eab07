"""What each model's code knows and its config leaves unsaid. A new model is one line.

`record.Family` explains the fields. tests/upstream checks the records against the models' code.
"""

from dataclasses import replace

from . import axes, dialects, layer_types
from .record import Family, Sliding, family
from .settings import Json

_I = "interleaved"

_QWEN2_VL: Json = {"axis_rule": axes.in_runs, "mrope_section": (16, 24, 24)}
_QWEN3_VL: Json = {"axis_rule": axes.in_turns, "mrope_section": (24, 20, 20)}
_QWEN3_5: Json = {"axis_rule": axes.in_turns, "mrope_section": (11, 11, 10)}
_GLM4V: Json = {"axis_rule": axes.in_runs, "mrope_section": (8, 12, 12)}
_ERNIE_VL: Json = {"axis_rule": axes.time_last, "mrope_section": (22, 22, 20)}
_HUNYUAN: Json = {"kinds": {"dynamic": "ntk_alpha"}}
_PHI3: Json = {
    "kinds": {"su": "longrope", "yarn": "longrope"},
    "original_max_position_embeddings": 4096,
}
_OSS_YARN = {
    "rope_type": "yarn",
    "factor": 32.0,
    "truncate": False,
    "original_max_position_embeddings": 4096,
}

#: A config of any family that has one of these keys is taken to have such sliding layers.
SLIDING = Sliding("rope_local_base_freq", scaled=False), Sliding("local_rope_theta", scaled=True)

#: A config of no known family has no defaults, and no pairing if it has a model_type.
UNKNOWN = Family()
NO_ROPE = Family(no_rope=True)
_OWN_GRID = Family(
    refusal="its code makes its own grid of coordinates", cure="use Rope.axial(widths)"
)
_TIMM = Family(refusal="timm decides whether it has one")
_GEMMA3 = family(1e6, head_dim=256, rope_local_base_freq=1e4, sliding=SLIDING[0])
_MODERNBERT = family(
    1.6e5, local_rope_theta=1e4, sliding=SLIDING[1], ignores=("position_embedding_type",)
)

#: The params.json of Meta's and Mistral's own code.
PARAMS_JSON = family(None, pairing=_I)
#: DeepSeek's own code runs Llama's attention if `use_mla` is false.
WITHOUT_MLA = family(ignores=("qk_rope_head_dim",))

#: By `model_type`.
TRANSFORMERS: dict[str, Family] = {
    "EvollaModel": family(5e5),
    "afmoe": family(head_dim=128, rope_in=layer_types.only_sliding),
    "apertus": family(1.2e7, needs=("rope_parameters",)),
    "apertus1p5_text": family(1.2e7, needs=("rope_parameters",)),
    "arcee": family(),
    "aria_text": family(),
    "axk1": family(pairing=_I, qk_rope_head_dim=64),
    "axk2": family(pairing=_I, qk_rope_head_dim=32),
    "bailing_hybrid": family(
        6e6, pairing=_I, qk_rope_head_dim=64, stale=("rope_theta",), dialect=dialects.ring
    ),
    "bamba": family(partial_rotary_factor=0.5),
    "beam": family(None, head_dim=128, layered=True),
    "bitnet": family(5e5),
    "blt_global_transformer": family(5e5, pairing=_I),
    "blt_local_decoder": family(5e5, pairing=_I),
    "blt_local_encoder": family(5e5, pairing=_I),
    "blt_patcher": family(pairing=_I),
    "chameleon": family(),
    "chatglm": Family(refusal="its own code sets the rotary width"),
    "clvp_encoder": Family(refusal="its own code sets the rotary width"),
    "codegen": family(pairing=_I, rotary_dim=64),
    "cohere": family(5e5, pairing=_I),
    "cohere2": family(pairing=_I, rope_in=layer_types.only_sliding),
    "cohere2_moe": family(
        pairing=_I, head_dim=128, stale=("rope_theta",), rope_in=layer_types.sliding_or_dense
    ),
    "cohere_asr_v2_decoder": family(head_dim=128),
    "cohere_asr_v2_encoder": family(),
    "cohere_compass_text": family(None, layered=True, **_QWEN3_VL),
    "cohere_compass_vision": family(axis_rule=axes.halves),
    "cosmos3_edge_text": family(1e8, head_dim=128, **_QWEN3_VL),
    "csm": family(5e5),
    "csm_depth_decoder_model": family(5e5),
    "cwm": family(1e6, head_dim=128, needs=("rope_parameters",)),
    "dbrx": family(),
    "deepseek_ocr2_encoder": family(),
    "deepseek_ocr2_text": family(),
    "deepseek_v2": family(pairing=_I, qk_rope_head_dim=64),
    "deepseek_v3": family(pairing=_I, qk_rope_head_dim=64),
    "deepseek_v32": family(pairing=_I, qk_rope_head_dim=64),
    "deepseek_v4": Family(refusal="it turns the last channels of a head"),
    "dia_decoder": family(head_dim=128),
    "dia_encoder": family(head_dim=128),
    "diffllama": family(),
    "diffusion_gemma_text": family(None, head_dim=256, layered=True, global_head_dim=512),
    "dinov3_vit": _OWN_GRID,
    "doge": family(),
    "dory": family(head_dim=256, layered=True),
    "dots1": family(),
    "dots3_note_audio_encoder": family(head_dim=64, partial_rotary_factor=0.5),
    "dots3_note_text": family(None, pairing=_I, qk_rope_head_dim=64, layered=True),
    "dots3_note_vision_encoder": family(axis_rule=axes.halves),
    "edgetam_video": _OWN_GRID,
    "efficientloftr": _OWN_GRID,
    "embedding_gemma2_text": family(None, head_dim=256, layered=True, global_head_dim=512),
    "emu3_text_model": family(1e6),
    "eomt_dinov3": _OWN_GRID,
    "ergo": family(1e6, pairing=_I, rope_in=layer_types.only_sliding),
    "ernie4_5": family(5e5, pairing=_I, head_dim=128),
    "ernie4_5_moe": family(5e5, pairing=_I),
    "ernie4_5_vl_moe_text": family(5e5, pairing=_I, **_ERNIE_VL),
    "ernie4_5_vl_moe_vision": family(axis_rule=axes.halves),
    "esm": family(position_embedding_type="absolute"),
    "esmc": family(),
    "esmfold2": _OWN_GRID,
    "eurobert": family(),
    "evolla": family(5e5),
    "exaone": family(5e5),
    "exaone4": family(rope_in=layer_types.sliding_if_any),
    "exaone4_5_vision": family(axis_rule=axes.halves),
    "exaone_moe": family(rope_in=layer_types.sliding_if_any),
    "falcon": family(),
    "falcon_h1": family(),
    "flex_olmo": family(5e5),
    "flint": family(head_dim=128, rope_in=layer_types.only_sliding),
    "fuyu": family(2.5e4, partial_rotary_factor=0.5),
    "gemma": family(head_dim=256),
    "gemma2": family(head_dim=256),
    "gemma3_text": _GEMMA3,
    "gemma3n_text": _GEMMA3,
    "gemma4_text": family(None, head_dim=256, layered=True, global_head_dim=512),
    "gemma4_unified_text": family(None, head_dim=256, layered=True, global_head_dim=512),
    "gemma4_vision": Family(refusal="it pairs within each half", cure="turn each half by itself"),
    "glm": family(pairing=_I, head_dim=128, partial_rotary_factor=0.5),
    "glm4": family(pairing=_I, head_dim=128, partial_rotary_factor=0.5),
    "glm4_moe": family(partial_rotary_factor=0.5),
    "glm4_moe_lite": family(pairing=_I, qk_rope_head_dim=64),
    "glm4v_moe_text": family(partial_rotary_factor=0.5, **_GLM4V),
    "glm4v_moe_vision": family(axis_rule=axes.halves),
    "glm4v_text": family(pairing=_I, **_GLM4V),
    "glm4v_vision": family(axis_rule=axes.halves),
    "glm5_next_text": NO_ROPE,
    "glm5_next_vision": family(axis_rule=axes.halves),
    "glm_image_text": family(**_GLM4V),
    "glm_moe_dsa": family(pairing=_I, qk_rope_head_dim=64),
    "glm_ocr_text": family(pairing=_I, **_GLM4V),
    "glm_ocr_vision": family(axis_rule=axes.halves),
    "glmasr_encoder": family(partial_rotary_factor=0.5),
    "gpt_neox": family(partial_rotary_factor=0.25),
    "gpt_neox_japanese": family(),
    "gpt_oss": family(1.5e5, head_dim=64, rope_scaling=_OSS_YARN),
    "gptj": family(pairing=_I, rotary_dim=64),
    "gradium_phonon_tts": family(head_dim=64),
    "granite": family(),
    "granite4_vision_text": family(),
    "granite_docling_text": family(),
    "granite_swa": family(),
    "granitemoe": family(),
    "granitemoe_swa": family(),
    "granitemoehybrid": family(position_embedding_type=None),
    "granitemoeshared": family(),
    "gte": family(1.6e5),
    "helium": family(1e5, pairing=_I, head_dim=128),
    "higgs_audio_v2": family(head_dim=128, needs=("rope_parameters",)),
    "hrm_text": family(head_dim=128),
    "hunyuan_v1_dense": family(**_HUNYUAN),
    "hunyuan_v1_moe": family(**_HUNYUAN),
    "hunyuan_vl_text": family(**_HUNYUAN),
    "hy_v3": family(11158840.0, head_dim=128),
    "hy_v4": family(pairing=_I, qk_rope_head_dim=64),
    "hy_v4_vl_text": family(
        pairing=_I, qk_rope_head_dim=64, axis_rule=axes.in_turns, mrope_section=(12, 10, 10)
    ),
    "hyperclovax": family(),
    "idefics": family(),
    "inkling2_vision": family(pairing=_I, axis_rule=axes.halves_swapped),
    "internlm3": family(head_dim=128),
    "iquestcoder": family(head_dim=128),
    "jais2": family(),
    "jamba": NO_ROPE,
    "jetmoe": family(kv_channels=128),
    "jina_embeddings_v3": family(2e4),
    "kimi_k2": family(None, pairing=_I),
    "kimi_k25_vision": family(axis_rule=axes.halves_woven),
    "kimi_linear": NO_ROPE,
    "kolibri1": family(head_dim=128, rope_in=layer_types.sliding_if_any),
    "kolibri1_1": family(head_dim=128, rope_in=layer_types.only_sliding),
    "kyutai_speech_to_text": family(),
    "laguna": family(None, head_dim=128, layered=True),
    "lara_mini": family(head_dim=128, rope_in=layer_types.only_sliding),
    "lasr_encoder": family(),
    "lfm2": family(1e6),
    "lfm2_moe": family(1e6),
    "lfm3": family(None, head_dim=128, layered=True),
    "lfm3_vl_vision": family(1e6, axis_rule=axes.halves),
    "lightglue": Family(refusal="its weights hold its frequencies"),
    "liquid_codec_decoder": family(None, head_dim=64, layered=True),
    "liquid_codec_encoder": family(None, head_dim=64, layered=True),
    "llama": family(hidden_size=4096, num_attention_heads=32),
    "llama4_text": family(5e5, pairing=_I, head_dim=128, rope_in=layer_types.chunked_if_any),
    "llama4_vision_model": _OWN_GRID,
    "llava_onevision1_5_vision": family(axis_rule=axes.halves),
    "longcat_flash": family(1e7, pairing=_I, qk_rope_head_dim=64),
    "mellum": family(None, head_dim=128, layered=True),
    "mimi": family(),
    "mimi_decoder": family(),
    "mimi_encoder": family(),
    "mimo_v2_flash": family(
        None, head_dim=192, partial_rotary_factor=0.334, layered=True, dialect=dialects.mimo
    ),
    "minicpm3": family(qk_rope_head_dim=32),
    "minicpm5_moe": family(5e6, head_dim=128),
    "minimax": family(1e6, disputes_rotary_dim=True),
    "minimax_m2": family(5e6, head_dim=128),
    "minimax_m3_vl_text": family(5e6, head_dim=128, disputes_rotary_dim=True),
    "minimax_m3_vl_vision": family(axis_rule=axes.thirds),
    "ministral": family(),
    "ministral3": family(head_dim=128, needs=("rope_parameters",)),
    "mistral": family(hidden_size=4096, num_attention_heads=32),
    "mistral4": family(pairing=_I, qk_rope_head_dim=64, needs=("rope_parameters",)),
    "mistral_large4_text": Family(refusal="its weights hold its frequencies"),
    "mixtral": family(1e6),
    "mlcd": family(axis_rule=axes.halves),
    "mlcd_vision_model": family(axis_rule=axes.halves),
    "mllama_text_model": family(5e5),
    "modernbert": _MODERNBERT,
    "modernbert-decoder": _MODERNBERT,
    "molmo2_text": family(head_dim=128),
    "molmo3_text": family(5e6, head_dim=128),
    "moonshine": family(pairing=_I, partial_rotary_factor=0.9),
    "moonshine_streaming": family(pairing=_I, needs=("rope_parameters",)),
    "moshi": family(),
    "muse_glimmer_assistant": family(5e5, head_dim=128),
    "muse_glimmer_text": family(head_dim=128, rope_in=layer_types.only_sliding),
    "muse_glimmer_vision": family(axis_rule=axes.halves),
    "muse_spark_text": family(
        head_dim=64, needs=("rope_parameters",), rope_in=layer_types.only_sliding
    ),
    "muse_spark_vision": family(axis_rule=axes.halves),
    "nanochat": family(backward=True),
    "nemotron": family(partial_rotary_factor=0.5),
    "nemotron3_5_transcribe_asr_audio": family(needs=("rope_parameters",)),
    "nemotron3_5_transcribe_word_timestamp": family(needs=("rope_parameters",)),
    "nemotron3_diarization_audio": family(),
    "nemotron_h": NO_ROPE,
    "neomme": family(
        None,
        head_dim=64,
        layered=True,
        axis_rule=axes.alternating,
        needs=("partial_rotary_factor",),
    ),
    "neucodec": Family(refusal="it turns by the index of the head"),
    "nomic_bert": family(1000.0, assumes={"rotary_head_dim": False}, dialect=dialects.nomic),
    "olmo": family(),
    "olmo2": family(),
    "olmo3": family(5e5, sliding=Sliding("rope_theta", scaled=False)),
    "olmo_hybrid": family(),
    "olmoe": family(),
    "openai_privacy_filter": family(1.5e5, pairing=_I, head_dim=64, rope_scaling=_OSS_YARN),
    "ovis2_5_vision": family(axis_rule=axes.halves),
    "paddleocr_vl_text": family(5e5, head_dim=128, **_QWEN2_VL),
    "paddleocr_vl_vision": family(axis_rule=axes.halves),
    "param2moe": family(5e5, head_dim=64),
    "pe_audio_encoder": family(2e4, pairing=_I, head_dim=128),
    "pe_audio_video_encoder": family(2e4, pairing=_I, head_dim=128),
    "pe_video_encoder": family(2e4, pairing=_I, head_dim=128),
    "persimmon": family(partial_rotary_factor=0.5),
    "phi": family(partial_rotary_factor=0.5),
    "phi3": family(**_PHI3),
    "phi3_v": family(**_PHI3),
    "phi4_multimodal": family(**_PHI3),
    "phimoe": family(1e6),
    "pixtral": family(axis_rule=axes.halves_staggered),
    "pocket_tts": family(head_dim=64),
    "pocket_tts_audio_tokenizer": family(),
    "pocket_tts_audio_tokenizer_decoder": family(),
    "pocket_tts_audio_tokenizer_encoder": family(),
    "qwen2": family(hidden_size=4096, num_attention_heads=32),
    "qwen2_5_omni_dit": Family(refusal="it turns only the first head"),
    "qwen2_5_omni_talker": family(1e6, head_dim=128, **_QWEN2_VL),
    "qwen2_5_omni_text": family(1e6, **_QWEN2_VL),
    "qwen2_5_omni_vision_encoder": family(axis_rule=axes.halves),
    "qwen2_5_vl_text": family(1e6, **_QWEN2_VL),
    "qwen2_5_vl_vision": family(axis_rule=axes.halves),
    "qwen2_moe": family(),
    "qwen2_vl_text": family(1e6, **_QWEN2_VL),
    "qwen2_vl_vision": family(axis_rule=axes.halves, spells={"hidden_size": "embed_dim"}),
    "qwen3": family(head_dim=128),
    "qwen3_5_moe_text": family(head_dim=256, partial_rotary_factor=0.25, **_QWEN3_5),
    "qwen3_5_moe_vision": family(axis_rule=axes.halves),
    "qwen3_5_text": family(head_dim=256, partial_rotary_factor=0.25, **_QWEN3_5),
    "qwen3_5_vision": family(axis_rule=axes.halves),
    "qwen3_moe": family(),
    "qwen3_next": family(head_dim=256, partial_rotary_factor=0.25),
    "qwen3_omni_moe_talker_code_predictor": family(head_dim=128),
    "qwen3_omni_moe_talker_text": family(**_QWEN3_VL),
    "qwen3_omni_moe_text": family(1e6, **_QWEN3_VL),
    "qwen3_omni_moe_vision_encoder": family(axis_rule=axes.halves),
    "qwen3_vl_moe_text": family(5e5, **_QWEN3_VL),
    "qwen3_vl_moe_vision": family(axis_rule=axes.halves),
    "qwen3_vl_text": family(5e5, head_dim=128, **_QWEN3_VL),
    "qwen3_vl_vision": family(axis_rule=axes.halves),
    "qwen4_exp_text": family(head_dim=256, **_QWEN3_5),
    "qwen4_exp_vision": family(axis_rule=axes.halves),
    "qwen4_moe_text": family(head_dim=256, **_QWEN3_5),
    "qwen4_moe_vision": family(axis_rule=axes.halves),
    "qwen4_text": family(head_dim=256, **_QWEN3_5),
    "qwen4_vision": family(axis_rule=axes.halves),
    "recurrent_gemma": family(partial_rotary_factor=0.5),
    "roformer": family(pairing=_I),
    "sam2_video": _OWN_GRID,
    "sam3_tracker_video": _OWN_GRID,
    "sam3_vit_model": family(pairing=_I, axis_rule=axes.halves),
    "sapiens2": _OWN_GRID,
    "sarvam_mla": family(pairing=_I, qk_rope_head_dim=64),
    "sarvam_moe": family(8e6, head_dim=64),
    "seamless_m4t": family(
        position_embeddings_type="relative",
        spells={"num_attention_heads": "speech_encoder_attention_heads"},
    ),
    "seed_oss": family(head_dim=128),
    "smollm3": family(2e6, rope_in=layer_types.not_sliding),
    "solar_open": family(1e6, head_dim=128),
    "stablelm": family(partial_rotary_factor=0.25),
    "starcoder2": family(),
    "step3p5": family(head_dim=128, sliding=Sliding("rope_theta", scaled=False)),
    "step3p5_vision": family(axis_rule=axes.halves_swapped),
    "t5_gemma_module": family(head_dim=256),
    "t5gemma2_decoder": _GEMMA3,
    "t5gemma2_text": _GEMMA3,
    "timesfm2_5": family(head_dim=80),
    "timm_backbone": _TIMM,
    "timm_wrapper": _TIMM,
    "ultrabert": family(layered=True),
    "unlimited_ocr_text": family(),
    "vaultgemma": family(head_dim=256),
    "video_llama_3_vision": family(axis_rule=axes.halves),
    "vjepa2": _OWN_GRID,
    "voxtral_realtime_encoder": family(head_dim=64),
    "voxtral_realtime_text": family(),
    "wav2vec2-bert": family(position_embeddings_type="relative_key"),
    "wav2vec2-conformer": family(position_embeddings_type="relative"),
    "xcodec2": Family(refusal="it turns by the index of the head"),
    "youtu": family(pairing=_I, qk_rope_head_dim=64),
    "zamba": NO_ROPE,
    "zamba2": family(
        use_mem_rope=False, spells={"head_dim": "attention_head_dim"}, needs=("head_dim",)
    ),
    "zaya": family(None, head_dim=128, layered=True),
}

_FLUX = family(pairing=_I, head_dim=128, axis_rule=axes.listed, axes_dims_rope=(16, 56, 56))
_WAN = family(
    pairing=_I, head_dim=128, axis_rule=axes.thirds_and_rest, ignores=("rope_max_seq_len",)
)
_HUNYUAN_VIDEO = replace(
    _FLUX,
    defaults={**_FLUX.defaults, "rope_theta": 256.0},
    spells={"axes_dims_rope": "rope_axes_dim"},
)

#: By `_class_name`.
DIFFUSERS: dict[str, Family] = {
    "AceStepConditionEncoder": family(1e6, head_dim=128),
    "AceStepTransformer1DModel": family(1e6, head_dim=128),
    "AuraFlowTransformer2DModel": NO_ROPE,
    "ChromaTransformer2DModel": _FLUX,
    "CogView3PlusTransformer2DModel": NO_ROPE,
    "DiTTransformer2DModel": NO_ROPE,
    "Flux2Transformer2DModel": family(
        2000.0, pairing=_I, head_dim=128, axis_rule=axes.listed, axes_dims_rope=(32, 32, 32, 32)
    ),
    "FluxControlNetModel": _FLUX,
    "FluxTransformer2DModel": _FLUX,
    "HunyuanVideo15Transformer3DModel": _HUNYUAN_VIDEO,
    "HunyuanVideoTransformer3DModel": _HUNYUAN_VIDEO,
    "LatteTransformer3DModel": NO_ROPE,
    "MiniMaxMusic3Transformer1DModel": family(head_dim=64, rotary_dim=32),
    "PixArtTransformer2DModel": NO_ROPE,
    "SD3ControlNetModel": NO_ROPE,
    "SD3Transformer2DModel": NO_ROPE,
    "SanaTransformer2DModel": NO_ROPE,
    "Transformer2DModel": NO_ROPE,
    "UNet2DConditionModel": NO_ROPE,
    "UNet2DModel": NO_ROPE,
    "WanTransformer3DModel": _WAN,
    "WanVACETransformer3DModel": _WAN,
}

#: The `model_type` of a text part that states none, where it is not the whole's plus "_text".
TEXT_PARTS = {
    "audioflamingo3": "qwen2",
    "aya_vision": "cohere2",
    "clvp": "clvp_encoder",
    "cohere2_vision": "cohere2",
    "colmodernvbert": "modernvbert",
    "colpali": "paligemma",
    "colqwen2": "qwen2_vl",
    "cosmos3_omni": "qwen3_vl_text",
    "deepseek_vl": "llama",
    "deepseek_vl_hybrid": "llama",
    "emu3": "emu3_text_model",
    "exaone4_5": "exaone4",
    "fast_vlm": "qwen2",
    "fun_asr_nano": "qwen3",
    "fuyu": "persimmon",
    "gemma4_assistant": "gemma4_text",
    "gemma4_unified_assistant": "gemma4_unified_text",
    "glm46v": "glm4v_text",
    "glmasr": "llama",
    "glmga": "glm4v_text",
    "got_ocr2": "qwen2",
    "granite_speech": "granite",
    "granite_speech_plus": "granite",
    "hyperclovax_vision_v2": "hyperclovax",
    "idefics2": "mistral",
    "idefics3": "llama",
    "internvl": "qwen2",
    "janus": "llama",
    "jev": "qwen3_5_text",
    "kimi_k25": "deepseek_v3",
    "lfm2_vl": "lfm2",
    "lfm3_vl": "lfm3",
    "lighton_ocr": "qwen3",
    "llava": "llama",
    "llava_next": "llama",
    "llava_next_video": "llama",
    "llava_onevision": "qwen2",
    "llava_onevision1_5": "qwen3",
    "minicpm_ocr": "qwen3_5_text",
    "minicpmv4_6": "qwen3_5_text",
    "minicpmv4_7": "qwen3_5_text",
    "mistral3": "mistral",
    "mllama": "mllama_text_model",
    "modernvbert": "modernbert",
    "moss_transcribe_diarize": "qwen3",
    "musicflamingo": "qwen2",
    "omniasr": "llama",
    "ovis2": "qwen2",
    "ovis2_5": "qwen3",
    "paligemma": "gemma",
    "pe_audio": "modernbert",
    "pe_audio_video": "modernbert",
    "pe_video": "modernbert",
    "perception_lm": "llama",
    "pi0": "paligemma",
    "pi05": "paligemma",
    "pp_chart2table": "qwen2",
    "qianfan_ocr": "qwen3",
    "qwen2_5_omni": "qwen2_5_omni_thinker",
    "qwen2_5_omni_thinker": "qwen2_5_omni_text",
    "qwen2_audio": "qwen2",
    "qwen3_asr": "qwen3",
    "qwen3_omni_moe": "qwen3_omni_moe_thinker",
    "qwen3_omni_moe_thinker": "qwen3_omni_moe_text",
    "shieldgemma2": "gemma3_text",
    "smolvlm": "llama",
    "step3p7": "step3p5",
    "t5gemma2_encoder": "t5gemma2_text",
    "ultravbert": "ultrabert",
    "vibevoice": "qwen2",
    "vibevoice_asr": "qwen2",
    "video_llama_3": "qwen2",
    "video_llava": "llama",
    "vipllava": "llama",
    "voxtral": "llama",
}

#: Multimodal models that give their text part other defaults than its family's.
TEXT_DEFAULTS = {
    "voxtral": {"rope_theta": 1e8, "head_dim": 128},
    "voxtral_realtime": {"rope_theta": 1e6, "head_dim": 128},
}

#: Multimodal models whose RoPE keys at the top are for something other than the text.
OWN_OUTER_ROPE = ("molmo3", "musicflamingo")

#: The other types in transformers that have no RoPE. Unlike NO_ROPE, this gives way if the config
#: has code of its own (`auto_map`), or names RoPE as its `position_embedding_type`.
WITHOUT_ROPE = frozenset(
    """
    aimv2_text_model aimv2_vision_model albert align_text_model align_vision_model
    altclip_text_model altclip_vision_model apertus1p5_vision_tokenizer
    audio-spectrogram-transformer audioflamingo3_encoder autoformer bark bart beit bert
    bert-generation big_bird bigbird_pegasus biogpt bit blenderbot blenderbot-small blip_2_qformer
    blip_2_vision_model blip_text_model blip_vision_model bloom bridgetower_text_model
    bridgetower_vision_model bros camembert canary_decoder canine chameleon_vqgan
    chinese_clip_text_model chinese_clip_vision_model clap_audio_model clap_text_model
    clip_text_model clip_vision_model clipseg_text_model clipseg_vision_model clvp_decoder
    coarse_acoustics cohere_asr cohere_asr_v2_alignment_head conditional_detr convbert convnext
    convnextv2 cosmos3_edge_vision cpmant ctrl cvt d_fine dab-detr dac data2vec-audio data2vec-text
    data2vec-vision deberta deberta-v2 decision_transformer deepseek_ocr2_sam_vision_model
    deformable_detr deimv2 deit depth_anything depth_pro detr dinat dinov2 dinov2_with_registers
    dinov3_convnext distilbert donut-swin dpr dpt edgetam edgetam_mask_decoder
    edgetam_prompt_encoder edgetam_video_mask_decoder edgetam_video_prompt_encoder
    edgetam_vision_model efficientnet electra emu3_vqgan encodec eomt ernie falcon_mamba
    fastspeech2_conformer fastspeech2_conformer_hifigan fastspeech2_conformer_with_hifigan
    fine_acoustics flaubert flava_image_codebook flava_image_model flava_multimodal_model
    flava_text_model florence_vision fnet focalnet fsmt fun_asr_nano_encoder funnel gemma3n_audio
    gemma3n_vision gemma4_audio gemma4_unified_audio gemma4_unified_vision git git_vision_model
    glm_image_vision glm_image_vqmodel glpn got_ocr2_vision gpt2 gpt_bigcode gpt_neo
    granite_docling_vision granite_speech5_ctc granite_speech5_encoder granite_speech_encoder
    granite_speech_plus_encoder groupvit_text_model groupvit_vision_model hgnet_v2 hiera
    higgs_audio_v2_tokenizer hubert hunyuan_vl_vision hy_v4_vl_vision ibert idefics2_perceiver
    idefics2_vision idefics3_vision idefics_perciever idefics_vision ijepa imagegpt informer
    inkling2_loop_text inkling2_text inkling_audio inkling_text inkling_vision instructblip_qformer
    instructblip_vision_model instructblipvideo_qformer instructblipvideo_vision_model
    internvl_vision janus_vision_model janus_vqgan kosmos_2_5_text_model kosmos_2_5_vision_model
    kosmos_2_text_model kosmos_2_vision_model layoutlm layoutlmv2 layoutlmv3 layoutxlm led levit
    lilt longformer longt5 luke lw_detr lw_detr_vit lxmert m2m_100 mamba mamba2 marian markuplm
    mask2former maskformer maskformer-swin mbart megatron-bert metaclip_2_text_model
    metaclip_2_vision_model mgp-str minicpm_ocr_vision minicpmv4_6_vision minicpmv4_7_vision
    mllama_vision_model mobilebert mobilenet_v1 mobilenet_v2 mobilevit mobilevitv2 molmo2_adapter
    molmo2_vision molmo3_adapter molmo3_vision moonshine_streaming_encoder
    moshi_depth moss_transcribe_diarize_audio mpnet mpt mra mt5 muse_spark_audio musicgen_decoder
    musicgen_melody_decoder mvp nemotron3_5_asr nemotron_asr_streaming
    nemotron_asr_streaming_encoder nllb-moe nystromformer omniasr_audio omniasr_ctc oneformer
    openai-gpt opt ovis2_vision owlv2_text_model owlv2_vision_model owlvit_text_model
    owlvit_vision_model parakeet_ctc parakeet_encoder parakeet_rnnt parakeet_tdt patchtsmixer
    patchtst pegasus pegasus_x perceiver phi4_multimodal_audio phi4_multimodal_vision
    pix2struct_text_model pix2struct_vision_model pixio plbart poolformer pop2piano
    pp_chart2table_vision pp_doclayout_v2 pp_doclayout_v3 pp_doclayout_v4 pp_formulanet_text
    pp_formulanet_vision pp_lcnet pp_lcnet_v3 pp_lcnet_v4 pp_ocrv5_mobile_det pp_ocrv5_mobile_rec
    pp_ocrv5_server_det pp_ocrv5_server_rec pp_ocrv6_medium_det pp_ocrv6_small_det
    pp_ocrv6_small_rec pp_ocrv6_tiny_rec prompt_depth_anything prophetnet pvt pvt_v2
    qianfan_ocr_vision qwen2_5_omni_audio_encoder qwen2_5_omni_bigvgan qwen2_audio_encoder
    qwen3_asr_encoder qwen3_omni_moe_audio_encoder radio reformer regnet rembert resnet rf_detr
    rf_detr_dinov2 roberta roberta-prelayernorm roc_bert rt_detr rt_detr_resnet rt_detr_v2 rwkv sam
    sam2 sam2_hiera_det_model sam2_mask_decoder sam2_prompt_encoder sam2_video_mask_decoder
    sam2_video_prompt_encoder sam2_vision_model sam3_detr_decoder sam3_detr_encoder
    sam3_geometry_encoder sam3_lite_text_detr_decoder sam3_lite_text_detr_encoder
    sam3_lite_text_geometry_encoder sam3_lite_text_mask_decoder sam3_lite_text_text_model
    sam3_mask_decoder sam3_tracker_mask_decoder sam3_tracker_prompt_encoder
    sam3_tracker_video_mask_decoder sam3_tracker_video_prompt_encoder sam_hq sam_hq_mask_decoder
    sam_hq_prompt_encoder sam_hq_vision_model sam_mask_decoder sam_prompt_encoder sam_vision_model
    sapiens2_head seamless_m4t_v2 segformer seggpt semantic sew sew-d siglip2_text_model
    siglip2_vision_model siglip_text_model siglip_vision_model slanet slanext slanext_vision
    smolvlm_vision speech_to_text speecht5 speecht5_hifigan splinter squeezebert superglue
    superpoint swiftformer swin swin2sr swinv2 switch_transformers t5 table-transformer tapas
    textnet time_series_transformer timesfm timesformer tipsv2_dpt
    tipsv2_text_model tipsv2_vision_model trocr tvp udop umt5 unispeech unispeech-sat univnet
    unlimited_ocr_sam_vision_model unlimited_ocr_vision unlimited_ocr_vision_encoder upernet uvdoc
    uvdoc_backbone vibevoice_acoustic_tokenizer vibevoice_acoustic_tokenizer_decoder
    vibevoice_acoustic_tokenizer_encoder vibevoice_diffusion videomae videomt videoprism_text_model
    videoprism_vision_model vilt visual_bert vit vit_mae vit_msn vitdet vitmatte vitpose
    vitpose_backbone vits vivit voxtral_encoder wav2vec2 wavlm wavtokenizer wavtokenizer_encoder
    weathernext2 whisper xclip_text_model xclip_vision_model xcodec xglm xlm xlm-roberta
    xlm-roberta-xl xlnet xlstm xmod yolos yoso zoedepth
    """.split()  # noqa: SIM905
)
