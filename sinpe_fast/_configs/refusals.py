"""Refuse a config that means something other than what we would compute."""

import re
from collections.abc import Mapping
from typing import NoReturn

from .._inputs.checks import brief, choice
from . import families, layer_types, pairings
from .loading import Config
from .own_code import OWN_CODE
from .settings import (
    PARAMETER_DICTS,
    SPELLINGS,
    ConfigValues,
    Json,
    about_rope,
    dict_at,
    stated_rope_keys,
)

#: These say whether a model has a RoPE.
SWITCHES = (
    *("rope", "rotary", "use_rope", "use_mem_rope"),
    *("use_rotary_embedding", "use_rotary_pos_emb"),
)
#: These name a model's scheme of positions.
SCHEME_KEYS = ("position_embedding_type", "position_embeddings_type")
# These keys belong to other position schemes, or to the kinds of model that use them.
_OTHER_SCHEME = re.compile(
    r"type_vocab_size|n_positions|n_ctx|(patch|image|sample)_size|(in|num)_channels|mel_bins"
    r"|alibi|relative|(^|_)rel_|(^|_)pos(_|$)|position|sinusoid|conv_|^num_buckets$"
    r"|^transformers_version$"  # transformers would have saved RoPE keys, had there been any
)
_SIZES = ("head_dim", "hidden_size", "num_attention_heads", "max_position_embeddings")
_USE_CONFIG_JSON = "pass the model's config.json with pairing='interleaved'"
BY_HAND = "build Rope(head_dim, frequencies=...) or Rope.axial from the model's own values"


def refuse(key: str, value: object, why: str = "", cure: str = BY_HAND) -> NoReturn:
    raise ValueError(
        f"config sets {key}={brief(value)}, which from_config does not implement"
        f"{why and f' ({why})'}; {cure}"
    )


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
            if key not in (*PARAMETER_DICTS, *pairings.KEYS):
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
        refuse(*_naming_key(config), family.refusal, family.cure or BY_HAND)
    stated = {**family.defaults, **top}
    for key in SCHEME_KEYS:
        if key in stated and not about_rope(str(stated[key])):
            raise ValueError(f"config's {key} is {brief(stated[key])}, so it has no RoPE")
    for key in SWITCHES:
        if stated.get(key) is False and not config.proven:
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
    if family is families.UNKNOWN and not stated_rope_keys(top) and not config.proven:
        _check_silent(config)


def _has_rope(config: Config, name: str) -> bool:
    """Return whether any layer of this type has RoPE."""
    top, types = config.top, layer_types.listed(config.top)
    for key in ("no_rope_layers", "layer_rope_theta"):  # 0 marks a layer without
        if (marks := layer_types.per_layer(top, key)) and name in types:
            return any(mark for mark, each in zip(marks, types, strict=False) if each == name)
    if name in config.by_type or any(dict_at(top, key).get(name) for key in PARAMETER_DICTS):
        return True
    return name not in layer_types.OTHERS and config.family.rope_in(top, name)


def check_layer_type(config: Config, layer_type: object, has_own_settings: bool) -> None:
    """Refuse a type that the model does not have, or none of whose layers has RoPE."""
    name = layer_types.renamed(layer_type) if isinstance(layer_type, str) else layer_type
    if not has_own_settings:
        listed = dict.fromkeys(layer_types.listed(config.top))
        choice("layer_type", name, [*listed] or [*layer_types.ATTENTION, *layer_types.OTHERS])
    if not _has_rope(config, str(name)):
        raise ValueError(
            f"layer_type is {layer_type!r}, and this model has no RoPE in such layers; skip RoPE "
            "there, or if your code gives them that of the other layers, leave layer_type unset"
        )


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
    # The proof vouches for the usual defaults in a model that brings its own code.
    for key in () if config.proven and config.model_type in OWN_CODE else family.needs:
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
