"""Find the record of a config's family."""

from dataclasses import replace

from .._inputs.checks import brief
from . import families, own_code
from .families import UNKNOWN
from .record import Family
from .settings import ConfigValues, Json, about_rope

#: diffusers adds these to its configs.
DIFFUSERS_MARKS = ("_class_name", "_diffusers_version", "_use_default_values")
_BY_TYPE = families.TRANSFORMERS | own_code.OWN_CODE
_TEXT_PARTS = families.TEXT_PARTS | own_code.TEXT_PARTS


def text_type(name: str) -> str:
    """Return the model_type of a multimodal model's text part."""
    return _TEXT_PARTS.get(name, f"{name}_text")


def _of_diffusers(name: object) -> Family:
    if not isinstance(name, str):
        raise TypeError(f"config's _class_name must be a string, got {brief(name)}")
    if name in families.DIFFUSERS:
        return families.DIFFUSERS[name]
    raise ValueError(
        f"config's _class_name is {brief(name)}, a diffusers class that from_config does not know; "
        "if it has a RoPE, build Rope.axial(widths, base=..., pairing=...) from its code's values"
    )


def _of_whole_model(name: str, top: Json) -> Family:
    """Return the family of a vision or text part that carries the whole model's model_type."""
    if "patch_size" in top and "vocab_size" not in top:
        return families.TRANSFORMERS.get(f"{name}_vision", UNKNOWN)
    if "num_attention_heads" not in top:
        return UNKNOWN
    return _BY_TYPE.get(text_type(name), UNKNOWN)


def _adds_rope(top: Json) -> bool:
    """Return whether the config may add a RoPE to a model type that has none."""
    return "auto_map" in top or about_rope(str(top.get("position_embedding_type")))


def is_params_json(top: Json, family: Family) -> bool:
    """Return whether the config calls its width `dim`, as Meta's and Mistral's params.json do."""
    if top.get("dim") is None or ConfigValues(top).get("hidden_size") is not None:
        return False
    return "n_heads" in top or "hidden_size" in family.defaults


def _by_name(top: Json, name: str | None) -> Family:
    if name in _BY_TYPE:
        return _BY_TYPE[name]
    if top.get("_class_name") is not None:
        return _of_diffusers(top["_class_name"])
    if name in families.WITHOUT_ROPE and not _adds_rope(top):
        return families.NO_ROPE
    if mark := next((key for key in DIFFUSERS_MARKS if top.get(key) is not None), None):
        raise ValueError(
            f"config sets {mark}={brief(top[mark])}, so it is from diffusers, but it has no "
            "_class_name; add the name of the model's class, or build Rope.axial(widths)"
        )
    if name is None:
        return families.PARAMS_JSON if is_params_json(top, UNKNOWN) else UNKNOWN
    return _of_whole_model(name, top)


def identify(top: Json, name: str | None) -> Family:
    """Return the family of a config whose model_type is `name`."""
    if name and name not in _BY_TYPE:
        name = name.strip().lower()
    family = _by_name(top, name)
    if top.get("use_mla") is False:
        # DeepSeek's multimodal models save these two keys too, under another model_type or none.
        zero = top.get("qk_rope_head_dim") == 0
        if name == "deepseek_v2" or (zero and family is UNKNOWN):
            return families.WITHOUT_MLA
        if zero and "qk_rope_head_dim" not in family.defaults and family.pairing == "half":
            return replace(family, ignores=(*family.ignores, "qk_rope_head_dim"))
    return family
