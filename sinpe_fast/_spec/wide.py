"""Logarithms and powers to about 165 bits, in Python's integers, so that no libm affects a bit."""

import math

BITS = 178  # so a number below 4 fits six of the 30-bit digits of Python's integers
ONE = 1 << BITS
LN_2 = 0x2C5C85FDF473DE6AF278ECE600FCBDABD03CD0C99CA62
TURNS_PER_RADIAN = 0xA2F9836E4E441529FC2757D1F534DDC0DB6295993C43
TAU = (ONE << BITS) // TURNS_PER_RADIAN
_HALVINGS = 8
_TAYLOR = [ONE // math.factorial(n) for n in range(14, -1, -1)]
_MOST_LOG = 2400 * LN_2  # past this a power is zero or infinite as a double, at any scale


def exp(x: int) -> tuple[int, int]:
    """Return e to the power x / ONE, as a mantissa and a power of two."""
    twos, rest = divmod(max(min(x, _MOST_LOG), -_MOST_LOG), LN_2)
    value = 0
    for coefficient in _TAYLOR:
        value = (value * rest >> BITS + _HALVINGS) + coefficient
    for _ in range(_HALVINGS):
        value = value * value >> BITS
    return value, twos - BITS


def ln(x: float) -> int:
    """Return the logarithm of a positive number, times ONE."""
    fraction, twos = math.frexp(x)
    # libm gives only a guess. The series of ln(1 + miss) corrects it.
    guess = int(math.log(2 * fraction) * ONE)
    mantissa, exponent = exp(-guess)
    miss = (mantissa * int(fraction * 2**54) >> 53 - exponent - BITS) - ONE
    square = miss * miss >> BITS
    return (twos - 1) * LN_2 + guess + miss - square // 2 + (square * miss >> BITS) // 3


def log(x: float) -> float:
    return ln(x) / ONE


def power(base: float, exponent: float) -> float:
    top, bottom = exponent.as_integer_ratio()
    mantissa, twos = exp(ln(base) * top // bottom)
    return math.ldexp(settled(mantissa), twos) if twos + BITS < 1023 else math.inf


def settled(mantissa: int) -> int:
    """Round away the uncertain bits, so that an exact tie between two doubles goes to even."""
    return mantissa + (1 << 23) >> 24 << 24
