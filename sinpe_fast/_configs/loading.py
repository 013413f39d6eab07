"""Load a config from an object, a dict or a file, and find its text part."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._inputs import checks
from .families import OWN_OUTER_ROPE, TEXT_DEFAULTS, TEXT_PARTS
from .settings import Settings, stated_rope_keys

# Limits, far above any real config.
_MOST_BYTES, _MOST_VALUES, _MOST_DEPTH = 32 << 20, 1 << 20, 64

_TEXT_KEYS = ("text_config", "llm_config", "language_config")
# A model with a RoPE of its own may hold a helper under one of these.
_LESSER_TEXT_KEYS = (
    "thinker_config",
    "llm_cfg",
    "vlm_config",
    "lm_config",
    "language_model_config",
)

#: Under this key, `load` adds the values that a multimodal model gives its text part by default.
OUTER_DEFAULTS = "_outer_defaults"
#: Under this key, it lists the RoPE keys set around a text part, as (part's key, key, value).
OUTER_KEYS = "_outer_keys"
#: diffusers adds these to its configs.
DIFFUSERS_MARKS = ("_class_name", "_diffusers_version", "_use_default_values")


def _read_file(path: Path) -> Any:
    path = path / "config.json" if path.is_dir() else path
    if not path.exists():
        raise FileNotFoundError(
            f"config file {path} does not exist; pass the path of a config.json on this machine"
        )
    with path.open("rb") as file:
        text = file.read(_MOST_BYTES + 1)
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


def _check_size(config: Mapping[str, Any]) -> None:
    level: list[Any] = [config]
    count = 0
    for _ in range(_MOST_DEPTH):
        if (count := count + sum(map(len, level))) > _MOST_VALUES:
            raise _past_limit(f"{_MOST_VALUES} values")
        parts = (part.values() if isinstance(part, Mapping) else part for part in level)
        if not (level := [v for part in parts for v in part if isinstance(v, (dict, list, tuple))]):
            return
    raise _past_limit(f"{_MOST_DEPTH} levels of nesting")


def _is_part(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "__dict__")


def _model_type(config: Mapping[str, Any]) -> str | None:
    name = config.get("model_type")
    if not isinstance(name, str | None):
        raise TypeError(f"config's model_type must be a string, got {checks.brief(name)}")
    return name or None


def load(config: Any, depth: int = 0, implied: str | None = None) -> dict[str, Any]:
    """Return a config's keys; of a multimodal model, those of its text part.

    `implied` is the model_type of a part that does not state one.
    """
    if depth > _MOST_DEPTH:
        raise _past_limit(f"{_MOST_DEPTH} levels of nesting")
    if isinstance(config, str | os.PathLike):
        config = _read_file(Path(config))
    if hasattr(config, "to_dict"):
        config = config.to_dict()
    elif not isinstance(config, Mapping) and hasattr(config, "__dict__"):
        keys = (key for key in dir(config) if not key.startswith("_") or key in DIFFUSERS_MARKS)
        config = {key: getattr(config, key) for key in keys}
    if not isinstance(config, Mapping):
        raise TypeError(
            f"config must be a config object, a dict or a file of one; got {checks.brief(config)}"
        )
    _check_size(config)
    name = _model_type(config) or implied
    stated = [] if name in OWN_OUTER_ROPE else stated_rope_keys(config)
    heads = any(map(Settings(config).get, ("head_dim", "num_attention_heads", "qk_rope_head_dim")))
    for key in _TEXT_KEYS if stated and heads else (*_TEXT_KEYS, *_LESSER_TEXT_KEYS):
        if key in config and _is_part(config[key]):
            part = load(config[key], depth + 1, name and TEXT_PARTS.get(name, f"{name}_text"))
            if config.get("rope_interleave") is False:  # false is a choice of pairing
                stated.append("rope_interleave")
            part[OUTER_KEYS] = [*part.get(OUTER_KEYS, ()), *((key, k, config[k]) for k in stated)]
            return part | {OUTER_DEFAULTS: TEXT_DEFAULTS[name]} if name in TEXT_DEFAULTS else part
    return {**config, "model_type": name}
