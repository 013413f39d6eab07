"""Turn a config into the settings of its RoPE: load it, pick its layers, and read each one."""

from .._inputs import checks
from .._interop.float_mode import in_standard_mode
from .._spec import rope_settings
from .._spec.rope_settings import RopeSettings
from . import axes, families, layers, pairings, refusals, scaling, unread
from .axes import AxisRule
from .layers import Layer
from .loading import Config, load
from .record import Family
from .settings import SPELLINGS, ConfigValues, Json

# Other parts of a model use these names too, so they count only among the RoPE's parameters.
_NOT_AT_TOP = {*scaling.KEYS, "type"}
# vLLM and transformers rename these in `rope_type`, and leave `type` as it was.
_SAME_KIND = {"deepseek_yarn": "yarn", "axial": "default"}


def read(source: object, length: object, pairing: str | None, layer_type: object) -> RopeSettings:
    """Return the settings of a config's RoPE. The caller checks `pairing`."""
    return _read(load(source, proven=False), length, pairing, layer_type)


@in_standard_mode
def read_proven(source: object, length: object, layer_type: object) -> RopeSettings:
    """Return checked settings, for a caller that proves them against the model's own code.

    The proof settles what `read` refuses as doubtful: the pairing of an unknown family, which is
    taken to be half, the layer type, and values that transformers drops. A stored patched model
    reads its config here on loading, so what this accepts must stay accepted, with its values.
    """
    found = _read(load(source, proven=True), length, None, layer_type)
    return rope_settings.check(**found._asdict())


def _read(config: Config, length: object, pairing: str | None, layer_type: object) -> RopeSettings:
    refusals.check_model(config)
    if config.is_params_json:
        refusals.check_params_json(config, pairing)
        config = config.updated({"hidden_size": ConfigValues(config.top).count("dim")})
    length = None if length is None else checks.size("length", length, least=1)
    chosen = layers.select(config, layer_type)
    if layer_type is not None and not config.proven:
        refusals.check_layer_type(config, layer_type, chosen[0].type is not None)
    first, *rest = (_read_text(config, layer, length, pairing) for layer in chosen)
    if all(other == first for other in rest):
        return first
    types = [*dict.fromkeys(layer.type for layer in chosen)]
    if len(types) > 1:
        raise ValueError(f"config's RoPE differs by layer; pass layer_type, one of {types}")
    raise ValueError(
        f"config's per_layer_config is {checks.brief(config.top['per_layer_config'])}, so layers "
        "of a type differ; remove it, and set the values of the layer that you want at the top"
    )


def _read_text(
    config: Config, layer: Layer, length: int | None, pairing: str | None
) -> RopeSettings:
    """Read a layer, and refuse a key outside the text part that would give another Rope."""
    found = _read_layer(config, layer, length, pairing)
    for outer in config.outer_keys:
        if outer.key in config.family.ignores or config.top.get(outer.key) == outer.value:
            continue
        try:
            other = layers.overlaid(config, layer, outer)
            same = _read_layer(config, other, length, pairing) == found
        except ValueError:  # the layer was read without this key, so the key is at fault
            same = False
        if not same:
            stated = {key: value for key, value in layer.parameters.items() if value is not None}
            inner = config.top.get(outer.key) or stated or "its defaults"
            raise ValueError(
                f"config sets {outer.key}={checks.brief(outer.value)} beside its {outer.part}, "
                f"which gives another RoPE with {checks.brief(inner)}; put the right value in "
                f"{outer.part}, and remove the outer {outer.key}"
            )
    return found


def _read_layer(
    config: Config, layer: Layer, length: int | None, pairing: str | None
) -> RopeSettings:
    config, family, parameters = config.updated(layer.overrides), config.family, layer.parameters
    top = {key: value for key, value in config.top.items() if key not in _NOT_AT_TOP}
    stated = ConfigValues(parameters, top)
    # transformers reads the model's length only at the top.
    values = ConfigValues(
        {**parameters, "max_position_embeddings": None}, top, config.outer_defaults, family.defaults
    )
    kind, rule = _kind(family, parameters), _axis_rule(config, parameters)
    unread.check_top_keys(config, values, rule)
    if not config.proven:
        unread.check_dropped(config, layer, kind)
    unread.check_parameters(config, parameters, kind, rule)
    refusals.check_values(config, stated)
    if length is None and kind in scaling.NEED_LENGTH:
        raise ValueError(
            f"the frequencies of {kind} RoPE depend on the sequence's length; pass length"
        )
    if stated.get("rope_theta") is None and ("rope_theta" in parameters or "rope_theta" in top):
        raise ValueError("config's rope_theta is null; give it the model's base")

    head, rotary = _widths(values, stated, kind)
    if not config.proven:
        unread.check_rotary_dim(config, values, rotary)
    base = values.positive("rope_theta", 10000.0)
    scaled = scaling.KINDS[kind](values, base, rotary, length or 0)
    dealt = rule(values, base, rotary) if rule else axes.Dealt([])
    factors = scaled.factors
    if family.backward:
        factors = [-factor for factor in factors or [1.0] * (rotary // 2)]
    return RopeSettings(
        head_dim=head,
        rotary_dim=2 * len(dealt.axes) if rule else rotary,
        pairing=pairings.of(config, values) if pairing is None else pairing,
        base=scaled.base,
        gain=scaled.gain,
        factors=tuple(dealt.factors or factors) or None,
        axes=tuple(dealt.axes) or None,
        widths=tuple(dealt.widths) or None,
    )


def _kind(family: Family, parameters: Json) -> str:
    """Return the key of `scaling.KINDS` that the parameters name."""
    keys = [key for key in SPELLINGS["rope_type"] if parameters.get(key) is not None]
    stated = {key: str(parameters[key]) for key in keys}
    aliases = {"mrope": "default", **family.kinds}
    kinds = [aliases.get(name, name) for name in stated.values()]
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
        if family.axis_rule in axes.AXIAL:
            return "default"
        refusals.refuse("rope_type", kind, "each model has its own", "use Rope.axial(widths)")
    if kind not in scaling.KINDS:
        refusals.refuse("rope_type", kind, f"known: {[*scaling.KINDS]}")
    if kind != "default" and family.axis_rule in axes.UNSCALED:
        refusals.refuse("rope_type", kind, "this model has no scaling", "remove the scaling")
    return kind


def _axis_rule(config: Config, parameters: Json) -> AxisRule | None:
    """Return the family's axis rule, or for an unknown family the one that the config names."""
    family = config.family
    key = "mrope_interleaved" if "mrope_interleaved" in parameters else "interleaved"
    in_turns = None
    if parameters.get(key) is not None:
        in_turns = ConfigValues(parameters).flag(key, False)
    names_mrope = "mrope" in (parameters.get("type"), parameters.get("rope_type"))
    if family is families.UNKNOWN and (names_mrope or parameters.get("mrope_section") is not None):
        if in_turns is None and not names_mrope and config.model_type is not None:
            return None  # a section alone does not tell how this model deals its pairs
        return axes.in_turns if in_turns else axes.in_runs
    rule = family.axis_rule
    if in_turns is not None and rule and in_turns != (rule is axes.in_turns):
        why = f"the code of {config.model_type!r} does the opposite"
        refusals.refuse(key, parameters[key], why, "remove it")
    return rule


def _widths(values: ConfigValues, stated: ConfigValues, kind: str) -> tuple[int, int]:
    """Return the head's width and the rotary width."""
    if values.get("qk_rope_head_dim"):  # latent attention turns this part of a head by itself
        width = checks.width("config's qk_rope_head_dim", values.count("qk_rope_head_dim"))
        return width, width
    if values.get("head_dim") is not None:
        head = values.count("head_dim")
    else:
        head = values.count("hidden_size") // values.count("num_attention_heads")
    rotary = checks.width("config's head_dim", head)
    if kind != "proportional":
        rotary = int(head * values.positive("partial_rotary_factor", 1.0))
    if values.get("rotary_dim") is not None and stated.get("partial_rotary_factor") is None:
        rotary = values.count("rotary_dim")
    if rotary % 2 or not 2 <= rotary <= head:
        raise ValueError(
            f"config gives a rotary width of {rotary} in heads of {head}, but it must be even "
            "and fit the head; check head_dim, partial_rotary_factor and rotary_dim"
        )
    return head, rotary
