"""The scaling kinds. Each says how it changes the base, the frequencies and the gain."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._spec.frequencies import in_radians, ladder
from .._spec.wide import log, power
from .settings import ConfigValues

#: These are refused beside any kind but their own.
KEYS_OF_ONE_KIND = {"short_mscale": "longrope", "long_mscale": "longrope", "alpha": "ntk_alpha"}
_YARNS = ("yarn", "deepseek_yarn")
_READERS = {
    "attention_factor": (*_YARNS, "longrope"),
    **dict.fromkeys(("beta_fast", "beta_slow", "mscale", "mscale_all_dim", "truncate"), _YARNS),
    **dict.fromkeys(("short_factor", "long_factor"), ("longrope",)),
    **dict.fromkeys(("low_freq_factor", "high_freq_factor"), ("llama3",)),
}
#: Every key that a kind reads.
KEYS = ("factor", "original_max_position_embeddings", *_READERS, *KEYS_OF_ONE_KIND)
#: The frequencies of these kinds depend on the sequence's length.
NEED_LENGTH = ("dynamic", "longrope", "qwen_dynamic")


class Scaled(NamedTuple):
    base: float
    factors: Sequence[float] = ()  # if there are any, they multiply the frequencies of `base`
    gain: float = 1.0


def keys_unread_by(kind: str) -> list[str]:
    return [key for key, kinds in _READERS.items() if kind not in kinds]


def _clip(x: float) -> float:
    return min(max(x, 0.0), 1.0)


def _trained_length(values: ConfigValues) -> int:
    original = "original_max_position_embeddings"
    return values.count("max_position_embeddings" if values.get(original) is None else original)


def _stretch(values: ConfigValues) -> float:
    if values.get("factor") is not None:
        return values.positive("factor")
    return values.count("max_position_embeddings") / _trained_length(values)


def _linear(values: ConfigValues, base: float, width: int, length: int) -> Scaled:
    return Scaled(base, [1 / values.positive("factor")] * (width // 2))


def _ntk(base: float, width: int, growth: float) -> Scaled:
    """Raise the base so that the slowest pair turns `growth` times slower."""
    if growth == 1 or width == 2:  # a lone pair's frequency is 1 whatever the base
        return Scaled(base)
    return Scaled(base * power(growth, width / (width - 2)))


def _dynamic(values: ConfigValues, base: float, width: int, length: int) -> Scaled:
    factor, trained = values.positive("factor"), values.count("max_position_embeddings")
    return _ntk(base, width, 1 if length <= trained else factor * length / trained - (factor - 1))


def _qwen_dynamic(values: ConfigValues, base: float, width: int, length: int) -> Scaled:
    """The growth is 1, 3, 7, 15... for up to 1, 2, 4, 8... times the trained length."""
    doublings = ((length - 1) // values.count("seq_length")).bit_length()
    return _ntk(base, width, float(2 ** (doublings + 1) - 1))


def _ntk_alpha(values: ConfigValues, base: float, width: int, length: int) -> Scaled:
    return _ntk(base, width, values.positive("alpha"))


def _proportional(values: ConfigValues, base: float, width: int, length: int) -> Scaled:
    """Take the frequencies of the whole head, and set the slowest ones to zero."""
    share, pairs = values.positive("partial_rotary_factor", 1.0), width // 2
    if not 1 <= (turning := int(share * width // 2)) <= pairs:
        raise ValueError(
            f"config's partial_rotary_factor is {share}, which turns {turning} of {pairs} pairs; "
            "correct it"
        )
    factor = 1 / values.positive("factor", 1.0)
    return Scaled(base, [factor] * turning + [0.0] * (pairs - turning))


def _yarn(values: ConfigValues, base: float, width: int, length: int, vllm: bool = False) -> Scaled:
    stretch, trained = _stretch(values), _trained_length(values)
    if base == 1:
        raise ValueError("config's rope_theta is 1, and yarn divides by its logarithm; correct it")

    def pair_that_turns(key: str, default: float) -> float:
        turns = default if values.get(key) == 0 else values.positive(key, default)
        return width * log(trained / (turns * math.tau)) / (2 * log(base))

    def boost(mscale: float) -> float:
        return 1.0 if stretch <= 1 else 1 + 0.1 * mscale * log(stretch)

    low, high = pair_that_turns("beta_fast", 32), pair_that_turns("beta_slow", 1)
    if values.flag("truncate", True):
        low, high = math.floor(low), math.ceil(high)
    low, high = max(low, 0), min(high, width - 1)
    ramps = [_clip((k - low) / (high - low or 0.001)) for k in range(width // 2)]
    # transformers takes the ratio only if both are set. vLLM always does.
    mscale, overall = values.real("mscale", int(vllm)), values.real("mscale_all_dim", 0)
    gain = boost(mscale) / boost(overall) if vllm or (mscale and overall) else boost(1)
    factors = [1 - ramp + ramp / stretch for ramp in ramps]
    return Scaled(base, factors, values.positive("attention_factor", gain))


def _longrope(values: ConfigValues, base: float, width: int, length: int) -> Scaled:
    stretch, trained = _stretch(values), _trained_length(values)
    short, long = (values.positives(key, width // 2) for key in ("short_factor", "long_factor"))
    gain = math.sqrt(1 + log(stretch) / log(trained)) if stretch > 1 and trained > 1 else 1.0
    factors = [1 / divisor for divisor in (long if length > trained else short)]
    if values.get("short_mscale") is not None or values.get("long_mscale") is not None:
        gains = values.positive("short_mscale"), values.positive("long_mscale")
        return Scaled(base, factors, gains[length > trained])
    return Scaled(base, factors, values.positive("attention_factor", gain))


def _llama3(values: ConfigValues, base: float, width: int, length: int) -> Scaled:
    stretch, trained = values.positive("factor"), _trained_length(values)
    low, high = values.positive("low_freq_factor"), values.positive("high_freq_factor")
    factors = []
    for frequency in in_radians(ladder(base, width)).tolist():
        turns = trained * frequency / math.tau
        kept = _clip((turns - low) / (high - low)) if high > low else float(turns >= low)
        factors.append(kept + (1 - kept) / stretch)
    return Scaled(base, factors)


KINDS: dict[str, Callable[[ConfigValues, float, int, int], Scaled]] = {
    "default": lambda values, base, width, length: Scaled(base),
    "linear": _linear,
    "dynamic": _dynamic,
    "yarn": _yarn,
    "deepseek_yarn": functools.partial(_yarn, vllm=True),
    "longrope": _longrope,
    "llama3": _llama3,
    "proportional": _proportional,
    "ntk_alpha": _ntk_alpha,
    "qwen_dynamic": _qwen_dynamic,
}
