"""Read the RoPE of a Hugging Face config, in old and new spellings, without transformers."""

from collections.abc import Mapping
from typing import Any

from ..._inputs import checks
from . import families, refusals, scaling
from .settings import Settings, load

_ORIGINAL = "original_max_position_embeddings"


def _layer_sets(config: dict[str, Any], outer: Settings) -> dict[str | None, Any]:
    """Return the RoPE parameters by layer type, or under None if all layers share them."""
    key = "rope_scaling" if config.get("rope_scaling") else "rope_parameters"
    saved = config.get(key) or outer.get("rope_scaling") or {}
    if not isinstance(saved, Mapping):
        raise TypeError(f"config's {key} must be a dict, got {checks.brief(saved)}")
    sliding = families.SLIDING.get(config.get("model_type", ""))
    sliding = sliding or next(
        (
            rule
            for rule in families.SLIDING.values()
            if rule[0] != "rope_theta" and config.get(rule[0])
        ),
        None,
    )
    sets: dict[str | None, Any]
    if any(isinstance(value, Mapping) for value in saved.values()):
        # transformers reads `truncate` only beside the layer types, never within one.
        shared = {"truncate": saved.get("truncate")}
        sets = {
            name: {**part, **shared} for name, part in saved.items() if isinstance(part, Mapping)
        }
    else:
        flat = {**saved, _ORIGINAL: config.get(_ORIGINAL) or saved.get(_ORIGINAL)}
        if not sliding:
            return {None: flat}
        sets = {
            "full_attention": flat,
            "sliding_attention": flat if sliding[1] else {},
        }
    if sliding and "sliding_attention" in sets:
        sets["sliding_attention"] = {"rope_theta": outer.get(sliding[0])} | sets[
            "sliding_attention"
        ]
    return sets


def _parameters(config: dict[str, Any], outer: Settings, layer_type: Any) -> Mapping[str, Any]:
    sets = _layer_sets(config, outer)
    first: Mapping[str, Any] = next(iter(sets.values()))
    if None in sets:
        return first
    names = [str(name) for name in sets]
    if layer_type is not None:
        chosen: Mapping[str, Any] = sets[checks.choice("layer_type", layer_type, names)]
        return chosen
    if len({_meaning(parameters, outer) for parameters in sets.values()}) > 1:
        raise ValueError(f"config's RoPE differs by layer; pass layer_type, one of {names}")
    return first


def _meaning(parameters: Mapping[str, Any], outer: Settings) -> str:
    filled = {"rope_theta": outer.get("rope_theta"), "rope_type": "default"}
    return repr(sorted((filled | {k: v for k, v in parameters.items() if v is not None}).items()))


def _widths(settings: Settings, saved: Settings) -> tuple[int, int]:
    """Return the head's width and the rotary width."""
    if settings.get("qk_rope_head_dim"):  # latent attention turns this part of a head by itself
        return (checks.width("config's qk_rope_head_dim", settings.count("qk_rope_head_dim")),) * 2
    if settings.get("head_dim") is not None:
        head = settings.count("head_dim")
    else:
        head = settings.count("hidden_size") // settings.count("num_attention_heads")
    checks.width("config's head_dim", head)
    rotary = int(head * settings.positive("partial_rotary_factor", 1.0))
    if settings.get("rotary_dim") is not None and saved.get("partial_rotary_factor") is None:
        rotary = settings.count("rotary_dim")
    if rotary % 2 or not 2 <= rotary <= head:
        raise ValueError(
            f"config gives a rotary width of {rotary} in heads of {head}, but it must be even "
            "and fit the head; check head_dim, partial_rotary_factor and rotary_dim"
        )
    return head, rotary


def _pairing(family: str | None, settings: Settings) -> str:
    interleaved = family in families.INTERLEAVED
    if settings.get("rope_interleaved") and not interleaved:
        raise ValueError(
            "config sets rope_interleaved=True, which transformers ignores; "
            "pass pairing='half' to match it, or pairing='interleaved'"
        )
    for key in ("rope_interleave", "rotary_emb_interleaved"):
        interleaved = settings.flag(key, interleaved)
    return "interleaved" if interleaved else "half"


def _kind(family: str | None, parameters: Mapping[str, Any]) -> str:
    kind = Settings(parameters).get("rope_type")
    if kind is None and parameters.get("factor") not in (None, 1):
        factor = checks.brief(parameters["factor"])
        raise ValueError(f"config sets factor={factor} but no rope_type; add one")
    kind = "default" if kind is None else str(kind)
    kind = families.KIND_ALIASES.get(family or "", {}).get(kind, kind)
    if kind not in scaling.KINDS:
        refusals.refuse("rope_type", kind, "" if kind == "mrope" else f"known: {[*scaling.KINDS]}")
    return kind


def read(source: Any, length: Any, pairing: Any, layer_type: Any) -> dict[str, Any]:
    """Return the arguments that set up a config's Rope."""
    config = load(source)
    family = config.get("model_type")
    if not isinstance(family, str | None):
        raise TypeError(f"config's model_type must be a string, got {checks.brief(family)}")
    defaults = families.DEFAULTS.get(family or "", {})
    # Other parts of a model use the scaling keys' names too, so they count only in their dict.
    top = {key: value for key, value in config.items() if key not in (*scaling.KEYS, "type")}
    parameters = _parameters(config, Settings(top, defaults), layer_type)
    settings = Settings({**parameters, "max_position_embeddings": None}, top, defaults)
    kind = _kind(family, parameters)
    refusals.check(config, parameters, settings)
    if length is None and kind in scaling.NEED_LENGTH:
        raise ValueError(
            f"the frequencies of {kind} RoPE depend on the sequence's length; pass length"
        )
    length = 0 if length is None else checks.size("length", length, least=1)
    saved = Settings(parameters, top)
    if saved.get("rope_theta") is None and "rope_theta" in (*parameters, *top):
        raise ValueError("config's rope_theta is null; give it the model's base")
    head, rotary = _widths(settings, saved)
    scaled = scaling.KINDS[kind](settings, settings.positive("rope_theta", 10000.0), rotary, length)
    pairing = _pairing(family, settings) if pairing is None else pairing
    return {"head_dim": head, "rotary_dim": rotary, "pairing": pairing, **scaled._asdict()}
