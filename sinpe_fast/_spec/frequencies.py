"""Frequencies to twice the precision of a double, in the form that the kernels take."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._backends import contract, registry
from .._backends.contract import Array
from .._inputs.positions import bounds
from . import wide
from .wide import BITS, TURNS_PER_RADIAN

#: The largest size of a position, an angle or a frequency.
LIMIT = 2.0**53


class Exact(NamedTuple):
    """Numbers far more exact than doubles: integers near wide.ONE, each times a power of two."""

    mantissas: list[int]
    exponents: Array

    def times(self, other: "Exact") -> "Exact":
        pairs = zip(self.mantissas, other.mantissas, strict=True)
        return Exact([a * b >> BITS for a, b in pairs], self.exponents + other.exponents + BITS)

    def rounded(self) -> Array:
        with np.errstate(all="ignore"):
            values: Array = np.ldexp(list(map(float, self.mantissas)), self.exponents)
        return values


def exact(values: Sequence[float]) -> Exact:
    fractions, exponents = np.frexp(np.array(values, np.float64))
    return Exact(list(map(int, (fractions * 2.0**BITS).tolist())), exponents - BITS)


def powers(base: float, top: int, bottom: int, count: int) -> Exact:
    """Return base^(k * top / bottom) for k = 0 to count - 1."""
    ratio, twos = wide.exp(wide.ln(base) * top // bottom if count > 1 else 0)
    # Any exponents are right. These keep each mantissa near ONE.
    exponents = (np.arange(float(count)) * (math.log2(ratio) + twos)).astype(np.int32)
    shifts, value = (exponents[1:] - exponents[:-1]).tolist(), wide.ONE
    mantissas = [value] + [value := value * ratio >> shift - twos for shift in shifts]
    return Exact(mantissas[:count], exponents - BITS)


def ladder(base: float, width: int, shift: float = 0.0) -> Exact:
    """Return base^(-k / (width/2 - shift)) for each pair; the first is 1 whatever the shift."""
    top, bottom = shift.as_integer_ratio()
    return powers(base, -2 * bottom, width * bottom - 2 * top, (width + 1) // 2)


def prepare(frequencies: Exact, scale: float) -> tuple[Array, Array, float]:
    """Return scale times each frequency, as the kernels' `waves` and as float64 radians.

    Last comes the largest size of position whose angles all stay within LIMIT.
    """
    if scale != 1:
        frequencies = frequencies.times(exact([scale] * len(frequencies.mantissas)))
    mantissas, exponents = frequencies
    turns = [mantissa * TURNS_PER_RADIAN >> BITS for mantissa in mantissas]
    high = list(map(float, turns))
    low = map(operator.sub, turns, map(int, high))
    parts = np.fromiter(itertools.chain(high, low, mantissas), np.float64, 3 * len(high))
    waves = np.empty((4, len(high)))  # the radians pass through the third row
    with np.errstate(all="ignore"):
        np.ldexp(parts.reshape(3, len(high)), exponents, out=waves[:3])
    radians = waves[2].copy()
    sizes = np.abs(radians)
    slowest, fastest = bounds(sizes)
    if fastest > LIMIT:
        k = np.argmax(sizes > LIMIT)
        raise ValueError(
            f"frequency {k} comes to {radians[k]} radians per position, beyond 2**53; "
            "check base, freq_shift, scale and frequencies"
        )
    if slowest < 8 * contract.VANISHING:
        waves[:2, np.abs(waves[contract.HIGH]) < contract.VANISHING] = 0.0
    if radians.size:  # M_1 is the encoding of position 1
        step = waves[contract.STEP_SIN :].reshape(1, -1)
        registry.ready().direct(step, range(1, 2), waves, contract.SIN_COS, contract.FLOAT64)
    waves.setflags(False)
    radians.setflags(False)
    return waves, radians, LIMIT if fastest <= 1 else math.nextafter(LIMIT / fastest, 0.0)
