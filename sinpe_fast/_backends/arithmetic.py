"""The operations that define every value, for NumPy arrays and Numba scalars alike.

Only IEEE add and multiply appear, in a fixed order, so the bits are the same everywhere.
native/direct.pxi and native/angles.pxi repeat them in Cython.
"""

from typing import Any, TypeAlias

from .contract import COSINE, RADIAN, ROUNDER, SINE, SPLITTER, TWO_PI

#: A NumPy array or a tensor; in compiled code, one scalar.
Number: TypeAlias = Any


def product_error(a: Number, b: Number, product: Number) -> Number:
    """Return a * b - product exactly, by Dekker's split, as an FMA does."""
    a_top = a * SPLITTER - (a * SPLITTER - a)
    b_top = b * SPLITTER - (b * SPLITTER - b)
    a_rest = a - a_top
    b_rest = b - b_top
    return a_top * b_top - product + a_top * b_rest + a_rest * b_top + a_rest * b_rest


# The next two take their constants as arguments, since a graph needs those as tensors.


def fitted(x: Number, sine: Number, cosine: Number) -> tuple[Number, Number]:
    """Return the sine and cosine of an angle within pi/4, given SINE and COSINE."""
    s0, s1, s2, s3, s4, s5 = sine
    c0, c1, c2, c3, c4, c5 = cosine
    # Estrin's scheme: its chains of dependent operations are half as long as Horner's.
    z = x * x
    z2 = z * z
    z4 = z2 * z2
    s = x + (x * z) * (((s0 + z * s1) + z2 * (s2 + z * s3)) + z4 * (s4 + z * s5))
    c = 1.0 + (z2 * (((c0 + z * c1) + z2 * (c2 + z * c3)) + z4 * (c4 + z * c5)) - 0.5 * z)
    return s, c


def in_turns(radians: Number, radian: Number) -> tuple[Number, Number]:
    """Return an angle in turns, as a high and a low part, given RADIAN."""
    high = radians * radian[0]
    return exact_sum(high, product_error(radians, radian[0], high) + radians * radian[1])


def polynomials(x: Number) -> tuple[Number, Number]:
    return fitted(x, SINE, COSINE)


def exact_sum(a: Number, b: Number) -> tuple[Number, Number]:
    """Return a + b rounded, and exactly what the rounding lost, by Knuth's two-sum."""
    total = a + b
    late = total - a
    return total, (a - (total - late)) + (b - late)


def phase_in_turns(radians: Number) -> tuple[Number, Number]:
    """Do as `in_turns`, and remove the whole turns."""
    high, low = in_turns(radians, RADIAN)
    return exact_sum(high - ((high + ROUNDER) - ROUNDER), low)


def part_of_turn(position: Number, high: Number, low: Number) -> tuple[Number, Number]:
    """Return position * (high + low) less its whole turns, as a part and a correction to it."""
    turns = position * high
    error = product_error(position, high, turns) + position * low
    return turns - ((turns + ROUNDER) - ROUNDER), error


def with_phase(part: Number, error: Number, high: Number, low: Number) -> tuple[Number, Number]:
    total, lost = exact_sum(part, high)
    return total, error + (lost + low)


def sincos_of_part(part: Number, error: Number) -> tuple[Number, Number, Number]:
    """Split part + error turns into q quarter turns and a rest within pi/4.

    Returns the rest's sine and cosine, and q + ROUNDER, whose two low bits are the quadrant.
    """
    # Near 2^53 the error is a good part of a turn, so it can change the quadrant.
    rounded = 4.0 * (part + error) + ROUNDER
    s, c = polynomials(((part - 0.25 * (rounded - ROUNDER)) + error) * TWO_PI)
    return s, c, rounded


def reduced_sincos(position: Number, high: Number, low: Number) -> tuple[Number, Number, Number]:
    part, error = part_of_turn(position, high, low)
    return sincos_of_part(part, error)
