"""Load a config, and read its values under any of their spellings."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._inputs import checks

# Limits, far above any real config.
_MOST_BYTES, _MOST_VALUES, _MOST_DEPTH = 32 << 20, 1 << 20, 64

#: Each setting's names, in order of precedence. The first is the one that we use.
SPELLINGS = {
    names[0]: names
    for names in (
        ("rope_theta", "rotary_emb_base", "global_rope_theta", "rotary_embedding_base"),
        ("partial_rotary_factor", "rotary_pct", "rope_pct", "rotary_emb_fraction"),
        ("head_dim", "attention_head_dim", "kv_channels"),
        ("hidden_size", "n_embd", "d_model"),
        ("num_attention_heads", "n_head", "n_heads", "decoder_num_attention_heads"),
        ("max_position_embeddings", "n_positions", "max_seq_len"),
        ("rope_type", "type"),
    )
}


class Settings:
    """Looks a key up in several mappings in turn. A null counts as absent."""

    def __init__(self, *layers: Mapping[str, Any]) -> None:
        self._layers = layers

    def _find(self, key: str) -> tuple[str, Any]:
        for layer in self._layers:
            for name in SPELLINGS.get(key, (key,)):
                if layer.get(name) is not None:
                    return name, layer[name]
        return key, None

    def get(self, key: str, default: Any = None) -> Any:
        value = self._find(key)[1]
        return default if value is None else value

    def _require(self, key: str, default: Any) -> tuple[str, Any]:
        name, value = self._find(key)
        if value is None and default is None:
            raise ValueError(f"config has no {key!r}, which its RoPE needs; add that key")
        return f"config's {name}", default if value is None else value

    def positive(self, key: str, default: float | None = None) -> float:
        return checks.positive(*self._require(key, default))

    def real(self, key: str, default: float) -> float:
        return checks.real(*self._require(key, default))

    def flag(self, key: str, default: bool) -> bool:
        return checks.flag(*self._require(key, default))

    def count(self, key: str) -> int:
        name, value = self._require(key, None)
        whole = isinstance(value, float) and value.is_integer()  # some writers save 128.0
        return checks.size(name, int(value) if whole else value, least=1)

    def positives(self, key: str, count: int) -> list[float]:
        name, values = self._require(key, None)
        if not isinstance(values, list | tuple) or len(values) != count:
            raise ValueError(
                f"{name} must list {count} numbers, one per pair; got {checks.brief(values)}"
            )
        return [checks.positive(f"{name}[{k}]", value) for k, value in enumerate(values)]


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


def load(config: Any, depth: int = 0) -> dict[str, Any]:
    """Return a config's keys; of a multimodal model, those of its text part."""
    if depth > _MOST_DEPTH:
        raise _past_limit(f"{_MOST_DEPTH} levels of nesting")
    if isinstance(config, str | os.PathLike):
        config = _read_file(Path(config))
    if hasattr(config, "to_dict"):
        config = config.to_dict()
    elif not isinstance(config, Mapping) and hasattr(config, "__dict__"):
        config = {key: getattr(config, key) for key in dir(config) if not key.startswith("_")}
    if not isinstance(config, Mapping):
        raise TypeError(
            f"config must be a config object, a dict or a file of one; got {checks.brief(config)}"
        )
    _check_size(config)
    for key in ("text_config", "llm_config", "language_config"):
        if isinstance(part := config.get(key), Mapping) or hasattr(part, "__dict__"):
            return {"model_type": f"{config.get('model_type')}_text"} | load(part, depth + 1)
    return dict(config)
