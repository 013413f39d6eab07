"""Load a config from an object, a dict or a file, find its text part, and normalise that."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .._inputs import checks
from . import axes, families
from .dialects import Translated
from .identify import DIFFUSERS_MARKS, identify, is_params_json, text_type
from .record import Family
from .settings import (
    PARAMETER_DICTS,
    ConfigValues,
    Json,
    about_rope,
    hints_at_rope,
    stated_rope_keys,
)

# These limits are far above any real config.
_MOST_BYTES, _MOST_VALUES, _MOST_DEPTH = 32 << 20, 1 << 20, 64

_TEXT_KEYS = ("text_config", "llm_config", "language_config")
# These hold the text part only if the top has no RoPE. Otherwise they hold a helper model.
_LESSER_TEXT_KEYS = (
    "thinker_config",
    "llm_cfg",
    "vlm_config",
    "lm_config",
    "language_model_config",
)


class OuterKey(NamedTuple):
    """A RoPE key that a multimodal config sets beside the part that holds its text model."""

    part: str
    key: str
    value: object


class Config(NamedTuple):
    """A model's config, or the text part of a multimodal one."""

    #: The keys at its top level, with those that its family spells its own way renamed.
    top: Json
    model_type: str | None
    family: Family
    is_params_json: bool
    is_text_part: bool
    #: A multimodal model may give its text part other defaults than the family's.
    outer_defaults: Json
    #: See `Translated`.
    by_type: Mapping[str, Json]
    #: The caller checks the result against the model's code. See `read_proven`.
    proven: bool
    outer_keys: tuple[OuterKey, ...] = ()

    def updated(self, changes: Json) -> "Config":
        return self._replace(top={**self.top, **changes})

    def suspects(self, key: object) -> bool:
        """Return whether a key must be read or refused. The proof vouches for a mere hint."""
        return (about_rope if self.proven else hints_at_rope)(str(key))


def _read_file(path: Path) -> object:
    path = path / "config.json" if path.is_dir() else path
    if not path.exists():
        raise FileNotFoundError(
            f"config file {path} does not exist; pass the path of a config.json on this machine"
        )
    with path.open("rb") as file:
        text = file.read(_MOST_BYTES + 1)
    if text.startswith(b"GGUF"):
        raise ValueError(
            f"config file {path} is a GGUF file, which from_config does not read. With its "
            "rope.dimension_count as d and its rope.freq_base as base, build Rope(d, base=base), "
            "or if it has the tensor rope_freqs, Rope(d, frequencies=base ** (-np.arange(0, d, 2) "
            "/ d) / rope_freqs). For the llama architecture, add pairing='interleaved'"
        )
    if len(text) > _MOST_BYTES:
        raise _past_limit(f"{_MOST_BYTES} bytes")
    try:
        return json.loads(text)  # from bytes, json detects a BOM and UTF-16
    except RecursionError:
        raise _past_limit(f"{_MOST_DEPTH} levels of nesting") from None
    except ValueError as error:
        raise ValueError(f"config file {path} is not valid JSON: {error}") from None


def _past_limit(limit: str) -> ValueError:
    return ValueError(f"config is past the limit of {limit}; pass a model's own config.json")


def _check_size(saved: Json) -> None:
    level: list[Collection[object]] = [saved]
    count = 0
    for _ in range(_MOST_DEPTH):
        count += sum(map(len, level))
        if count > _MOST_VALUES:
            raise _past_limit(f"{_MOST_VALUES} values")
        parts = (part.values() if isinstance(part, Mapping) else part for part in level)
        level = [v for part in parts for v in part if isinstance(v, (dict, list, tuple))]
        if not level:
            return
    raise _past_limit(f"{_MOST_DEPTH} levels of nesting")


def _as_mapping(source: object) -> Json:
    if isinstance(source, str | os.PathLike):
        source = _read_file(Path(source))
    if hasattr(source, "to_dict"):
        source = source.to_dict()
    elif not isinstance(source, Mapping) and hasattr(source, "__dict__"):
        keys = (key for key in dir(source) if not key.startswith("_") or key in DIFFUSERS_MARKS)
        source = {key: getattr(source, key) for key in keys}
    if not isinstance(source, Mapping):
        raise TypeError(
            f"config must be a config object, a dict or a file of one; got {checks.brief(source)}"
        )
    _check_size(source)
    return source


def _text_key(saved: Json, has_rope: bool) -> str | None:
    """Return the key under which a multimodal config holds its text part."""
    heads = any(
        map(ConfigValues(saved).get, ("head_dim", "num_attention_heads", "qk_rope_head_dim"))
    )
    for key in _TEXT_KEYS if has_rope and heads else (*_TEXT_KEYS, *_LESSER_TEXT_KEYS):
        if isinstance(saved.get(key), Mapping) or hasattr(saved.get(key), "__dict__"):
            return key
    return None


def _less_plain_rope_keys(saved: Json) -> list[str]:
    """Return the false, zero or oddly named keys, which are no sign of RoPE but may change one."""
    keys = (key for key in saved if saved[key] is not None and hints_at_rope(str(key)))
    stated = stated_rope_keys(saved)
    return [key for key in keys if key not in (*stated, *PARAMETER_DICTS)]


def _respelled(saved: Json, family: Family) -> dict[str, Any]:
    assumed = [key for key, value in family.assumes.items() if saved.get(key) == value]
    top = {key: value for key, value in saved.items() if key not in (*family.ignores, *assumed)}
    if family is families.WITHOUT_MLA and saved.get("head_dim") == saved.get("qk_rope_head_dim"):
        top.pop("head_dim", None)  # transformers copies it from there
    if family.axis_rule in axes.AXIAL and "num_heads" in top:
        top.setdefault("num_attention_heads", top["num_heads"])
    for ours, theirs in family.spells.items():
        if ours != "rope_theta":  # then our name is for something else in this family
            top[ours] = top.pop(theirs, None)
        elif theirs in top and top.setdefault(ours, top[theirs]) == top[theirs]:
            del top[theirs]  # if the two bases differ, this one stays and is refused
    return top


def load(source: object, proven: bool, depth: int = 0, implied: str | None = None) -> Config:
    """Return the config, or the text part if the model is multimodal.

    `implied` is the model_type of a part that does not state one.
    """
    if depth > _MOST_DEPTH:
        raise _past_limit(f"{_MOST_DEPTH} levels of nesting")
    saved = _as_mapping(source)
    name = saved.get("model_type")
    if not isinstance(name, str | None):
        raise TypeError(f"config's model_type must be a string, got {checks.brief(name)}")
    name = name or implied
    stated = [] if name in families.OWN_OUTER_ROPE else stated_rope_keys(saved)
    part = _text_key(saved, has_rope=bool(stated))
    if part is None:
        family = identify(saved, name)
        top = _respelled(saved, family)
        # A patched model runs code in transformers' style, which knows no maker's keys.
        translated = family.dialect(top) if family.dialect and not proven else Translated(top)
        return Config(
            top=translated.top,
            model_type=name,
            family=family,
            is_params_json=is_params_json(saved, family),
            is_text_part=depth > 0,
            outer_defaults={},
            by_type=translated.by_type,
            proven=proven,
        )
    text = load(saved[part], proven, depth + 1, name and text_type(name))
    if name in families.TEXT_DEFAULTS:
        text = text._replace(outer_defaults=families.TEXT_DEFAULTS[name])
    if name not in families.OWN_OUTER_ROPE:
        stated += _less_plain_rope_keys(saved)
    outer_keys = (OuterKey(part, key, saved[key]) for key in stated)
    return text._replace(outer_keys=(*text.outer_keys, *outer_keys))
