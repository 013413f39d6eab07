"""Find the record of a config's family."""

from collections.abc import Mapping
from typing import Any

from .._inputs.checks import brief
from . import families
from .loading import DIFFUSERS_MARKS
from .record import Family
from .settings import Settings, about_rope

UNKNOWN = Family()


def _of_diffusers(name: Any) -> Family:
    if not isinstance(name, str):
        raise TypeError(f"config's _class_name must be a string, got {brief(name)}")
    if name in families.DIFFUSERS:
        return families.DIFFUSERS[name]
    raise ValueError(
        f"config's _class_name is {brief(name)}, a diffusers class that from_config does not know; "
        "if it has a RoPE, build Rope.axial(widths, base=..., pairing=...) from its code's values"
    )


def _of_whole_model(name: str, config: Mapping[str, Any]) -> Family:
    """Older files give a part the model_type of the whole, or save the text part at the top."""
    if "patch_size" in config and "vocab_size" not in config:
        return families.TRANSFORMERS.get(f"{name}_vision", UNKNOWN)
    if "num_attention_heads" not in config:
        return UNKNOWN
    text = families.TEXT_PARTS.get(name, f"{name}_text")
    return families.TRANSFORMERS.get(text, UNKNOWN)


def _adds_rope(config: Mapping[str, Any]) -> bool:
    """Whether it is a variant with code of its own, under the name of a model with no RoPE."""
    return "auto_map" in config or about_rope(str(config.get("position_embedding_type")))


def is_params_json(config: Mapping[str, Any], family: Family) -> bool:
    """Whether `dim` is its width, as in the files of Meta's and Mistral's own code."""
    if config.get("dim") is None or Settings(config).get("hidden_size") is not None:
        return False
    return "n_heads" in config or "hidden_size" in family.defaults


def _by_name(config: Mapping[str, Any], name: str | None) -> Family:
    if name in families.TRANSFORMERS:
        return families.TRANSFORMERS[name]
    if config.get("_class_name") is not None:
        return _of_diffusers(config["_class_name"])
    if name in families.WITHOUT_ROPE and not _adds_rope(config):
        return families.NO_ROPE
    if mark := next((key for key in DIFFUSERS_MARKS if config.get(key) is not None), None):
        raise ValueError(
            f"config sets {mark}={brief(config[mark])}, so it is from diffusers, but it has no "
            "_class_name; add the name of the model's class, or build Rope.axial(widths)"
        )
    if name is None:
        return families.PARAMS_JSON if is_params_json(config, UNKNOWN) else UNKNOWN
    return _of_whole_model(name, config)


def identify(config: Mapping[str, Any]) -> Family:
    name = config["model_type"]
    if name and name not in families.TRANSFORMERS:
        name = name.strip().lower()  # or "Cohere" would pass for an unknown family
    family = _by_name(config, name)
    if config.get("use_mla") is False:
        # DeepSeek's multimodal models save the same pair of keys under other names, or none.
        zero = config.get("qk_rope_head_dim") == 0
        if name == "deepseek_v2" or (zero and family is UNKNOWN):
            return families.WITHOUT_MLA
        if zero and "qk_rope_head_dim" not in family.defaults and family.pairing == "half":
            return family._replace(ignores=(*family.ignores, "qk_rope_head_dim"))
    return family
