"""A convention is data: its frequencies, and where the sines and cosines go."""

import functools
from typing import Any, NamedTuple

import numpy as np

from .._backends import contract
from .._backends.contract import Array
from .._inputs import arrays, checks
from .._inputs.positions import Limits, as_numbers
from .frequencies import Exact, exact, in_radians, in_turns, ladder, prepare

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
    turns: Exact  # per position, for each pair
    layout: int
    width: int  # the channels that hold a sine or a cosine
    dim: int  # those, and a zero column if there is one
    limits: Limits

    @property
    def radians(self) -> Array:
        return in_radians(self.turns)


def check_frequencies(values: Any) -> tuple[float, ...]:
    if not checks.is_scalar(values):
        checks.width("the number of frequencies", len(values), most=checks.MOST_WIDTH // 2)
    array = as_numbers("frequencies", values)
    if array.ndim != 1:
        raise ValueError(f"frequencies must be a vector, one per pair; got shape {array.shape}")
    array = array.astype(np.float64)
    if not np.isfinite(array).all():
        index = np.argmin(np.isfinite(array))
        where = arrays.element_name("frequencies", array.shape, index)
        raise ValueError(f"{where} is {array[index]}; frequencies must be finite")
    return tuple(array.tolist())


_CHECKS: dict[str, Any] = {
    "base": checks.positive,
    "layout": lambda name, value: checks.choice(name, value, LAYOUTS),
    "freq_shift": checks.real,
    "odd": lambda name, value: checks.choice(name, value, ODD_RULES),
    "scale": checks.real,
    "frequencies": lambda name, value: check_frequencies(value),
}


def override(convention: Convention, keywords: dict[str, Any]) -> Convention:
    """Return the convention with the caller's keywords, checked, in place of its own."""
    given = {key: _CHECKS[key](key, value) for key, value in keywords.items() if key in _CHECKS}
    for key in ("base", "freq_shift"):
        if key in given and "frequencies" in given:
            raise ValueError(f"frequencies replaces {key}={given[key]}; pass only one of them")
    return convention._replace(**given)


def _from_turns(turns: Exact, width: int, dim: int, layout: int, scale: float = 1.0) -> Sinusoid:
    if scale != 1:
        turns = turns.times(exact([scale] * len(turns.mantissas)))
    waves, reach = prepare(turns)
    return Sinusoid(waves, turns, layout, width, dim, Limits(reach))


@functools.lru_cache(maxsize=64)
def sinusoid(convention: Convention, dim: int) -> Sinusoid:
    base, layout, shift, odd, scale, explicit = convention
    checks.width("the width", dim)
    width = dim - dim % 2 if odd == "zero" else dim
    ladder_width = dim + dim % 2 if odd == "round_up" else width
    pairs = (width + 1) // 2
    if explicit is None:
        if pairs > 1 and shift >= ladder_width / 2:
            raise ValueError(
                f"freq_shift is {shift}, but width {dim} needs it below {ladder_width / 2}"
            )
        frequencies = ladder(base, ladder_width, shift)
    elif len(explicit) == pairs:
        frequencies = in_turns(exact(explicit))
    else:
        raise ValueError(
            f"frequencies has {len(explicit)} values, but width {dim} needs {pairs}, one per pair"
        )
    return _from_turns(frequencies, width, dim, LAYOUTS[layout], scale)


@functools.lru_cache(maxsize=64)
def ladders(
    convention: Convention, widths: tuple[int, ...], factors: tuple[float, ...] | None
) -> Sinusoid:
    """Return the sinusoid of the base's exact ladders at these widths, joined, times `factors`."""
    parts = [ladder(convention.base, width) for width in widths]
    mantissas = [mantissa for part in parts for mantissa in part.mantissas]
    turns = Exact(mantissas, np.concatenate([part.exponents for part in parts]))
    if factors is not None:
        turns = turns.times(exact(factors))
    return _from_turns(turns, sum(widths), sum(widths), LAYOUTS[convention.layout])
