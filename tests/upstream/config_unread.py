"""The model types whose altered config.json cannot be compared, by the form that alters it.

The names are written out, and not taken from the families, so that a change in those shows here.
"""


def _names(text):
    return set(text.split())


#: They have no one default for their parameters.
_NEED_PARAMETERS = _names("""
    apertus apertus1p5_text cwm higgs_audio_v2 ministral3 mistral4 moonshine_streaming
    muse_spark_text nemotron3_5_transcribe_asr_audio nemotron3_5_transcribe_word_timestamp
""")
#: They need a set of parameters for each layer type.
_LAYERED = _names("""
    beam cohere_compass_text diffusion_gemma_text dory dots3_note_text embedding_gemma2_text
    gemma4_text gemma4_unified_text laguna lfm3 liquid_codec_decoder liquid_codec_encoder mellum
    mimo_v2_flash neomme ultrabert zaya
""")
#: Their default mrope_section fits only half of their default head.
_HALF_TURNED = {"glm4v_text", "glm_image_text"}
#: Their layout of axes has no scaling.
_UNSCALED = _names("""
    cohere_compass_vision dots3_note_vision_encoder ernie4_5_vl_moe_text ernie4_5_vl_moe_vision
    exaone4_5_vision glm4v_moe_vision glm4v_vision glm5_next_vision glm_ocr_vision inkling2_vision
    kimi_k25_vision lfm3_vl_vision llava_onevision1_5_vision minimax_m3_vl_vision mlcd
    mlcd_vision_model muse_glimmer_vision muse_spark_vision ovis2_5_vision paddleocr_vl_vision
    pixtral qwen2_5_omni_vision_encoder qwen2_5_vl_vision qwen2_vl_vision qwen3_5_moe_vision
    qwen3_5_vision qwen3_omni_moe_vision_encoder qwen3_vl_moe_vision qwen3_vl_vision
    qwen4_exp_vision qwen4_moe_vision qwen4_vision sam3_vit_model step3p5_vision
    video_llama_3_vision
""")
#: Their head_dim follows from sizes for which we keep no default.
_NEED_SIZES = _names("""
    EvollaModel apertus apertus1p5_text bamba bitnet blt_local_encoder chameleon cohere
    cohere_compass_vision deepseek_ocr2_encoder doge dots1 dots3_note_vision_encoder emu3_text_model
    ergo ernie4_5_moe ernie4_5_vl_moe_text ernie4_5_vl_moe_vision evolla exaone4 exaone4_5_vision
    exaone_moe falcon falcon_h1 flex_olmo glm4v_moe_vision glm4v_text glm4v_vision glm5_next_vision
    glm_image_text glm_ocr_text glm_ocr_vision glmasr_encoder gpt_neox gpt_neox_japanese granite
    granite4_vision_text granite_docling_text granite_swa granitemoe granitemoe_swa granitemoeshared
    gte idefics inkling2_vision jina_embeddings_v3 kimi_k25_vision lasr_encoder lfm2 lfm2_moe
    lfm3_vl_vision llava_onevision1_5_vision minimax_m3_vl_vision mlcd mlcd_vision_model
    mllama_text_model modernbert modernbert-decoder moonshine muse_glimmer_vision muse_spark_vision
    nanochat nemotron3_5_transcribe_asr_audio nemotron3_5_transcribe_word_timestamp
    nemotron3_diarization_audio olmo olmo2 olmo3 olmo_hybrid olmoe ovis2_5_vision
    paddleocr_vl_vision persimmon phi phi3 phi4_multimodal phimoe qwen2_5_omni_text
    qwen2_5_omni_vision_encoder qwen2_5_vl_text qwen2_5_vl_vision qwen2_moe qwen2_vl_text
    qwen2_vl_vision qwen3_5_moe_vision qwen3_5_vision qwen3_moe qwen3_omni_moe_talker_text
    qwen3_omni_moe_vision_encoder qwen3_vl_moe_vision qwen3_vl_vision qwen4_exp_vision
    qwen4_moe_vision qwen4_vision roformer sam3_vit_model smollm3 stablelm starcoder2 step3p5_vision
    video_llama_3_vision
""")
#: Their mrope_section does not fit a head that has grown.
_MISFITS = _names("""
    ernie4_5_vl_moe_text glm4v_moe_text glm4v_text glm_image_text glm_ocr_text qwen2_5_omni_text
    qwen2_5_vl_text qwen2_vl_text
""")
#: Their text part needs parameters, or has an mrope_section that does not fit.
_REFUSED_TEXTS = _names("""
    apertus1p5 diffusion_gemma dots3_note embedding_gemma2 ernie4_5_vl_moe gemma4 gemma4_assistant
    gemma4_unified gemma4_unified_assistant glm_ocr lfm3_vl muse_spark qwen2_5_omni_thinker
    qwen2_5_vl qwen2_vl ultravbert
""")
#: transformers rejects their widths once the hidden size has grown.
_INVALID_WIDTHS = _names("""
    bamba dots3_note_audio_encoder dots3_note_vision_encoder gradium_phonon_tts pocket_tts
""")

#: We refuse these.
REFUSED = {
    "no parameters": _NEED_PARAMETERS | _LAYERED | _HALF_TURNED,
    "no widths": _MISFITS,
    "no sizes": _NEED_SIZES,
    "no base": _LAYERED - {"dory", "ultrabert"},
    "no fraction": _HALF_TURNED | {"neomme"},
    "old base": _NEED_PARAMETERS | _LAYERED | _HALF_TURNED | {"dbrx"},
    "old scaling": _LAYERED | _HALF_TURNED | _UNSCALED | {"molmo2_text"},
    "oldest scaling": _LAYERED | _HALF_TURNED | _UNSCALED | {"molmo2_text"},
    "only the text's sizes": _REFUSED_TEXTS,
}

#: We read these, but transformers cannot load them, so no model has such a file.
UNLOADABLE = {
    "no widths": _INVALID_WIDTHS,
    "no section": {"cosmos3_edge_text"},
    "old scaling": {"cosmos3_edge_text", "phi3", "phi4_multimodal", "phimoe"},
    "oldest scaling": {"cosmos3_edge_text", "phi3", "phi4_multimodal", "phimoe"},
    "only the text's sizes": {"exaone4_5", "fun_asr_nano", "granite_docling", "llava_onevision1_5"},
}
