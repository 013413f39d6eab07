"""Frequencies to twice the precision of a double, in the form that the kernels take.

All arithmetic here is decimal, so no libm and no thread's decimal context affects a bit.
"""

import decimal
import math
from collections.abc import Iterable, Iterator
from decimal import Decimal

import numpy as np

from .._backends import contract
from .._backends import numpy as numpy_backend
from .._backends.contract import Array

#: The largest size of a position, an angle or a frequency.
LIMIT = 2.0**53

_CONTEXT = decimal.Context(
    prec=50, rounding=decimal.ROUND_HALF_EVEN, Emin=-9999, Emax=9999, clamp=0, traps=[]
)
_TWO_PI = Decimal("6.28318530717958647692528676655900576839433879875021164194989")
exact = Decimal.from_float


def powers(base: float, exponent: Decimal, count: int) -> Iterator[Decimal]:
    """Yield base^(k * exponent) for k = 0 to count - 1."""
    value = Decimal(1)
    ratio = _CONTEXT.exp(_CONTEXT.multiply(_CONTEXT.ln(exact(base)), exponent))
    for _ in range(count):
        yield value
        value = _CONTEXT.multiply(value, ratio)


def ladder(base: float, width: int, shift: float = 0.0) -> Iterator[Decimal]:
    """Yield base^(-k / (width/2 - shift)) for each pair; the first is 1 whatever the shift."""
    span = _CONTEXT.subtract(exact(width / 2), exact(shift))
    return powers(base, _CONTEXT.divide(-1, span), (width + 1) // 2)


def times(values: Iterable[Decimal], factors: Iterable[float]) -> Iterator[Decimal]:
    return (_CONTEXT.multiply(v, exact(f)) for v, f in zip(values, factors, strict=True))


def log(x: float) -> float:
    return float(_CONTEXT.ln(exact(x)))


def power(base: float, exponent: float) -> float:
    return float(_CONTEXT.power(exact(base), exact(exponent)))


def prepare(frequencies: Iterable[Decimal], pairs: int, scale: float) -> tuple[Array, Array]:
    """Return scale times each frequency, as the kernels' `waves` and as float64 radians."""
    waves = np.empty((4, pairs))
    radians = np.empty(pairs)
    high, low, factor = waves[contract.HIGH], waves[contract.LOW], exact(scale)
    for k, frequency in enumerate(frequencies):
        scaled = _CONTEXT.multiply(frequency, factor)
        radians[k] = rounded = float(scaled)
        if not abs(rounded) <= LIMIT:
            raise ValueError(
                f"frequency {k} comes to {rounded} radians per position, beyond 2**53; "
                "check base, freq_shift, scale and frequencies"
            )
        turns = _CONTEXT.divide(scaled, _TWO_PI)
        top = float(turns)
        if abs(top) < contract.VANISHING:
            high[k] = low[k] = 0.0
        else:
            high[k], low[k] = top, float(_CONTEXT.subtract(turns, exact(top)))
    with np.errstate(all="ignore"):
        waves[contract.STEP_SIN], waves[contract.STEP_COS] = numpy_backend.sincos(np.ones(1), waves)
    waves.flags.writeable = radians.flags.writeable = False
    return waves, radians


def reach(radians: Array) -> float:
    """Return the largest size of position whose angles all stay within LIMIT."""
    fastest = float(np.abs(radians).max(initial=0.0))
    return LIMIT if fastest <= 1 else math.nextafter(LIMIT / fastest, 0.0)
