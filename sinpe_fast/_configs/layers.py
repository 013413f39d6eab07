"""Gather the RoPE parameters and the widths of each type of layer."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from .._inputs import checks
from . import families, scaling
from .layer_types import FULL, SLIDING
from .loading import Config, OuterKey
from .record import Sliding
from .settings import (
    PARAMETER_DICTS,
    SPELLINGS,
    ConfigValues,
    Json,
    dict_at,
    is_nested,
)

_ORIGINAL = "original_max_position_embeddings"
_SCALING_KEYS = {*scaling.KEYS, *SPELLINGS["rope_type"]}
_WIDTH_KEYS = {*SPELLINGS["head_dim"], "hidden_size", "num_attention_heads"}
_SLIDING_BASES = [sliding.base_key for sliding in families.SLIDING]
_ONLY_AT_TOP = ("rotary_dim", "qk_rope_head_dim", "rope_interleave", "rotary_emb_interleaved")
_OF_ANOTHER_PART = re.compile(r"(^|_)(vision|visual|vit|image|img|video|audio|speech)(_|$)")
# These parameters hold under any scaling.
_UNSCALED_KEYS = ("rope_theta", "partial_rotary_factor", "mrope_section", "mrope_interleaved")


class Layer(NamedTuple):
    """What a config says of some layers that are alike."""

    #: It is None if the config has one RoPE for layers of every type.
    type: str | None
    parameters: Json
    #: These replace keys at the top of the config.
    overrides: Json


def select(config: Config, layer_type: object) -> list[Layer]:
    """Return the layers of `layer_type`, or of every type that has RoPE."""
    sets, overrides = _parameters_by_type(config), _overrides_by_type(config)
    if None in sets and overrides:
        sets = dict.fromkeys(overrides, sets[None])
    if layer_type is not None and None not in sets:
        chosen = checks.choice("layer_type", layer_type, [str(name) for name in sets])
        if sets[chosen] is None:
            raise ValueError(f"config's rope_parameters are null for {chosen!r}: it has no RoPE")
        sets = {chosen: sets[chosen]}
    layers = [
        Layer(name, parameters, change)
        for name, parameters in sets.items()
        if parameters is not None
        for change in overrides.get(name, [{}])
    ]
    # A config may hold parameters for a type that none of its layers has.
    if isinstance(types := config.top.get("layer_types"), list):
        return [layer for layer in layers if layer.type in types] or layers
    return layers


def overlaid(config: Config, layer: Layer, outer: OuterKey) -> Layer:
    """Return the layer as it would be if a key from outside the text part applied to it."""
    key, parameters, is_sliding = outer.key, layer.parameters, layer.type == SLIDING
    family = config.family
    if key in PARAMETER_DICTS:
        stated = dict_at({key: outer.value}, key)
        if is_nested(stated):
            parts = [dict_at(stated, name) for name in stated if layer.type in (None, name)]
            stated = next((part for part in parts if not part.items() <= parameters.items()), {})
        elif is_sliding and not (family.sliding and family.sliding.scaled):
            return layer
        if _SCALING_KEYS & stated.keys():
            parameters = {_ORIGINAL: parameters.get(_ORIGINAL), **_without_scaling(parameters)}
        return layer._replace(parameters={**parameters, **stated})
    if key in _SLIDING_BASES:
        changed = layer._replace(parameters={**parameters, "rope_theta": outer.value})
        return changed if is_sliding else layer
    for ours in _UNSCALED_KEYS:
        if key in SPELLINGS.get(ours, (ours,)):
            changed = layer._replace(parameters={**parameters, ours: outer.value})
            return layer if is_sliding else changed
    if key not in _ONLY_AT_TOP and (config.proven or _OF_ANOTHER_PART.search(str(key))):
        return layer
    return layer._replace(overrides={**layer.overrides, key: outer.value})


def _without_scaling(parameters: Json) -> Json:
    return {key: value for key, value in parameters.items() if key not in _SCALING_KEYS}


def _merged(new: Json, legacy: Json) -> Json:
    """Return `rope_parameters` with the scaling of `rope_scaling`. Their other keys must agree."""
    for key in _UNSCALED_KEYS:
        one, other = (
            list(x) if isinstance(x, tuple) else x for x in (new.get(key), legacy.get(key))
        )
        if one is not None and other is not None and one != other:
            raise ValueError(
                f"config sets {key}={checks.brief(one)} in rope_parameters, and "
                f"{checks.brief(other)} in rope_scaling; remove the wrong one"
            )
    return {**_without_scaling(new), **legacy}


def _saved(config: Config, sliding: Sliding | None) -> Json:
    """Return `rope_parameters` and `rope_scaling` as one dict, which may be nested by type."""
    new, legacy = dict_at(config.top, "rope_parameters"), dict_at(config.top, "rope_scaling")
    if not new and config.top.get("rope_scaling") is None:
        return dict_at(config.family.defaults, "rope_scaling")
    if not new or not legacy:
        return legacy or new
    if is_nested(legacy):
        by_type = new if is_nested(new) else {name: new for name in legacy if name != SLIDING}
        return {
            name: _merged(dict_at(by_type, name), part) if isinstance(part, Mapping) else part
            for name, part in legacy.items()
        }
    if not is_nested(new):
        return _merged(new, legacy)
    if not sliding:
        raise ValueError(
            f"config sets rope_scaling={checks.brief(legacy)}, but its rope_parameters differ by "
            "layer type; move the scaling into those that it is for"
        )
    scaled = [FULL, SLIDING] if sliding.scaled else [FULL]
    return {**new, **{name: _merged(dict_at(new, name), legacy) for name in scaled}}


def _check_top(config: Config, saved: Json) -> None:
    """Refuse a value at the top that the parameters contradict. transformers would drop it."""

    def check(name: str, key: str, parts: list[object]) -> None:
        top = config.top.get(name)
        if top is None or (name in config.family.stale and top == config.family.defaults.get(key)):
            return
        inner = [part.get(key) for part in parts if isinstance(part, Mapping)]
        if inner and None not in inner and top not in inner:
            where = " and ".join(source for source in PARAMETER_DICTS if config.top.get(source))
            raise ValueError(
                f"config sets {name}={checks.brief(top)}, and {checks.brief(inner[0])} in "
                f"{where}; remove the wrong one"
            )

    all_parts = [*saved.values()] if is_nested(saved) else [saved]
    for key in ("rope_theta", "partial_rotary_factor"):
        for name in SPELLINGS[key]:
            check(name, key, [saved[FULL]] if FULL in saved else all_parts)
    for name in _SLIDING_BASES:
        check(name, "rope_theta", [saved.get(SLIDING)])


def _parameters_by_type(config: Config) -> dict[str | None, Json | None]:
    """Return each layer type's parameters, or None if it has no RoPE. The key None means all."""
    implied = (sliding for sliding in families.SLIDING if config.top.get(sliding.base_key))
    sliding = config.family.sliding or next(implied, None)
    saved = _saved(config, sliding)
    _check_top(config, saved)
    sets: dict[str | None, Json | None]
    if is_nested(saved):
        # transformers reads `truncate` only beside the layer types, never within one.
        sets = {
            name: None if part is None else {**part, "truncate": saved.get("truncate")}
            for name, part in saved.items()
            if isinstance(part, Mapping) or (part is None and name not in _SCALING_KEYS)
        }
    elif config.family.layered:
        raise ValueError(
            f"a config of model_type {config.model_type!r} must hold a set of rope_parameters "
            "for each layer type; load it with transformers and pass that object"
        )
    else:
        flat = {**saved, _ORIGINAL: config.top.get(_ORIGINAL) or saved.get(_ORIGINAL)}
        if not sliding:
            return {None: flat}
        sets = {FULL: flat, SLIDING: flat if sliding.scaled else {}}
    if sliding and SLIDING in sets:
        base = ConfigValues(config.top, config.family.defaults).get(sliding.base_key)
        sets[FULL] = sets.get(FULL) or {}
        sets[SLIDING] = {"rope_theta": base, **(sets[SLIDING] or {})}
    return sets


def _overrides_by_type(config: Config) -> dict[str | None, list[Json]]:
    """Return, for each layer type, the distinct sets of keys that its layers override."""
    if config.top.get("per_layer_config") is None:
        if config.by_type:
            return {name: [change] for name, change in config.by_type.items()}
        wide = ConfigValues(config.top, config.family.defaults).get("global_head_dim")
        return {} if wide is None else {FULL: [{"head_dim": wide}], SLIDING: [{}]}
    saved, changes = dict_at(config.top, "per_layer_config"), {}
    for index in saved:
        part = dict_at(saved, index)
        if read := {k: v for k, v in part.items() if k in _WIDTH_KEYS or config.suspects(k)}:
            changes[str(index).lstrip("0") or "0"] = read
    if not changes:
        return {}
    types = config.top.get("layer_types")
    listed = types if isinstance(types, list | tuple) else ()
    type_of = {str(number): str(name) for number, name in enumerate(listed)}
    if not changes.keys() <= type_of.keys():
        raise ValueError(
            f"config's per_layer_config changes layers {checks.brief([*changes])}, but its "
            f"layer_types is {checks.brief(types)}; list the type of every layer there"
        )
    found: dict[str | None, dict[str, Json]] = {}
    for number, name in type_of.items():
        change = changes.get(number, {})
        found.setdefault(name, {})[repr(change)] = change  # equal changes are read only once
    return {name: [*ways.values()] for name, ways in found.items()}
