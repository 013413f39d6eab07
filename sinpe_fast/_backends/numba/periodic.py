"""Numba's loops for periodic features, which follow native/periodic.pxi."""

import numpy as np

from .. import phases
from ..arithmetic import Number
from ..contract import DIGIT_BITS, DRIFT, GUARD_BIT, MOST_GUESS, ROUNDER, RUN_ROWS, Array
from .columns import column_for, in_quadrant, is_column_major, spread, transpose
from .elements import narrow
from .machine import Pointer, bits_of, double_of, inlined, keep_alive, pointer
from .machine import multiply_add as fma

inlined(phases.nearest_multiple)
digits_of_reals, harmonic_sincos = inlined(phases.digits_of_reals), inlined(phases.harmonic_sincos)

RADIX = 2.0**DIGIT_BITS
WAVE_ROWS, WAVE_PATCH, WAVE_VALUES, MOST_REPAIRS = 256, 64, 4096, 4
# A block's state is one buffer with these sections, as in columns.py.
SIN, COS, FIRST_SIN, FIRST_COS, DOUBTS, STATE_VALUES = range(0, 6 * WAVE_ROWS, WAVE_ROWS)


@inlined
def _divide_near(dividend: int, divisor: int, guess: float) -> tuple[int, int]:
    """Divide, rounding down, given the quotient to within a half. The dividend may have wrapped."""
    quotient = bits_of(guess + ROUNDER) - bits_of(ROUNDER)
    rest = np.int64(np.uint64(dividend) - np.uint64(quotient) * np.uint64(divisor))
    return quotient + (rest >> 63), int(rest + (divisor & rest >> 63))


@inlined
def _divide_all(quotients: Pointer, rests: Pointer, values: Pointer, divisor: int, n: int) -> None:
    inverse, signs = 1.0 / divisor, 0
    for j in range(n):
        guess = values[j] * inverse
        signs |= bits_of(MOST_GUESS - abs(guess))
        quotients[j], rests[j] = _divide_near(values[j], divisor, guess)
    if signs < 0:
        for j in range(n):
            quotients[j], rests[j] = divmod(values[j], divisor)


@inlined
def _next_digit(rest: int, length: int) -> Number:
    return _divide_near(rest << DIGIT_BITS, length, rest * (RADIX / length))


def phases_of_ticks(out: Array, ticks: Array, length: int, edges: Array) -> None:
    memory, count = np.empty(2 * WAVE_ROWS, np.int64), len(edges) - 1
    days, lengths = pointer(memory, 0), pointer(memory, 8 * WAVE_ROWS)
    edge = pointer(edges, 0)
    for top in range(0, len(ticks), WAVE_ROWS):
        n = min(WAVE_ROWS, len(ticks) - top)
        first, second = pointer(out, 8 * top), pointer(out, 8 * (len(ticks) + top))
        _divide_all(first, second, pointer(ticks, 8 * top), length, n)
        if count < 1:
            for j in range(n):
                first[j], rest = _next_digit(second[j], length)
                second[j] = _next_digit(rest, length)[0]
            continue
        _divide_all(lengths, days, first, edge[count], n)
        rate = (count << 32) // edge[count]
        for j in range(n):
            index = (days[j] * rate + (1 << 31)) >> 32  # the nearest edge, were they evenly spaced
            index -= days[j] < edge[index]
            days[j], lengths[j] = days[j] - edge[index], edge[index + 1] - edge[index]
        for j in range(n):
            first[j], rest = _next_digit(second[j] + days[j] * length, lengths[j] * length)
            second[j] = _next_digit(rest, lengths[j] * length)[0]
    keep_alive(memory)


def phases_of_reals(out: Array, values: Array, length: float) -> None:
    for i in range(len(values)):
        out[0, i], out[1, i] = digits_of_reals(values[i], length)


@inlined
def _step_harmonic(state: Pointer, sines: Pointer, cosines: Pointer, n: int) -> int:
    """Turn each pair by its first harmonic; return how many may not have the direct bits."""
    count = 0
    for j in range(n):
        s, c = state[SIN + j], state[COS + j]
        m_sin, m_cos = state[FIRST_SIN + j], state[FIRST_COS + j]
        s, c = fma(s, m_cos, c * m_sin), fma(c, m_cos, -(s * m_sin))
        doubt = spread(s, DRIFT) | spread(c, DRIFT)
        count += doubt >> GUARD_BIT != 0
        state[SIN + j], state[COS + j], state[DOUBTS + j] = s, c, double_of(doubt)
        sines[j], cosines[j] = narrow(s, sines), narrow(c, sines)
    return count


@inlined
def _evaluate_harmonic(first: int, second: int, harmonic: int) -> tuple[float, float]:
    s, c, rounded = harmonic_sincos(first, second, harmonic)
    s, c = in_quadrant(s, c, rounded)
    return s + 0.0, c + 0.0


@inlined
def _next_harmonic(
    state: Pointer,
    first: Pointer,
    second: Pointer,
    harmonic: int,
    steps: bool,
    sines: Pointer,
    cosines: Pointer,
    n: int,
) -> None:
    """Write the next harmonic. Rows that fail the guard are redone; if many fail, all are."""
    count = _step_harmonic(state, sines, cosines, n) if steps else n
    if steps and count <= MOST_REPAIRS:
        j = 0
        while count:
            if bits_of(state[DOUBTS + j]) >> GUARD_BIT:
                s, c = _evaluate_harmonic(first[j], second[j], harmonic)
                sines[j], cosines[j] = narrow(s, sines), narrow(c, sines)
                count -= 1
            j += 1
        return
    for j in range(n):
        state[SIN + j], state[COS + j] = _evaluate_harmonic(first[j], second[j], harmonic)
    for j in range(n):
        sines[j], cosines[j] = narrow(state[SIN + j], sines), narrow(state[COS + j], sines)
    if harmonic == 1:
        for j in range(n):
            state[FIRST_SIN + j], state[FIRST_COS + j] = state[SIN + j], state[COS + j]


def harmonics(out: Array, digits: Array, counts: Array) -> None:
    memory, columns = np.empty(STATE_VALUES + 8), np.empty(WAVE_VALUES, out.dtype)
    state = pointer(memory, -np.int64(memory.ctypes.data) & 63)
    in_place, item, step = is_column_major(out), out.itemsize, out.strides[0]
    height = WAVE_ROWS if in_place else WAVE_PATCH
    for top in range(0, len(out), height):
        rows, done, width = min(height, len(out) - top), 0, 0
        for period in range(len(counts)):
            at = 8 * (2 * period * len(out) + top)
            for harmonic in range(1, counts[period] + 1):
                steps = item < 8 and harmonic % RUN_ROWS != 1
                for j in range(0, rows, WAVE_PATCH):
                    n, patch = min(WAVE_PATCH, rows - j), pointer(state, 8 * j)
                    sines = column_for(out, top + j, width, columns, height)
                    cosines = column_for(out, top + j, width + 1, columns, height)
                    first = pointer(digits, at + 8 * j)
                    second = pointer(first, 8 * len(out))
                    _next_harmonic(patch, first, second, harmonic, steps, sines, cosines, n)
                width += 2
                if not in_place and (width * height == WAVE_VALUES or done + width == out.shape[1]):
                    transpose(
                        pointer(out, top * step + done * item), step, columns, height, rows, width
                    )
                    done, width = done + width, 0
    keep_alive(memory)
    keep_alive(columns)
