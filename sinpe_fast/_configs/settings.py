"""Read a config's values under any of their spellings."""

import re
from collections.abc import Mapping
from typing import Any

from .._inputs import checks

#: A config, or a dict in one, as the user gave it. Its values are not yet checked.
Json = Mapping[str, Any]

_ABOUT_ROPE = re.compile(r"(^|_)(m?rope|rotary|ntk|axes_dims?)(_|$)")
_HINTS_AT_ROPE = re.compile(
    r"(^|_)((long|[imx]|\dd)?ropes?(\dd)?|rotary\w*|ntk|yarn|xpos|theta|neox_style|inv_freq)(_|$)"
    r"|(^|_)pos(ition(al)?)?_(emb(ed(ding)?s?)?|encoding)_base$"
)
_BETWEEN_WORDS = re.compile(r"\W|(?<=[a-z])(?=[A-Z])")

#: The new and the old key of a RoPE's parameters.
PARAMETER_DICTS = ("rope_parameters", "rope_scaling")

#: Each key's names, in order of precedence. The first is the one that we use.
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


def about_rope(word: str) -> bool:
    return _ABOUT_ROPE.search(word) is not None


def hints_at_rope(key: str) -> bool:
    """Return whether a key may bear on RoPE, in any case and with any separator."""
    words = _BETWEEN_WORDS.sub("_", key.replace("RoPE", "Rope")).lower()
    return about_rope(words) or _HINTS_AT_ROPE.search(words) is not None


def dict_at(saved: Json, key: str) -> Json:
    if not isinstance(value := saved.get(key) or {}, Mapping):
        raise TypeError(f"config's {key} must be a dict, got {checks.brief(value)}")
    return value


def is_nested(parameters: Json) -> bool:
    """Return whether there is a set of parameters for each layer type."""
    return any(isinstance(value, Mapping) for value in parameters.values())


def stated_rope_keys(saved: Json) -> list[str]:
    """Return the keys about RoPE that are not null, false, zero or empty."""
    plain = (type(None), int, float, str, list, Mapping)
    keys = (key for key in saved if about_rope(str(key)))
    return [key for key in keys if not isinstance(saved[key], plain) or saved[key]]


def _whole(name: str, value: object, least: int) -> int:
    if isinstance(value, float) and value.is_integer():  # some writers save 128.0
        value = int(value)
    return checks.size(name, value, least=least)


class ConfigValues:
    """Looks a key up in several mappings in turn. A null counts as absent."""

    def __init__(self, *sources: Json) -> None:
        self._sources = sources

    def find(self, key: str) -> tuple[str, object]:
        """Return the key as the config spells it, and its value."""
        for source in self._sources:
            for name in SPELLINGS.get(key, (key,)):
                if source.get(name) is not None:
                    return name, source[name]
        return key, None

    def get(self, key: str, default: object = None) -> object:
        value = self.find(key)[1]
        return default if value is None else value

    def default(self, key: str) -> object:
        """Return the value in the last mapping, which holds the family's defaults."""
        return self._sources[-1].get(key)

    def _require(self, key: str, default: object = None) -> tuple[str, object]:
        name, value = self.find(key)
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
        return _whole(*self._require(key), least=1)

    def counts(self, key: str) -> list[int]:
        name, items = self._require(key)
        if not isinstance(items, list | tuple) or not items:
            raise ValueError(f"{name} must be a list of integers; got {checks.brief(items)}")
        return [_whole(f"{name}[{k}]", value, least=0) for k, value in enumerate(items)]

    def positives(self, key: str, count: int) -> list[float]:
        name, items = self._require(key)
        if not isinstance(items, list | tuple) or len(items) != count:
            raise ValueError(
                f"{name} must list {count} numbers, one per pair; got {checks.brief(items)}"
            )
        return [checks.positive(f"{name}[{k}]", value) for k, value in enumerate(items)]
