"""The operations that define a periodic feature, for NumPy arrays and Numba scalars alike.

A phase is the part of its period that a value has reached, rounded down to two digits of
DIGIT_BITS. That is exact, so it depends on the true ratio alone: not on the unit, the dtype, or the
number of whole periods. native/periodic.pxi and numba/periodic.py reach the same digits by steps
that suit a vector, but the operations of `harmonic_sincos` fix the bits.
"""

import numpy as np

from .arithmetic import Number, polynomials, product_error
from .contract import DIGIT_BITS, ROUNDER, TWO_PI, Array

_RADIX = 1 << DIGIT_BITS


def next_digit(rest: Number, length: Number) -> tuple[Number, Number]:
    """Do a step of long division. The digit is guessed in doubles, to within one."""
    digit: Number = np.int64(rest * (_RADIX / length))
    wrapped = np.uint64(rest) * np.uint64(_RADIX) - np.uint64(digit) * np.uint64(length)
    rest = np.int64(wrapped)
    under, over = rest < 0, rest >= length
    return digit - under + over, rest + length * under - length * over


def digits_of_ticks(rest: Number, length: Number) -> tuple[Number, Number]:
    """Return the digits of rest / length, which is in [0, 1)."""
    first, rest = next_digit(rest, length)
    return first, next_digit(rest, length)[0]


def into_era(ticks: Number, day: int, edges: Array) -> tuple[Number, Number]:
    """Return the ticks elapsed of the calendar period that holds each value, and its length."""
    count = len(edges) - 1
    days = ticks // day % edges[count]
    index = days * count // edges[count]  # the periods are even enough for this to be off by one
    index = index - (days < edges[index]) + (days >= edges[index + 1])
    return (days - edges[index]) * day + ticks % day, (edges[index + 1] - edges[index]) * day


def nearest_multiple(value: Number, length: float) -> tuple[Number, Number]:
    """Return value / length rounded to an integer, and the exact remainder."""
    count = (value / length + ROUNDER) - ROUNDER
    product = count * length
    return count, (value - product) - product_error(count, length, product)


def digits_of_reals(value: Number, length: float) -> tuple[Number, Number]:
    """Return digits of either sign, which differ from those of the phase by whole turns."""
    _, rest = nearest_multiple(value, length)
    first, rest = nearest_multiple(rest * float(_RADIX), length)
    second, rest = nearest_multiple(rest * float(_RADIX), length)
    return np.int64(first), np.int64(second) - (rest < 0)


def harmonic_sincos(
    first: Number, second: Number, harmonic: Number
) -> tuple[Number, Number, Number]:
    """Multiply a phase, and round it to 64 bits of a turn, which makes quarter turns exact.

    Returns as `arithmetic.reduced_sincos` does.
    """
    times, word = np.uint64(harmonic), np.uint64(32)
    high = (np.uint64(first) << np.uint64(64 - DIGIT_BITS)) + np.uint64(second >> 32)
    carry = (times * np.uint64(second & 0xFFFFFFFF) + np.uint64(1 << 31)) >> word
    turn = times * high + carry
    s, c = polynomials(np.int64(turn << np.uint64(2)) * (TWO_PI * 2.0**-66))
    return s, c, ((turn + np.uint64(1 << 61)) >> np.uint64(62)) + ROUNDER
