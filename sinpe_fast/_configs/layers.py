"""Gather the RoPE parameters and the widths of each type of layer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._inputs import checks
from . import families, scaling
from .record import Family
from .settings import SPELLINGS, Settings, about_rope

_ORIGINAL = "original_max_position_embeddings"
_FULL, _SLIDING = "full_attention", "sliding_attention"
_SCALING_KEYS = {*scaling.KEYS, *scaling.KEYS_OF_ONE_KIND, *SPELLINGS["rope_type"]}
_WIDTH_KEYS = {*SPELLINGS["head_dim"], "hidden_size", "num_attention_heads"}
_DICTS = ("rope_parameters", "rope_scaling")
_SHARED_KEYS = ("rope_theta", "partial_rotary_factor")
_SLIDING_BASES = [key for key, _ in families.SLIDING]
_PLAIN_KEYS = ("rotary_dim", "qk_rope_head_dim", "rope_interleave", "rotary_emb_interleaved")

Sets = dict[str | None, Mapping[str, Any] | None]


class Layer(NamedTuple):
    parameters: Mapping[str, Any]
    overrides: Mapping[str, Any]  # of the config's other keys


def _dict(config: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    if not isinstance(saved := config.get(key) or {}, Mapping):
        raise TypeError(f"config's {key} must be a dict, got {checks.brief(saved)}")
    return saved


def _is_nested(saved: Mapping[str, Any]) -> bool:
    return any(isinstance(value, Mapping) for value in saved.values())


def _rescaled(new: Mapping[str, Any], legacy: Mapping[str, Any]) -> Mapping[str, Any]:
    """A `rope_scaling` replaces the scaling in `rope_parameters`, and leaves the rest."""
    return {key: value for key, value in new.items() if key not in _SCALING_KEYS} | dict(legacy)


def _merged(new: Mapping[str, Any], legacy: Mapping[str, Any]) -> Mapping[str, Any]:
    for key in (*_SHARED_KEYS, "mrope_section", "mrope_interleaved"):
        one, other = (
            list(x) if isinstance(x, tuple) else x for x in (new.get(key), legacy.get(key))
        )
        if one is not None and other is not None and one != other:
            raise ValueError(
                f"config sets {key}={checks.brief(one)} in rope_parameters, and "
                f"{checks.brief(other)} in rope_scaling; remove the wrong one"
            )
    return _rescaled(new, legacy)


def _saved(config: Mapping[str, Any], sliding: tuple[str, bool] | None) -> Mapping[str, Any]:
    new, legacy = _dict(config, "rope_parameters"), _dict(config, "rope_scaling")
    if not new or not legacy:
        return legacy or new
    if _is_nested(legacy):
        by_type = new if _is_nested(new) else {name: new for name in legacy if name != _SLIDING}
        return {
            name: _merged(_dict(by_type, name), part) if isinstance(part, Mapping) else part
            for name, part in legacy.items()
        }
    if not _is_nested(new):
        return _merged(new, legacy)
    if not sliding:
        raise ValueError(
            f"config sets rope_scaling={checks.brief(legacy)}, but its rope_parameters differ by "
            "layer type; move the scaling into those that it is for"
        )
    scaled = [_FULL, _SLIDING] if sliding[1] else [_FULL]
    return {**new, **{name: _merged(_dict(new, name), legacy) for name in scaled}}


def _check_top(config: Mapping[str, Any], family: Family, saved: Mapping[str, Any]) -> None:
    """Refuse a value at the top that the parameters contradict. transformers would drop it."""
    nested = _is_nested(saved)
    names = {name: key for key in _SHARED_KEYS for name in SPELLINGS[key]}
    for name, key in (names | dict.fromkeys(_SLIDING_BASES, "rope_theta")).items():
        top = config.get(name)
        if top is None or (name in family.stale and top == family.defaults.get(key)):
            continue
        if name in _SLIDING_BASES:
            parts = [saved.get(_SLIDING)]
        else:
            parts = (
                [saved.get(_FULL)] if _FULL in saved else [*saved.values()] if nested else [saved]
            )
        inner = [part.get(key) for part in parts if isinstance(part, Mapping)]
        if inner and None not in inner and top not in inner:
            where = " and ".join(source for source in _DICTS if config.get(source))
            raise ValueError(
                f"config sets {name}={checks.brief(top)}, and {checks.brief(inner[0])} in "
                f"{where}; remove the wrong one"
            )


def _sets(config: Mapping[str, Any], family: Family, outer: Settings) -> Sets:
    """Return the parameters by layer type, or under None if all layers share them."""
    sliding = family.sliding or next((r for r in families.SLIDING if config.get(r[0])), None)
    saved = _saved(config, sliding) or outer.get("rope_scaling") or {}
    _check_top(config, family, saved)
    sets: Sets
    if _is_nested(saved):
        # transformers reads `truncate` only beside the layer types, never within one.
        shared = {"truncate": saved.get("truncate")}
        sets = {
            name: None if part is None else {**part, **shared}
            for name, part in saved.items()
            if isinstance(part, Mapping) or (part is None and name not in _SCALING_KEYS)
        }
    elif family.layered:
        raise ValueError(
            f"a config of model_type {config['model_type']!r} must hold a set of rope_parameters "
            "for each layer type; load it with transformers and pass that object"
        )
    else:
        flat = {**saved, _ORIGINAL: config.get(_ORIGINAL) or saved.get(_ORIGINAL)}
        if not sliding:
            return {None: flat}
        sets = {_FULL: flat, _SLIDING: flat if sliding[1] else {}}
    if sliding and _SLIDING in sets:
        sets[_FULL] = sets.get(_FULL) or {}
        sets[_SLIDING] = {"rope_theta": outer.get(sliding[0]), **(sets[_SLIDING] or {})}
    return sets


def _overrides(
    config: Mapping[str, Any], outer: Settings
) -> dict[str | None, list[dict[str, Any]]]:
    """Return, by layer type, the different ways in which its layers change keys that we read."""
    if config.get("per_layer_config") is None:
        wide = outer.get("global_head_dim")
        return {} if wide is None else {_FULL: [{"head_dim": wide}], _SLIDING: [{}]}
    saved, changes = _dict(config, "per_layer_config"), {}
    for index in saved:
        part = _dict(saved, index)
        if read := {k: v for k, v in part.items() if k in _WIDTH_KEYS or about_rope(str(k))}:
            changes[str(index).lstrip("0") or "0"] = read
    if not changes:
        return {}
    types = config.get("layer_types")
    if not isinstance(types, list | tuple) or not changes.keys() <= set(
        map(str, range(len(types)))
    ):
        raise ValueError(
            f"config's per_layer_config changes layers {checks.brief([*changes])}, but its "
            f"layer_types is {checks.brief(types)}; list the type of every layer there"
        )
    found: dict[str | None, dict[str, dict[str, Any]]] = {}
    for number, name in enumerate(types):
        change = changes.get(str(number), {})
        found.setdefault(str(name), {})[repr(change)] = change
    return {name: [*ways.values()] for name, ways in found.items()}


def overlaid(layer: Layer, name: str | None, family: Family, key: str, value: Any) -> Layer:
    """Return a layer of type `name` as it would be if a key around the text part held for it."""
    parameters, overrides = layer
    if key in _PLAIN_KEYS:
        return Layer(parameters, {**overrides, key: value})
    if key in _DICTS:
        stated = _dict({key: value}, key)
        if _is_nested(stated):
            parts = [_dict(stated, part) for part in stated if name in (None, part)]
            stated = next((part for part in parts if not part.items() <= parameters.items()), {})
        elif name == _SLIDING and not (family.sliding and family.sliding[1]):
            return layer
        if not _SCALING_KEYS & stated.keys():
            return Layer({**parameters, **stated}, overrides)
        return Layer(
            {_ORIGINAL: parameters.get(_ORIGINAL), **_rescaled(parameters, stated)}, overrides
        )
    if key in _SLIDING_BASES and name == _SLIDING:
        return Layer({**parameters, "rope_theta": value}, overrides)
    for ours in (*_SHARED_KEYS, "mrope_section", "mrope_interleaved"):
        if key in SPELLINGS.get(ours, (ours,)) and name != _SLIDING:
            return Layer({**parameters, ours: value}, overrides)
    return layer


def select(
    config: Mapping[str, Any], family: Family, outer: Settings, layer_type: Any
) -> dict[str | None, list[Layer]]:
    """Return the layers of `layer_type`, or of every type that has RoPE, by type."""
    sets, overrides = _sets(config, family, outer), _overrides(config, outer)
    if None in sets and overrides:
        sets = dict.fromkeys(overrides, sets[None])
    if layer_type is not None and None not in sets:
        name = checks.choice("layer_type", layer_type, [str(name) for name in sets])
        if sets[name] is None:
            raise ValueError(f"config's rope_parameters are null for {name!r}: it has no RoPE")
        sets = {name: sets[name]}
    elif isinstance(types := config.get("layer_types"), list) and len(sets) > 1:
        sets = {
            name: part for name, part in sets.items() if name in types and part is not None
        } or sets
    return {
        name: [Layer(parameters, change) for change in overrides.get(name, [{}])]
        for name, parameters in sets.items()
        if parameters is not None
    }
