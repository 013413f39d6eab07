"""Refuse a config that means something other than what we would compute."""

from collections.abc import Mapping
from typing import Any, NoReturn

from ..._inputs.checks import brief
from . import families, scaling
from .identify import UNKNOWN
from .record import Family
from .settings import SPELLINGS, Settings, about_rope, rope_keys

_SWITCHES = ("rotary", "use_rope", "use_mem_rope", "use_rotary_embedding")
_KNOWN_AT_TOP = {
    *SPELLINGS["rope_theta"],
    *SPELLINGS["partial_rotary_factor"],
    *(key for key, _ in families.SLIDING),
    *("rope_parameters", "rope_scaling", "rotary_dim", "qk_rope_head_dim"),
    *("rope_interleave", "rope_interleaved", "rotary_emb_interleaved"),
    # These say where RoPE is applied, not what it is.
    *(*_SWITCHES, "rotary_value", "no_rope_layers", "no_rope_layer_interval"),
    "indexer_rope_interleave",  # the indexer picks keys with a RoPE of its own
}
_KNOWN_PARAMETERS = {
    *scaling.KEYS,
    *SPELLINGS["rope_type"],
    *("rope_theta", "partial_rotary_factor", "max_position_embeddings"),
    *("finetuned", "llama_4_scaling_beta"),  # a note, and a scale outside RoPE
}
_MROPE_KEYS = ("mrope_section", "mrope_interleaved", "interleaved")
_HARMLESS_AT_ONE = {"rotary_scaling_factor", "rope_ratio", "attn_factor", "extrapolation_factor"}
_BY_HAND = "build Rope(head_dim, frequencies=...) or Rope.axial from the model's own values"


def refuse(key: str, value: Any, why: str = "", cure: str = _BY_HAND) -> NoReturn:
    raise ValueError(
        f"config sets {key}={brief(value)}, which from_config does not implement"
        f"{why and f' ({why})'}; {cure}"
    )


def _matters(key: str, value: Any) -> bool:
    return value is not None and value is not False and (key not in _HARMLESS_AT_ONE or value != 1)


def _changes_nothing(key: str, value: Any, settings: Settings) -> bool:
    if key == "layer_rope_theta":  # 0 marks a layer without RoPE
        return isinstance(value, list) and all(x in (0, settings.get("rope_theta")) for x in value)
    return key == "rope_scaling_layers" and settings.get("rope_type", "default") == "default"


def _name(config: Mapping[str, Any]) -> tuple[str, Any]:
    key = (
        "_class_name" if config["model_type"] is None and "_class_name" in config else "model_type"
    )
    return key, config[key]


def _mentions_rope(part: Any) -> bool:
    return isinstance(part, Mapping) and (
        bool(rope_keys(part)) or any(map(_mentions_rope, part.values()))
    )


def _refuse_silent(config: Mapping[str, Any]) -> NoReturn:
    name = config["model_type"]
    subject = f"config of model_type {brief(name)}" if name else "config"
    if parts := [key for key, part in config.items() if _mentions_rope(part)]:
        raise ValueError(f"{subject} has its RoPE in the parts {brief(parts)}; pass one of those")
    raise ValueError(
        f"{subject} says nothing of RoPE, so we take it to have no RoPE; "
        "if it has one, add rope_theta"
    )


def check_model(config: Mapping[str, Any], family: Family) -> None:
    """Refuse a model that has no RoPE, or one that we cannot give."""
    if family.refusal:
        why, _, cure = family.refusal.partition("; ")
        refuse(*_name(config), why, cure or _BY_HAND)
    stated = {**family.defaults, **config}
    for key in ("position_embedding_type", "position_embeddings_type"):
        if key in stated and not about_rope(str(stated[key])):
            raise ValueError(f"config's {key} is {brief(stated[key])}, so it has no RoPE")
    for key in _SWITCHES:
        if stated.get(key) is False:
            raise ValueError(f"config's {key} is False, so it has no RoPE")
    if config.get("alibi"):
        raise ValueError("config sets alibi=True, so it has no RoPE; use sinpe_fast.alibi")
    if family.no_rope:
        key, name = _name(config)
        raise ValueError(
            f"config's {key} is {brief(name)}, a model that has no RoPE whatever its other keys "
            f"say; if your code adds one, remove {key} and state rope_theta"
        )
    signs = (key for key in rope_keys(config) if config[key] is not False or key in _KNOWN_AT_TOP)
    if family is UNKNOWN and not any(signs):
        _refuse_silent(config)
    if family is families.PARAMS_JSON and config.get("yarn"):
        refuse(
            "yarn", config["yarn"], cure="pass the model's config.json with pairing='interleaved'"
        )


def check_values(config: Mapping[str, Any], family: Family, saved: Settings) -> None:
    """Refuse a config that leaves out, or disputes, a value that we would have to guess."""
    for key in family.needs:
        if not saved.get(key) and not (key == "rope_parameters" and saved.get("rope_scaling")):
            raise ValueError(
                f"config has no {family.spells.get(key, key)!r}, and its model has no one default "
                "for it; add that key"
            )
    for key in ("rope_theta", "partial_rotary_factor"):
        stated = {name: config[name] for name in SPELLINGS[key] if config.get(name) is not None}
        if len(stated) > 1 and any(value != stated[min(stated)] for value in stated.values()):
            raise ValueError(
                f"config sets {brief(stated)}, which mean the same; keep the right one"
            )
    rotary_dim = config.get("rotary_dim")
    if family.disputes_rotary_dim and rotary_dim and not saved.get("partial_rotary_factor"):
        refuse(
            "rotary_dim",
            rotary_dim,
            "its makers mean it, and transformers ignores it",
            "set partial_rotary_factor",
        )
    # DBRX's makers keep the base here, and transformers does not look.
    if isinstance(inner := config.get("attn_config"), Mapping):
        base = saved.get("rope_theta", family.defaults.get("rope_theta"))
        if inner.get("rope_theta", base) != base:
            raise ValueError(
                f"config's attn_config sets rope_theta={brief(inner['rope_theta'])}, but "
                f"transformers would use {brief(base)}; set rope_theta to the right one in both"
            )


def check_keys(
    config: Mapping[str, Any],
    family: Family,
    parameters: Mapping[str, Any],
    settings: Settings,
    kind: str,
    layout: str | None,
) -> None:
    """Refuse a key about RoPE that nothing here reads."""
    for key in rope_keys(config):
        value, known = config[key], key in _KNOWN_AT_TOP
        known = known or (key == "axes_dims_rope" and layout == "listed")
        if not known and _matters(key, value) and not _changes_nothing(key, value, settings):
            nameless = family is UNKNOWN and config["model_type"] is None
            refuse(key, value, "a diffusers config needs its _class_name" if nameless else "")
    for key, value in parameters.items():
        if key in _KNOWN_PARAMETERS or not _matters(key, value):
            continue
        if key not in _MROPE_KEYS:
            if scaling.KEYS_OF_ONE_KIND.get(key) != kind:
                refuse(key, value)
        elif layout not in ("in_runs", "in_turns", "time_last"):
            why = f"we know no such M-RoPE for model_type {brief(config['model_type'])}"
            refuse(key, value, why, "remove it for text alone, or build Rope(head_dim, axes=...)")
