"""Say what to call in place of a patch that was refused."""

from typing import Any

from ..._configs.settings import about_rope
from . import stand_ins

#: The model types that add each preset's table to their input.
_PRESETS = {
    "whisper": ("whisper",),
    "marian": ("marian", "pegasus", "informer"),
    "fairseq": ("m2m_100", "nllb-moe", "speech_to_text"),
    "musicgen": ("musicgen", "musicgen_decoder"),
}
_WITH_ALIBI = ("bloom", "mpt")
_WITH_BUCKETS = ("t5", "mt5", "umt5", "longt5", "switch_transformers")


def instead(model: Any) -> str:
    settings = model.config.to_dict() if hasattr(model, "config") else {}
    name = settings.get("model_type")
    if name in _WITH_ALIBI or settings.get("alibi"):
        return "It uses ALiBi, whose bias sinpe_fast.torch.alibi gives"
    if name in _WITH_BUCKETS:
        return "It learns a bias for each distance, as sinpe_fast.torch.RelativeBias does"
    for preset, names in _PRESETS.items():
        if name in names:
            return f"Its sinusoidal table is sinpe_fast.table(length, dim, preset={preset!r})"
    if any(map(about_rope, settings)) or any(map(stand_ins.uses_rope, model.modules())):
        return "To use our RoPE by hand, call RotaryEmbedding.qk in its attention"
    return "It shows no sign of RoPE; for a table, use LearnedEncoding or SinusoidalEncoding"
