"""Refuse a key about RoPE that nothing reads, whatever its value."""

import numbers
import re
from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from .._inputs.checks import brief
from . import axes, families, pairings, scaling
from .axes import AxisRule
from .layers import Layer
from .loading import Config
from .refusals import BY_HAND, SCHEME_KEYS, SWITCHES, refuse
from .settings import (
    PARAMETER_DICTS,
    SPELLINGS,
    ConfigValues,
    Json,
    dict_at,
    hints_at_rope,
    is_nested,
)

_FLAG = (bool, np.bool_)
_NUMBERS = (
    *(*SPELLINGS["rope_theta"], *SPELLINGS["partial_rotary_factor"]),
    *(sliding.base_key for sliding in families.SLIDING),
    *("rotary_dim", "qk_rope_head_dim", "no_rope_layer_interval"),
)
#: The keys that a config may have at its top, with the types of their values.
_TOP: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(_NUMBERS, numbers.Real),
    **dict.fromkeys(PARAMETER_DICTS, object),  # these are checked as they are read
    **dict.fromkeys((*pairings.KEYS, *SWITCHES), _FLAG),
    # These are for the caller to apply.
    **dict.fromkeys(("rotary_value", "indexer_rope_interleave"), _FLAG),
    "no_rope_layers": (list, tuple),
}
_PARAMETERS = {
    *scaling.KEYS,
    *SPELLINGS["rope_type"],
    *("rope_theta", "partial_rotary_factor", "max_position_embeddings"),
    *("finetuned", "llama_4_scaling_beta"),  # neither changes the rotation
}
_MROPE_KEYS = ("mrope_section", "mrope_interleaved", "interleaved")
_HARMLESS_AT_ONE = {"rotary_scaling_factor", "rope_ratio", "attn_factor", "extrapolation_factor"}
# Any other key may mean something when it is false, as `is_neox_style` does.
_HARMLESS_IF_FALSE = {
    *("use_mrope", "use_dynamic_ntk", "use_scaled_rope", "fuse_rope", "apply_rope_fusion"),
    *_MROPE_KEYS,
}
_PLAIN_SCHEMES = ("rope", "rotary", *pairings.SCHEMES)
# A dict with such a name holds settings of the model's own attention, and not another model.
_OF_ATTENTION = re.compile(r"(^|_)(attn|attention|pos|position|positional)(_|$)")


def _refuse(key: str, value: object, why: str = "") -> NoReturn:
    refuse(key, value, why, f"remove it if the model's code ignores it, or {BY_HAND}")


def _matters(config: Config, key: str, value: object) -> bool:
    if value is False:
        return not config.proven and key not in _HARMLESS_IF_FALSE
    return value is not None and (key not in _HARMLESS_AT_ONE or value != 1)


def _changes_nothing(key: str, value: object, values: ConfigValues) -> bool:
    if key == "layer_rope_theta":  # 0 marks a layer without RoPE
        return isinstance(value, list) and all(x in (0, values.get("rope_theta")) for x in value)
    return key == "rope_scaling_layers" and values.get("rope_type", "default") == "default"


def check_top_keys(config: Config, values: ConfigValues, rule: AxisRule | None) -> None:
    """Refuse a key about RoPE, at the top of the config, that nothing here reads."""
    nameless = config.family is families.UNKNOWN and config.model_type is None
    for key, value in config.top.items():
        known = key in _TOP or (key == "axes_dims_rope" and rule is axes.listed)
        if known or not config.suspects(key):
            continue
        if _matters(config, key, value) and not _changes_nothing(key, value, values):
            diffusers = nameless and ("axes" in key or "attention_head_dim" in config.top)
            _refuse(key, value, "a diffusers config needs its _class_name" if diffusers else "")


def check_parameters(config: Config, parameters: Json, kind: str, rule: AxisRule | None) -> None:
    """Refuse a parameter that neither the kind of scaling nor the axis rule reads."""
    for key, value in parameters.items():
        if not _matters(config, key, value):
            continue
        if key in _MROPE_KEYS or (key in SPELLINGS["rope_type"] and value == "mrope"):
            if rule not in axes.BY_SECTION:
                why = f"we know no such M-RoPE for model_type {brief(config.model_type)}"
                cure = "remove it for text alone, or build Rope(head_dim, axes=...)"
                refuse(key, value, why, cure)
        elif key not in _PARAMETERS or scaling.KEYS_OF_ONE_KIND.get(key, kind) != kind:
            _refuse(key, value)


def check_rotary_dim(config: Config, values: ConfigValues, rotary: int) -> None:
    """Refuse a `rotary_dim` that gave way to a fraction."""
    if config.family.disputes_rotary_dim or values.get("qk_rope_head_dim"):
        return
    if (stated := config.top.get("rotary_dim")) not in (None, rotary):
        name, fraction = values.find("partial_rotary_factor")
        raise ValueError(
            f"config sets rotary_dim={brief(stated)}, and {name}={brief(fraction)}, which turns "
            f"{rotary} channels; remove the wrong one"
        )


def check_dropped(config: Config, layer: Layer, kind: str) -> None:
    """Refuse a value that the reading would pass over, though we know its key."""
    parameters = layer.parameters
    _check_overrides(layer)
    for key, value in config.top.items():
        _check_value(str(key), value)
    for name in PARAMETER_DICTS:
        if is_nested(saved := dict_at(config.top, name)):
            _check_nested(name, saved)
    # In a known family's code, the kind that is named picks its own keys and ignores the rest.
    if config.family is families.UNKNOWN or ConfigValues(parameters).get("rope_type") is None:
        for key in scaling.keys_unread_by(kind):
            if parameters.get(key) is not None:
                refuse(key, parameters[key], f"{kind} RoPE has none", "remove it, or set rope_type")


def _check_overrides(layer: Layer) -> None:
    """Refuse what a layer sets for itself in vain, since the config's parameters come first."""
    own, shared = ConfigValues(layer.overrides), ConfigValues(layer.parameters)
    for key in (*PARAMETER_DICTS, "rope_theta", "partial_rotary_factor"):
        name, value = own.find(key)
        if value is not None and (key in PARAMETER_DICTS or shared.get(key, value) != value):
            cure = "remove per_layer_config, and state the values of the layer that you want"
            refuse(f"per_layer_config's {name}", value, cure=cure)


def _check_value(key: str, value: object) -> None:
    if value is None:
        return
    if key in SWITCHES and value is False:  # in one layer, or beside the text part
        _refuse(key, value)
    if not isinstance(value, _TOP.get(key, object)):
        _refuse(key, value, f"we know no such value of type {type(value).__name__}")
    if key in SCHEME_KEYS and str(value) not in _PLAIN_SCHEMES:
        _refuse(key, value, f"known: {[*_PLAIN_SCHEMES]}")
    if isinstance(value, Mapping) and _OF_ATTENTION.search(key) and "model_type" not in value:
        for inner, setting in value.items():
            compared = (key, inner) == ("attn_config", "rope_theta")  # by `check_values`
            names_rope = isinstance(setting, str) and hints_at_rope(setting)
            if setting is not None and (hints_at_rope(str(inner)) or names_rope) and not compared:
                _refuse(f"{key}[{inner!r}]", setting)


def _check_nested(name: str, saved: Json) -> None:
    """Refuse a parameter beside the sets of the layer types, unless it repeats one of theirs."""
    parts = [part for part in saved.values() if isinstance(part, Mapping)]
    for key, value in saved.items():
        if value is None or isinstance(value, Mapping) or key == "truncate":
            continue
        unscaled = key in SPELLINGS["rope_type"] and value == "default"
        if not unscaled and all(part.get(key) != value for part in parts):
            raise ValueError(
                f"config's {name} sets {key}={brief(value)} beside a dict, which we take for the "
                f"parameters of a layer type; move {key} into those that it is for"
            )
    outer = saved.get("truncate") is not False
    if any(part.get("truncate") not in (None, outer) for part in parts):
        raise ValueError(
            f"config's {name} sets truncate={not outer} for a layer type, where transformers "
            "ignores it; remove it, or set it beside the layer types"
        )
