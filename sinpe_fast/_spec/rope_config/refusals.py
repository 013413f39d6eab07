"""Refuse a config that means something other than what we would compute."""

import re
from collections.abc import Mapping
from typing import Any, NoReturn

from ..._inputs.checks import brief
from . import families, scaling
from .settings import SPELLINGS, Settings

_ABOUT_ROPE = re.compile(r"(^|_)(m?rope|rotary|ntk)(_|$)")
_READ_AT_TOP = {
    *SPELLINGS["rope_theta"],
    *SPELLINGS["partial_rotary_factor"],
    *(key for key, _ in families.SLIDING.values()),
    *("rope_parameters", "rope_scaling", "rotary_dim", "qk_rope_head_dim"),
    *("rope_interleave", "rope_interleaved", "rotary_emb_interleaved"),
}
_SWITCHES = ("rotary", "use_rope", "use_mem_rope", "use_rotary_embedding")
# These say where RoPE is applied, not what it is.
_HARMLESS_AT_TOP = {*_SWITCHES, "rotary_value", "no_rope_layers", "no_rope_layer_interval"}
_KNOWN_PARAMETERS = {
    *scaling.KEYS,
    *SPELLINGS["rope_type"],
    *("rope_theta", "partial_rotary_factor", "max_position_embeddings"),
    *("finetuned", "llama_4_scaling_beta"),  # a note, and a scale outside RoPE
}
_HARMLESS_AT_ONE = {"rotary_scaling_factor", "rope_ratio", "attn_factor", "extrapolation_factor"}


def refuse(key: str, value: Any, why: str = "") -> NoReturn:
    if "mrope" in f"{key}{value}":
        why = why or "without it, the config gives the right RoPE for text alone"
    raise ValueError(
        f"config sets {key}={brief(value)}, which from_config does not implement"
        f"{why and f' ({why})'}; "
        "build Rope(head_dim, frequencies=...) from the model's own values instead"
    )


def _matters(key: str, value: Any) -> bool:
    return value is not None and value is not False and (key not in _HARMLESS_AT_ONE or value != 1)


def _changes_nothing(key: str, value: Any, settings: Settings) -> bool:
    if key == "layer_rope_theta":  # 0 marks a layer without RoPE
        return isinstance(value, list) and all(x in (0, settings.get("rope_theta")) for x in value)
    return key == "rope_scaling_layers" and settings.get("rope_type", "default") == "default"


def check(config: Mapping[str, Any], parameters: Mapping[str, Any], settings: Settings) -> None:
    family = config.get("model_type")
    if family in families.UNSUPPORTED:
        refuse("model_type", family, families.UNSUPPORTED[family])
    if (
        family in families.DISPUTED_ROTARY_DIM
        and config.get("rotary_dim")
        and not settings.get("partial_rotary_factor")
    ):
        refuse(
            "rotary_dim", config["rotary_dim"], "transformers ignores it; set partial_rotary_factor"
        )
    for key in ("position_embedding_type", "position_embeddings_type"):
        scheme = config.get(key, "rope")
        if family not in families.ALWAYS_ROPE and not _ABOUT_ROPE.search(str(scheme)):
            raise ValueError(f"config's {key} is {brief(scheme)}, so it has no RoPE")
    for key in _SWITCHES:
        if config.get(key) is False:
            raise ValueError(f"config sets {key}=False, so it has no RoPE")
    if config.get("alibi"):
        raise ValueError("config sets alibi=True, so it has no RoPE; use sinpe_fast.alibi")
    rope_keys = [key for key in config if _ABOUT_ROPE.search(str(key))]
    if family and family not in families.DEFAULTS and not rope_keys:
        raise ValueError(
            f"config of model_type {brief(family)} says nothing of RoPE; "
            "if it has one, add rope_theta"
        )
    for key in rope_keys:
        value, known = config[key], key in _READ_AT_TOP or key in _HARMLESS_AT_TOP
        if not known and _matters(key, value) and not _changes_nothing(key, value, settings):
            refuse(key, value)
    for key, value in parameters.items():
        if key not in _KNOWN_PARAMETERS and _matters(key, value):
            refuse(key, value)
    for key in ("global_head_dim", "per_layer_config"):
        if config.get(key) and re.search("head_dim|rope", f"{key}{config[key]}"):
            refuse(key, config[key], "the layers differ in width")
