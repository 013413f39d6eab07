"""Put the keys that only a model's makers use into the keys that transformers would use."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .._inputs import checks
from .._inputs.checks import brief
from .layer_types import FULL, LINEAR, SLIDING
from .settings import PARAMETER_DICTS, ConfigValues, Json, dict_at, is_nested


class Translated(NamedTuple):
    top: Json
    #: If its types of layer differ in more than their parameters, the keys that each replaces.
    by_type: Mapping[str, Json] = {}


#: Takes a copy of the config's top level, which it may change.
Dialect = Callable[[dict[str, Any]], Translated]


def _disagreement(key: str, value: object, other_key: str, other: object) -> ValueError:
    return ValueError(
        f"config sets {key}={brief(value)} and {other_key}={brief(other)}, which disagree; "
        "remove the wrong one"
    )


def _scale(top: dict[str, Any], key: str, value: object, kind: str, factor: float | None) -> None:
    """State the scaling that the makers' `key` stands for."""
    for name in PARAMETER_DICTS:
        stated = ConfigValues(dict_at(top, name))
        found = stated.get("rope_type", "default"), stated.get("factor")
        if found not in (("default", None), (kind, factor)):
            raise _disagreement(key, value, name, top[name])
    scaling = {"rope_type": kind, "type": kind, "factor": factor}
    top["rope_scaling"] = {**dict_at(top, "rope_scaling"), **scaling}


def internlm(top: dict[str, Any]) -> Translated:
    """`rotary` holds the base and the kind."""
    if not isinstance(rotary := top.get("rotary"), Mapping):
        return Translated(top)
    if rotary.keys() - {"base", "type", "scaling_factor"}:
        return Translated(top)  # it stays unread, so it is refused
    del top["rotary"]
    base = checks.positive("config's rotary['base']", rotary.get("base"))
    if top.setdefault("rope_theta", base) != base:
        raise _disagreement("rotary", rotary, "rope_theta", top["rope_theta"])
    kind = checks.choice("type of config's rotary", rotary.get("type"), ("origin", "dynamic"))
    if kind == "origin":
        _scale(top, "rotary", rotary, "default", None)
    else:
        name, factor = "config's rotary['scaling_factor']", rotary.get("scaling_factor", 1)
        _scale(top, "rotary", rotary, "dynamic", checks.positive(name, factor))
    return Translated(top)


def qwen(top: dict[str, Any]) -> Translated:
    """`use_dynamic_ntk` turns on a kind of its own, and is true by default."""
    if ConfigValues(top).flag("use_dynamic_ntk", True):
        _scale(top, "use_dynamic_ntk", True, "qwen_dynamic", None)
    top.pop("use_dynamic_ntk", None)
    return Translated(top)


def minicpm(top: dict[str, Any]) -> Translated:
    """Its longrope picks the factors once, for a table as long as the model's whole context."""
    for name in PARAMETER_DICTS:
        if "long_factor" in (parameters := dict_at(top, name)):
            values = ConfigValues(top, parameters)
            context = values.count("max_position_embeddings")
            if context > values.count("original_max_position_embeddings"):
                top[name] = {**parameters, "short_factor": parameters["long_factor"]}
    return Translated(top)


def nomic(top: dict[str, Any]) -> Translated:
    """`rotary_scaling_factor` turns on dynamic NTK, which counts from `max_trained_positions`."""
    key = "rotary_scaling_factor"
    if factor := top.pop(key, None):
        _scale(top, key, factor, "dynamic", checks.positive(f"config's {key}", factor))
    parameters = ConfigValues(*(dict_at(top, name) for name in PARAMETER_DICTS))
    if parameters.get("rope_type") == "dynamic":
        # Only transformers' spelling counts from max_position_embeddings.
        usual = None if factor else top.get("max_position_embeddings")
        values = ConfigValues(top, {"max_trained_positions": usual or 2048})
        top["max_position_embeddings"] = values.count("max_trained_positions")
    return Translated(top)


def mimo(top: dict[str, Any]) -> Translated:
    """The keys of the sliding layers start with `swa_`."""
    if top.get("swa_rope_theta") is not None:
        base = ConfigValues(top).positive("swa_rope_theta")
        parameters = dict_at(top, "rope_parameters")
        if not is_nested(parameters):
            parameters = {**parameters, **dict_at(top, "rope_scaling")}
            # A scaling stays beside the layer types, where it is refused for naming none.
            top["rope_scaling"] = parameters if "factor" in parameters else None
            sliding = {**parameters, "rope_theta": base}
            top["rope_parameters"] = {FULL: parameters, SLIDING: sliding}
        elif dict_at(parameters, SLIDING).get("rope_theta") != base:
            raise _disagreement("swa_rope_theta", base, "rope_parameters", parameters)
        del top["swa_rope_theta"]
    if top.get("swa_head_dim") is None:
        return Translated(top)
    head = ConfigValues(top).count("swa_head_dim")
    return Translated(top, {FULL: {}, SLIDING: {"head_dim": head}})


def ring(top: dict[str, Any]) -> Translated:
    """Ring 2.5 turns part of each head in its linear layers, beside its latent attention.

    Its successor has the same model_type, but linear layers of another kind (KDA) without RoPE.
    """
    has_kda = any("kda" in str(key).split("_") for key in top)
    values = ConfigValues(dict_at(top, "rope_parameters"), top)
    if has_kda or values.get("partial_rotary_factor", top.get("rotary_dim")) is None:
        return Translated(top)
    return Translated(top, {FULL: {}, LINEAR: {"qk_rope_head_dim": 0, "rope_interleave": False}})


def ring_linear(top: dict[str, Any]) -> Translated:
    """The linear layers have RoPE too, in heads that share out the hidden size."""
    return Translated(top, {FULL: {}, LINEAR: {"head_dim": None}})


def baichuan(top: dict[str, Any]) -> Translated:
    """Only the size tells the models with RoPE from those with ALiBi."""
    if (size := ConfigValues(top).count("hidden_size")) != 4096:
        raise ValueError(
            f"config's hidden_size is {size}, but only Baichuan 7B, of size 4096, has a RoPE; "
            "for Baichuan 13B, use sinpe_fast.alibi"
        )
    return Translated(top)
