"""Refuse a config that means something other than what we would compute."""

import re
from collections.abc import Mapping
from typing import NoReturn

from .._inputs.checks import brief
from . import axes, families, scaling
from .axes import AxisRule
from .loading import Config
from .settings import SPELLINGS, ConfigValues, Json, about_rope, stated_rope_keys

_SWITCHES = ("rotary", "use_rope", "use_mem_rope", "use_rotary_embedding")
_KNOWN_AT_TOP = {
    *SPELLINGS["rope_theta"],
    *SPELLINGS["partial_rotary_factor"],
    *(sliding.base_key for sliding in families.SLIDING),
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
    *("finetuned", "llama_4_scaling_beta"),  # neither changes the rotation
}
_MROPE_KEYS = ("mrope_section", "mrope_interleaved", "interleaved")
_HARMLESS_AT_ONE = {"rotary_scaling_factor", "rope_ratio", "attn_factor", "extrapolation_factor"}
# These keys belong to other position schemes, or to the kinds of model that use them.
_OTHER_SCHEME = re.compile(
    r"type_vocab_size|n_positions|n_ctx|(patch|image|sample)_size|(in|num)_channels|mel_bins"
    r"|alibi|relative|(^|_)rel_|(^|_)pos(_|$)|position|sinusoid|conv_|^num_buckets$"
    r"|^transformers_version$"  # transformers would have saved RoPE keys, had there been any
)
_SIZES = ("head_dim", "hidden_size", "num_attention_heads", "max_position_embeddings")
_USE_CONFIG_JSON = "pass the model's config.json with pairing='interleaved'"
_BY_HAND = "build Rope(head_dim, frequencies=...) or Rope.axial from the model's own values"


def refuse(key: str, value: object, why: str = "", cure: str = _BY_HAND) -> NoReturn:
    raise ValueError(
        f"config sets {key}={brief(value)}, which from_config does not implement"
        f"{why and f' ({why})'}; {cure}"
    )


def _matters(key: str, value: object) -> bool:
    return value is not None and value is not False and (key not in _HARMLESS_AT_ONE or value != 1)


def _changes_nothing(key: str, value: object, values: ConfigValues) -> bool:
    if key == "layer_rope_theta":  # 0 marks a layer without RoPE
        return isinstance(value, list) and all(x in (0, values.get("rope_theta")) for x in value)
    return key == "rope_scaling_layers" and values.get("rope_type", "default") == "default"


def _naming_key(config: Config) -> tuple[str, object]:
    """Return the key that names the model, and its value."""
    if config.model_type is None and "_class_name" in config.top:
        return "_class_name", config.top["_class_name"]
    return "model_type", config.model_type


def _mentions_rope(part: object) -> bool:
    return isinstance(part, Mapping) and (
        bool(stated_rope_keys(part)) or any(map(_mentions_rope, part.values()))
    )


def _sign_against_rope(top: Json) -> str | None:
    """Return a key that a plain Llama-like config would not have, or None."""
    foreign = {name for key in _SIZES for name in SPELLINGS[key][1:]} - {"max_seq_len"}
    foreign |= {"num_layers", "n_layer", "n_layers"}  # for num_hidden_layers
    for key, value in top.items():
        if key in _SIZES or value is None:
            continue
        if about_rope(str(key)):
            if key not in _KNOWN_AT_TOP or key in SPELLINGS["partial_rotary_factor"]:
                return key  # this config has no RoPE key that is set, so it is false or zero
        elif key in foreign or (value is not False and _OTHER_SCHEME.search(str(key))):
            return key
    return None


def _check_silent(config: Config) -> None:
    """Refuse an unknown model's config that sets no RoPE key, unless it looks like Llama's."""
    top, name = config.top, config.model_type
    subject = f"config of model_type {brief(name)}" if name else "config"
    if parts := [key for key, part in top.items() if _mentions_rope(part)]:
        raise ValueError(f"{subject} has its RoPE in the parts {brief(parts)}; pass one of those")
    # Even a null rope_scaling is a sign of RoPE, since other models do not save that key.
    saves_scaling = "rope_scaling" in top and "hidden_size" in top
    # The defaults of a multimodal model are for the text part that it was made with.
    if saves_scaling and not config.outer_defaults and _sign_against_rope(top) is None:
        return
    if name is None and not config.is_text_part:
        if about_rope(str(top.get("position_embedding_type"))):
            return
        if (key := _sign_against_rope(top)) is None:
            return
        subject = f"config sets {key}={brief(top[key])} and"
    raise ValueError(
        f"{subject} says nothing of RoPE, so we take it to have no RoPE; "
        "if it has one, add rope_theta"
    )


def check_model(config: Config) -> None:
    """Refuse a model that has no RoPE, or one that we cannot give."""
    top, family = config.top, config.family
    if family.refusal:
        refuse(*_naming_key(config), family.refusal, family.cure or _BY_HAND)
    stated = {**family.defaults, **top}
    for key in ("position_embedding_type", "position_embeddings_type"):
        if key in stated and not about_rope(str(stated[key])):
            raise ValueError(f"config's {key} is {brief(stated[key])}, so it has no RoPE")
    for key in _SWITCHES:
        if stated.get(key) is False:
            raise ValueError(f"config's {key} is False, so it has no RoPE")
    if top.get("alibi"):
        raise ValueError("config sets alibi=True, so it has no RoPE; use sinpe_fast.alibi")
    if family.no_rope:
        key, name = _naming_key(config)
        raise ValueError(
            f"config's {key} is {brief(name)}, a model that has no RoPE whatever its other keys "
            f"say; if your code adds one, remove {key} and state rope_theta"
        )
    zero = top.get("qk_rope_head_dim") == 0
    if zero or top.get("mla_use_nope"):
        key = "qk_rope_head_dim" if zero else "mla_use_nope"
        raise ValueError(
            f"config's {key} is {brief(top[key])}, so it has no RoPE; "
            f"if your code applies one, remove {key}"
        )
    if family is families.UNKNOWN and not stated_rope_keys(top):
        _check_silent(config)


def check_params_json(config: Config, pairing: str | None) -> None:
    """Refuse a scaling that the file does not spell out, or a pairing that it cannot tell."""
    for key in ("yarn", "use_scaled_rope"):
        if value := config.top.get(key):
            refuse(key, value, "a params.json leaves its scaling to the code", _USE_CONFIG_JSON)
    if config.model_type is not None and pairing is None:
        raise ValueError(
            f"config sets dim={brief(config.top['dim'])} as a params.json does, and also "
            f"model_type={brief(config.model_type)}; pass pairing='interleaved' for the makers' "
            "own weights, or pairing='half' for weights converted for transformers"
        )


def check_values(config: Config, stated: ConfigValues) -> None:
    """Refuse a config that leaves out, or disputes, a value that we would have to guess."""
    top, family = config.top, config.family
    for key in family.needs:
        if not stated.get(key) and not (key == "rope_parameters" and stated.get("rope_scaling")):
            raise ValueError(
                f"config has no {family.spells.get(key, key)!r}, and its model has no one default "
                "for it; add that key"
            )
    for key in ("rope_theta", "partial_rotary_factor"):
        given = {name: top[name] for name in SPELLINGS[key] if top.get(name) is not None}
        if len(given) > 1 and any(value != given[min(given)] for value in given.values()):
            raise ValueError(f"config sets {brief(given)}, which mean the same; keep the right one")
    rotary_dim = top.get("rotary_dim")
    if family.disputes_rotary_dim and rotary_dim and not stated.get("partial_rotary_factor"):
        why = "transformers ignores rotary_dim, so the width is in doubt"
        refuse("rotary_dim", rotary_dim, why, "set partial_rotary_factor")
    # DBRX's makers keep the base here, and transformers does not look.
    if isinstance(inner := top.get("attn_config"), Mapping):
        base = stated.get("rope_theta", family.defaults.get("rope_theta"))
        if inner.get("rope_theta", base) != base:
            raise ValueError(
                f"config's attn_config sets rope_theta={brief(inner['rope_theta'])}, but "
                f"transformers would use {brief(base)}; set rope_theta to the right one in both"
            )


def check_top_keys(config: Config, values: ConfigValues, rule: AxisRule | None) -> None:
    """Refuse a key about RoPE, at the top of the config, that nothing here reads."""
    nameless = config.family is families.UNKNOWN and config.model_type is None
    for key, value in config.top.items():
        known = key in _KNOWN_AT_TOP or (key == "axes_dims_rope" and rule is axes.listed)
        if known or not about_rope(str(key)):
            continue
        if _matters(key, value) and not _changes_nothing(key, value, values):
            diffusers = nameless and ("axes" in key or "attention_head_dim" in config.top)
            refuse(key, value, "a diffusers config needs its _class_name" if diffusers else "")


def check_parameters(config: Config, parameters: Json, kind: str, rule: AxisRule | None) -> None:
    """Refuse a parameter that neither the kind of scaling nor the axis rule reads."""
    for key, value in parameters.items():
        if not _matters(key, value):
            continue
        if key in _MROPE_KEYS or (key in SPELLINGS["rope_type"] and value == "mrope"):
            if rule not in axes.BY_SECTION:
                why = f"we know no such M-RoPE for model_type {brief(config.model_type)}"
                cure = "remove it for text alone, or build Rope(head_dim, axes=...)"
                refuse(key, value, why, cure)
        elif key not in _KNOWN_PARAMETERS or scaling.KEYS_OF_ONE_KIND.get(key, kind) != kind:
            refuse(key, value)
