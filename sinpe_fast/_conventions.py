"""A convention is data: its frequencies, and where the sines and cosines go."""

import functools
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _checks, _frequencies, _positions
from ._backends import contract
from ._backends.contract import Array

LAYOUTS = {
    "interleaved": contract.INTERLEAVED,
    "sin_cos": contract.SIN_COS,
    "cos_sin": contract.COS_SIN,
}
ODD_RULES = ("natural", "zero", "round_up")


class Convention(NamedTuple):
    base: float = 10000.0
    layout: str = "interleaved"
    freq_shift: float = 0.0
    odd: str = "natural"
    scale: float = 1.0
    frequencies: tuple[float, ...] | None = None  # replace base and freq_shift


class Sinusoid(NamedTuple):
    """A convention at one width, ready for the kernels."""

    waves: Array
    radians: Array  # per position, for each pair
    layout: int
    width: int  # the channels that hold a sine or a cosine
    dim: int  # those, and a zero column if there is one
    limits: _positions.Limits


def check_frequencies(values: Any) -> tuple[float, ...]:
    array = _positions.as_numbers("frequencies", values)
    if array.ndim != 1:
        raise ValueError(f"frequencies must be a vector, one per pair; got shape {array.shape}")
    array = array.astype(np.float64)
    if not np.isfinite(array).all():
        index = np.argmin(np.isfinite(array))
        where = _arrays.element_name("frequencies", array.shape, index)
        raise ValueError(f"{where} is {array[index]}; frequencies must be finite")
    return tuple(array.tolist())


_CHECKS: dict[str, Any] = {
    "base": _checks.positive,
    "layout": lambda name, value: _checks.choice(name, value, LAYOUTS),
    "freq_shift": _checks.real,
    "odd": lambda name, value: _checks.choice(name, value, ODD_RULES),
    "scale": _checks.real,
    "frequencies": lambda name, value: check_frequencies(value),
}


def override(convention: Convention, keywords: dict[str, Any]) -> Convention:
    """Return the convention with the caller's keywords, checked, in place of its own."""
    given = {key: check(key, keywords[key]) for key, check in _CHECKS.items() if key in keywords}
    for key in ("base", "freq_shift"):
        if key in given and "frequencies" in given:
            raise ValueError(f"frequencies replaces {key}={given[key]}; pass only one of them")
    return convention._replace(**given)


def from_frequencies(
    frequencies: Iterable[Decimal], width: int, dim: int, layout: int, scale: float = 1.0
) -> Sinusoid:
    waves, radians = _frequencies.prepare(frequencies, (width + 1) // 2, scale)
    return Sinusoid(
        waves, radians, layout, width, dim, _positions.Limits(_frequencies.reach(radians))
    )


@functools.lru_cache(maxsize=64)
def sinusoid(convention: Convention, dim: int) -> Sinusoid:
    base, layout, shift, odd, scale, explicit = convention
    width = dim - dim % 2 if odd == "zero" else dim
    ladder_width = dim + dim % 2 if odd == "round_up" else width
    pairs = (width + 1) // 2
    if explicit is None:
        if pairs > 1 and shift >= ladder_width / 2:
            raise ValueError(
                f"freq_shift is {shift}, but width {dim} needs it below {ladder_width / 2}"
            )
        frequencies = _frequencies.ladder(base, ladder_width, shift)
    elif len(explicit) == pairs:
        frequencies = map(_frequencies.exact, explicit)
    else:
        raise ValueError(
            f"frequencies has {len(explicit)} values, but width {dim} needs {pairs}, one per pair"
        )
    return from_frequencies(frequencies, width, dim, LAYOUTS[layout], scale)
