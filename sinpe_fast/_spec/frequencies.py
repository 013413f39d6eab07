"""Frequencies to twice the precision of a double, in the form that the kernels take."""

import math
import operator
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._backends import contract, registry
from .._backends.contract import Array
from . import wide
from .wide import BITS, TAU, TURNS_PER_RADIAN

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


def _ratio(base: float, top: int, bottom: int, count: int) -> tuple[int, int]:
    return wide.exp(wide.ln(base) * top // bottom if count > 1 else 0)


def powers(base: float, top: int, bottom: int, count: int, first: int = wide.ONE) -> Exact:
    """Return first / ONE times base^(k * top / bottom) for k = 0 to count - 1."""
    ratio, twos = _ratio(base, top, bottom, count)
    # The exponents only need to keep each mantissa near ONE, so an estimate of them is enough.
    octaves = round(count * (math.log2(ratio) + twos))
    exponents = [k * octaves // count - BITS for k in range(count)]
    value = first
    later = [value := value * ratio >> new - old - twos for old, new in pairwise(exponents)]
    return Exact([first, *later][:count], np.array(exponents, np.int32))


def _steps(width: int, shift: float) -> tuple[int, int, int]:
    """Return a ladder's `top`, `bottom` and `count`."""
    top, bottom = shift.as_integer_ratio()
    return -2 * bottom, width * bottom - 2 * top, (width + 1) // 2


def ladder(base: float, width: int, shift: float = 0.0) -> Exact:
    """Return each pair's frequency, base^(-k / (width/2 - shift)) radians, converted to turns."""
    return powers(base, *_steps(width, shift), TURNS_PER_RADIAN)


def prepare_ladder(base: float, width: int, shift: float) -> tuple[Array, float]:
    """Return `prepare(ladder(...))`. Dynamic NTK asks for a new one at every token."""
    in_c = getattr(registry.ready(), "ladder", None)
    if in_c is None or base < 1 or not width:  # a rising ladder needs the checks of `prepare`
        return prepare(ladder(base, width, shift))
    top, bottom, count = _steps(width, shift)
    waves = np.empty((4, count))
    in_c(waves, (TURNS_PER_RADIAN, -BITS), _ratio(base, top, bottom, count))
    return _with_steps(waves), LIMIT


def in_turns(radians: Exact) -> Exact:
    return Exact([m * TURNS_PER_RADIAN >> BITS for m in radians.mantissas], radians.exponents)


def in_radians(turns: Exact) -> Array:
    mantissas = [wide.settled(m * TAU >> BITS) for m in turns.mantissas]
    return Exact(mantissas, turns.exponents).rounded()


def prepare(turns: Exact) -> tuple[Array, float]:
    """Return the kernels' `waves`, and the largest position whose angles stay within LIMIT."""
    mantissas, exponents = turns
    waves = np.empty((4, len(mantissas)))
    if not mantissas:
        return waves, LIMIT
    waves[contract.HIGH] = high = list(map(float, mantissas))
    waves[contract.LOW] = list(map(float, map(operator.sub, mantissas, map(math.trunc, high))))
    with np.errstate(all="ignore"):
        np.ldexp(waves[:2], exponents, waves[:2])
    sizes = np.abs(waves[contract.HIGH])
    k, fastest = int(sizes.argmax()), math.inf
    if sizes[k] < LIMIT:
        fastest = math.ldexp(wide.settled(abs(mantissas[k]) * TAU >> BITS), exponents.item(k))
    if fastest > LIMIT:
        radians = in_radians(turns)
        k = int(np.argmax(np.abs(radians) > LIMIT))
        raise ValueError(
            f"frequency {k} comes to {radians[k]} radians per position, beyond 2**53; "
            "check base, freq_shift, scale and frequencies"
        )
    if sizes[sizes.argmin()] < contract.VANISHING:
        waves[:2, sizes < contract.VANISHING] = 0.0
    return _with_steps(waves), LIMIT if fastest <= 1 else math.nextafter(LIMIT / fastest, 0.0)


def _with_steps(waves: Array) -> Array:
    """Finish `waves` with M_1, which is the encoding of position 1."""
    step = waves[contract.STEP_SIN :].reshape(1, -1)
    registry.ready().direct(step, range(1, 2), waves, contract.SIN_COS, contract.FLOAT64)
    waves.setflags(write=False)
    return waves
