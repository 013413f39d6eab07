"""A convention is data: its frequencies, and where the sines and cosines go."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from .._backends import contract
from .._backends.contract import Array
from .._caches import cached
from .._inputs import arrays, checks
from .._inputs.positions import Limits, as_numbers
from .._interop import tensors
from .frequencies import Exact, exact, in_radians, in_turns, ladder, prepare, prepare_ladder

Layout: TypeAlias = Literal["interleaved", "sin_cos", "cos_sin"]
OddRule: TypeAlias = Literal["natural", "zero", "round_up"]

LAYOUTS = {
    "interleaved": contract.INTERLEAVED,
    "sin_cos": contract.SIN_COS,
    "cos_sin": contract.COS_SIN,
}
ODD_RULES = get_args(OddRule)


class Convention(NamedTuple):
    base: float = 10000.0
    layout: str = "interleaved"
    freq_shift: float = 0.0
    odd: str = "natural"
    scale: float = 1.0
    frequencies: tuple[float, ...] | None = None  # replace base and freq_shift

    def override(
        self,
        base: Any = None,
        layout: Any = None,
        freq_shift: Any = None,
        odd: Any = None,
        scale: Any = None,
        frequencies: Any = None,
    ) -> "Convention":
        """Return this convention with the caller's keywords, checked. None changes nothing."""
        if base is layout is freq_shift is odd is scale is frequencies is None:
            return self
        result = Convention(
            self.base if base is None else checks.positive("base", base),
            self.layout if layout is None else checks.choice("layout", layout, LAYOUTS),
            self.freq_shift if freq_shift is None else checks.real("freq_shift", freq_shift),
            self.odd if odd is None else checks.choice("odd", odd, ODD_RULES),
            self.scale if scale is None else checks.real("scale", scale),
            self.frequencies if frequencies is None else _check_frequencies(frequencies),
        )
        if frequencies is not None and (base is not None or freq_shift is not None):
            given = f"freq_shift={result.freq_shift}" if base is None else f"base={result.base}"
            raise ValueError(f"frequencies replaces {given}; pass only one of them")
        return result

    def keywords(self) -> dict[str, Any]:
        """Return the keywords that name this convention in a public call."""
        fields = self._asdict()
        if self.frequencies is not None:
            del fields["base"], fields["freq_shift"]
        return fields


class Sinusoid(NamedTuple):
    """A convention at one width, ready for the kernels."""

    waves: Array
    #: Gives the exact turns per position. They are large and seldom needed, so they are not kept.
    turns: Callable[[], Exact]
    layout: int
    width: int  # the channels that hold a sine or a cosine
    dim: int  # those, and a zero column if there is one
    limits: Limits

    @property
    def radians(self) -> Array:
        return _radians(self.turns).copy()

    def whole_pairs(self, layout: int) -> "Sinusoid":
        """Return these frequencies in another layout, each with both its sine and its cosine."""
        width = 2 * self.waves.shape[1]
        return self._replace(layout=layout, width=width, dim=width)


def _check_frequencies(values: Any) -> tuple[float, ...]:
    if not checks.is_scalar(values):
        checks.width("the number of frequencies", len(values), most=checks.MOST_WIDTH // 2)
    for part in values if isinstance(values, list | tuple) else (values,):
        if type(part) is not float:
            tensors.check_setting("frequencies", part)
    array = as_numbers("frequencies", values)
    if array.ndim != 1:
        raise ValueError(f"frequencies must be a vector, one per pair; got shape {array.shape}")
    array = array.astype(np.float64)
    if not np.isfinite(array).all():
        index = np.argmin(np.isfinite(array))
        where = arrays.element_name("frequencies", array.shape, index)
        raise ValueError(f"{where} is {array[index]}; frequencies must be finite")
    return tuple(array.tolist())


@cached
def _radians(turns: Callable[[], Exact]) -> Array:
    return in_radians(turns())


def _turns(convention: Convention, ladder_width: int) -> Exact:
    base, _, shift, _, scale, explicit = convention
    turns = ladder(base, ladder_width, shift) if explicit is None else in_turns(exact(explicit))
    return turns if scale == 1 else turns.times(exact([scale] * len(turns.mantissas)))


@cached
def sinusoid(convention: Convention, dim: int) -> Sinusoid:
    base, layout, shift, odd, scale, explicit = convention
    checks.width("the width", dim)
    width = dim - dim % 2 if odd == "zero" else dim
    ladder_width = dim + dim % 2 if odd == "round_up" else width
    pairs = (width + 1) // 2
    if explicit is None and pairs > 1 and shift >= ladder_width / 2:
        raise ValueError(
            f"freq_shift is {shift}, but width {dim} needs it below {ladder_width / 2}"
        )
    if explicit is not None and len(explicit) != pairs:
        raise ValueError(
            f"frequencies has {len(explicit)} values, but width {dim} needs {pairs}, one per pair"
        )
    turns = functools.partial(_turns, convention, ladder_width)
    is_plain = explicit is None and scale == 1
    waves, reach = prepare_ladder(base, ladder_width, shift) if is_plain else prepare(turns())
    return Sinusoid(waves, turns, LAYOUTS[layout], width, dim, Limits(reach))


def _joined_turns(base: float, widths: tuple[int, ...], factors: tuple[float, ...] | None) -> Exact:
    parts = [ladder(base, width) for width in widths]
    mantissas = [mantissa for part in parts for mantissa in part.mantissas]
    turns = Exact(mantissas, np.concatenate([part.exponents for part in parts]))
    return turns if factors is None else turns.times(exact(factors))


@cached
def ladders(
    convention: Convention, widths: tuple[int, ...], factors: tuple[float, ...] | None
) -> Sinusoid:
    """Return a sinusoid that joins the frequencies of each width, multiplied by `factors`."""
    turns = functools.partial(_joined_turns, convention.base, widths, factors)
    (waves, reach), width = prepare(turns()), sum(widths)
    return Sinusoid(waves, turns, LAYOUTS[convention.layout], width, width, Limits(reach))
