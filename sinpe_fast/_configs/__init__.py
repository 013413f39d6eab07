"""Read the RoPE of a model's config, in old and new spellings, without transformers."""

from collections.abc import Mapping
from typing import Any

from .._inputs import checks
from . import axes, families, layers, refusals, scaling
from .identify import UNKNOWN, identify, is_params_json
from .loading import OUTER_DEFAULTS, OUTER_KEYS, load
from .record import Family
from .settings import SPELLINGS, Settings

# Other parts of a model use these names too, so they count only among the RoPE's parameters.
_NOT_AT_TOP = {*scaling.KEYS, *scaling.KEYS_OF_ONE_KIND, "type"}
# vLLM and transformers rename these in `rope_type`, and leave `type` as it was.
_SAME_KIND = {"deepseek_yarn": "yarn", "axial": "default"}


def _respelled(config: dict[str, Any], family: Family) -> dict[str, Any]:
    if family is families.WITHOUT_MLA and config.get("head_dim") == config.get("qk_rope_head_dim"):
        config.pop("head_dim", None)  # transformers copies it from there
    for key in family.ignores:
        config.pop(key, None)
    if family.layout in axes.AXIAL and "num_heads" in config:
        config.setdefault("num_attention_heads", config["num_heads"])
    for ours, theirs in family.spells.items():
        config[ours] = config.pop(theirs, None)
    return config


def _widths(settings: Settings, saved: Settings, kind: str) -> tuple[int, int]:
    """Return the head's width and the rotary width."""
    if settings.get("qk_rope_head_dim"):  # latent attention turns this part of a head by itself
        return (checks.width("config's qk_rope_head_dim", settings.count("qk_rope_head_dim")),) * 2
    if settings.get("head_dim") is not None:
        head = settings.count("head_dim")
    else:
        head = settings.count("hidden_size") // settings.count("num_attention_heads")
    rotary = checks.width("config's head_dim", head)
    if kind != "proportional":
        rotary = int(head * settings.positive("partial_rotary_factor", 1.0))
    if settings.get("rotary_dim") is not None and saved.get("partial_rotary_factor") is None:
        rotary = settings.count("rotary_dim")
    if rotary % 2 or not 2 <= rotary <= head:
        raise ValueError(
            f"config gives a rotary width of {rotary} in heads of {head}, but it must be even "
            "and fit the head; check head_dim, partial_rotary_factor and rotary_dim"
        )
    return head, rotary


def _pairing(family: Family, settings: Settings) -> str:
    interleaved = family.pairing == "interleaved"
    if settings.get("rope_interleaved") and not interleaved:
        raise ValueError(
            "config sets rope_interleaved=True, which transformers ignores; "
            "pass pairing='half' to match it, or pairing='interleaved'"
        )
    for key in ("rope_interleave", "rotary_emb_interleaved"):
        interleaved = settings.flag(key, interleaved)
    return "interleaved" if interleaved else "half"


def _kind(family: Family, parameters: Mapping[str, Any]) -> str:
    stated = {
        k: str(parameters[k]) for k in SPELLINGS["rope_type"] if parameters.get(k) is not None
    }
    kinds = [family.kinds.get(name) or scaling.ALIASES.get(name, name) for name in stated.values()]
    if len({_SAME_KIND.get(kind, kind) for kind in kinds}) > 1:
        raise ValueError(
            f"config sets {checks.brief(stated)}, which name different kinds; keep the right one"
        )
    kind = kinds[0] if kinds else "default"
    if kind in ("default", "axial") and parameters.get("factor") not in (None, 1):
        named = " and ".join(f"{key}={checks.brief(name)}" for key, name in stated.items())
        factor = checks.brief(parameters["factor"])
        raise ValueError(
            f"config sets factor={factor} but {named or 'no rope_type'}; "
            "name the kind of scaling in rope_type, or remove factor"
        )
    if kind == "ntk_alpha" and not parameters.get("alpha"):
        return "dynamic"
    if kind == "axial":
        if family.layout in axes.AXIAL:
            return "default"
        refusals.refuse("rope_type", kind, "each model has its own", "use Rope.axial(widths)")
    if kind not in scaling.KINDS:
        refusals.refuse("rope_type", kind, f"known: {[*scaling.KINDS]}")
    if kind != "default" and family.layout in axes.UNSCALED:
        refusals.refuse("rope_type", kind, "this model has no scaling", "remove the scaling")
    return kind


def _layout(name: str | None, family: Family, parameters: Mapping[str, Any]) -> str | None:
    """Return the family's layout of axes; for an unknown family, that which the config names."""
    saved = Settings(parameters)
    key = "mrope_interleaved" if "mrope_interleaved" in parameters else "interleaved"
    stated = None if saved.get(key) is None else "in_turns" if saved.flag(key, False) else "in_runs"
    qwen = "mrope" in (parameters.get("type"), parameters.get("rope_type"))
    if family is UNKNOWN and (qwen or saved.get("mrope_section") is not None):
        return stated or ("in_runs" if qwen or name is None else None)
    if stated and family.layout and (stated == "in_turns") != (family.layout == "in_turns"):
        refusals.refuse(
            key, parameters[key], f"the code of {name!r} does the opposite", "remove it"
        )
    return family.layout


def _read_layer(
    config: dict[str, Any], family: Family, layer: layers.Layer, length: int | None, pairing: Any
) -> dict[str, Any]:
    config, parameters = {**config, **layer.overrides}, layer.parameters
    top = {key: value for key, value in config.items() if key not in _NOT_AT_TOP}
    saved = Settings(parameters, top)
    defaults = config.get(OUTER_DEFAULTS, {}), family.defaults
    settings = Settings({**parameters, "max_position_embeddings": None}, top, *defaults)
    kind, layout = _kind(family, parameters), _layout(config["model_type"], family, parameters)
    refusals.check_keys(config, family, parameters, settings, kind, layout)
    refusals.check_values(config, family, saved)
    if length is None and kind in scaling.NEED_LENGTH:
        raise ValueError(
            f"the frequencies of {kind} RoPE depend on the sequence's length; pass length"
        )
    if saved.get("rope_theta") is None and ("rope_theta" in parameters or "rope_theta" in top):
        raise ValueError("config's rope_theta is null; give it the model's base")
    head, rotary = _widths(settings, saved, kind)
    base = settings.positive("rope_theta", 10000.0)
    found = scaling.KINDS[kind](settings, base, rotary, length or 0)._asdict()
    if family.backward:
        found["factors"] = [-factor for factor in found["factors"] or [1.0] * (rotary // 2)]
    if layout:
        dealt = axes.LAYOUTS[layout](settings, base, rotary)
        found |= dealt._asdict() | {"factors": dealt.factors or found["factors"]}
        rotary = 2 * len(dealt.axes)
    pairing = _pairing(family, settings) if pairing is None else pairing
    return {"head_dim": head, "rotary_dim": rotary, "pairing": pairing, **found}


def _read_text(
    config: dict[str, Any],
    family: Family,
    name: str | None,
    layer: layers.Layer,
    length: int | None,
    pairing: Any,
) -> dict[str, Any]:
    """Read a layer, and refuse a key around the text part that would give another Rope."""
    found = _read_layer(config, family, layer, length, pairing)
    for part, key, value in config.get(OUTER_KEYS, ()):
        if key in family.ignores or config.get(key) == value:
            continue
        try:
            other = layers.overlaid(layer, name, family, key, value)
            same = _read_layer(config, family, other, length, pairing) == found
        except ValueError:
            same = False
        if not same:
            stated = {k: v for k, v in layer.parameters.items() if v is not None}
            inner = config.get(key) or stated or "its defaults"
            raise ValueError(
                f"config sets {key}={checks.brief(value)} beside its {part}, which gives another "
                f"RoPE with {checks.brief(inner)}; put the right value in {part}, and remove the "
                f"outer {key}"
            )
    return found


def read(source: Any, length: Any, pairing: Any, layer_type: Any) -> dict[str, Any]:
    """Return the arguments that set up a config's Rope."""
    config = load(source)
    family = identify(config)
    params_json = is_params_json(config, family)
    config = _respelled(config, family)
    refusals.check_model(config, family)
    if params_json:
        refusals.check_params_json(config, pairing)
        config["hidden_size"] = Settings(config).count("dim")
    length = None if length is None else checks.size("length", length, least=1)
    chosen = layers.select(config, family, Settings(config, family.defaults), layer_type)
    first, *rest = (
        _read_text(config, family, name, layer, length, pairing)
        for name, group in chosen.items()
        for layer in group
    )
    if all(other == first for other in rest):
        return first
    if len(chosen) > 1:
        raise ValueError(f"config's RoPE differs by layer; pass layer_type, one of {[*chosen]}")
    raise ValueError(
        f"config's per_layer_config is {checks.brief(config['per_layer_config'])}, so layers of a "
        "type differ; remove it, and set the values of the layer that you want at the top"
    )
