"""The families that ship their own code, and that transformers does not have.

tests/_configs/test_own_code.py says where each record's facts come from.
"""

from . import dialects
from .families import TRANSFORMERS
from .record import Family, family

_MINICPM_V = family(None)  # its text model is MiniCPM, Llama or Qwen, by its version

#: By `model_type`.
OWN_CODE: dict[str, Family] = {
    "baichuan": family(dialect=dialects.baichuan),
    "bailing_moe": family(None),
    "bailing_moe_linear": family(None, dialect=dialects.ring_linear),
    "deepseek": family(),
    "dots_ocr": TRANSFORMERS["qwen2"],
    "hunyuan": family(None, kinds=TRANSFORMERS["hunyuan_v1_moe"].kinds),
    "internlm": family(dialect=dialects.internlm),
    "internlm2": family(),
    "llava_llama": TRANSFORMERS["llama"],
    "llava_mistral": TRANSFORMERS["mistral"],
    "llava_qwen2": TRANSFORMERS["qwen2"],
    "mimo": family(),
    "mimo_v2": family(None, needs=("head_dim",), dialect=dialects.mimo),
    "minicpm": family(dialect=dialects.minicpm),
    "minicpmo": _MINICPM_V,
    "minicpmv": _MINICPM_V,
    "molmo": family(None, assumes={"rope_impl": "llama"}, ignores=("rope_full_precision",)),
    "moss": family(pairing="interleaved", needs=("rotary_dim",)),
    "nemotron-nas": family(None),
    "openelm": family(
        spells={"rope_theta": "rope_freq_constant"},
        needs=("head_dim",),
        ignores=("rope_max_length",),
    ),
    "orion": family(),
    "phi3small": family(
        1e6,
        short_mscale=1.0,
        spells={"rope_theta": "rope_embedding_base"},
        kinds={"su": "longrope"},
        assumes={"rope_position_scale": 1},
    ),
    "phi4mm": family(needs=("partial_rotary_factor",)),
    "qwen": family(kv_channels=128, dialect=dialects.qwen),
    "solar": family(),
    "stablelm_epoch": family(needs=("partial_rotary_factor",)),
    "step3_text": family(None, head_dim=256),
}

#: The `model_type` of a text part that states none.
TEXT_PARTS = {"deepseek_vl_v2": "deepseek_v2", "kimi_vl": "deepseek_v3", "step3_vl": "step3_text"}
