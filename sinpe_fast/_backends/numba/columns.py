"""Numba's loops for column-major results and narrow rows, which follow native/columns.pxi."""

import numpy as np

from .. import arithmetic
from ..arithmetic import Number
from ..contract import (
    COSINE_MARGIN,
    GUARD_BIT,
    HIGH,
    LOW,
    MOST_TURNS,
    QUICK_COSINE,
    QUICK_SINE,
    ROUNDER,
    SINE_FLOOR,
    SINE_SHARE,
    SINE_SLOPE,
    TURN_ERROR,
    VANISHING,
    Array,
)
from .elements import narrow
from .machine import (
    Pointer,
    bits_of,
    double_of,
    inlined,
    keep_alive,
    pointer,
    transpose_4x4,
    unknown,
)
from .machine import multiply_add as fma

P0, P1, P2, P3, P4, P5 = QUICK_SINE
Q0, Q1, Q2, Q3, Q4, Q5 = QUICK_COSINE

# A block's state is one buffer with these sections. Constant offsets let LLVM see that they
# do not overlap.
BLOCK_PAIRS, BLOCK_ROWS = 1024, 256
POSITIONS, RESTS, QUADRANTS, FIRST_SIN, FIRST_COS, OFFSET_SIN = range(0, 6 * BLOCK_ROWS, BLOCK_ROWS)
OFFSET_COS = OFFSET_SIN + BLOCK_PAIRS
STATE_VALUES = OFFSET_COS + BLOCK_PAIRS

for _part in (
    arithmetic.product_error,
    arithmetic.fitted,
    arithmetic.polynomials,
    arithmetic.part_of_turn,
    arithmetic.sincos_of_part,
):
    inlined(_part)
reduced_sincos = inlined(arithmetic.reduced_sincos)


@inlined
def in_quadrant(s: float, c: float, rounded: float) -> tuple[float, float]:
    quadrant = bits_of(rounded)
    if quadrant & 1:
        s, c = c, s
    return (
        double_of(bits_of(s) ^ (quadrant & 2) << 62),
        double_of(bits_of(c) ^ ((quadrant + 1) & 2) << 62),
    )


@inlined
def sincos(position: float, high: float, low: float) -> tuple[float, float]:
    s, c, rounded = reduced_sincos(position, high, low)
    s, c = in_quadrant(s, c, rounded)
    return s + 0.0, c + 0.0


@inlined
def spread(x: float, margin: float) -> Number:
    """Return the bits of x that an error within the margin may have changed."""
    return bits_of(x - margin) ^ bits_of(x + margin)


@inlined
def _load_offsets(state: Pointer, high: Pointer, low: Pointer, pairs: int, height: int) -> None:
    for k in range(pairs):
        at = pointer(state, 8 * k * height)
        for j in range(height):
            at[OFFSET_SIN + j], at[OFFSET_COS + j] = sincos(float(np.int32(j)), high[k], low[k])


@inlined
def _turn_column(
    s: float, c: float, margin: float, state: Pointer, sines: Pointer, cosines: Pointer, n: int
) -> bool:
    doubt = 0
    for j in range(n):
        sine = fma(s, state[OFFSET_COS + j], c * state[OFFSET_SIN + j])
        cosine = fma(c, state[OFFSET_COS + j], -(s * state[OFFSET_SIN + j]))
        doubt |= spread(sine, margin) | spread(cosine, TURN_ERROR)
        sines[j], cosines[j] = narrow(sine, sines), narrow(cosine, sines)
    return doubt >> GUARD_BIT == 0


@inlined
def shortcut_reach(waves: Array) -> float:
    """Return the size of position below which the shortcut's margins hold."""
    fastest = bits_of(1.0 / MOST_TURNS)
    high = pointer(waves, HIGH * waves.strides[0])
    for k in range(waves.shape[1]):  # comparing the bits gives the same order, and vectorises
        fastest = max(fastest, bits_of(abs(high[k])))
    return float(MOST_TURNS / double_of(fastest))


@inlined
def has_fma() -> bool:
    """Return whether `fma` fuses on this CPU."""
    near_one = unknown(1.0 + 2.0**-40)
    return bool(fma(near_one, near_one, -(near_one * near_one)) != 0.0)


@inlined
def reduce_quickly(position: float, high: float, low: float) -> tuple[float, float]:
    """Return an angle's rest in quarter turns, and its quadrant plus ROUNDER."""
    quarters = 4.0 * position
    rounded = fma(quarters, high, ROUNDER)
    return fma(quarters, low, fma(quarters, high, ROUNDER - rounded)), rounded


@inlined
def quick_pair(r: float, rounded: float) -> tuple[float, float, Number]:
    """Return a pair from its reduced angle, and the bits that are in doubt."""
    z = r * r
    z2 = z * z
    s = r * fma(z2, fma(z2, fma(z, P5, P4), fma(z, P3, P2)), fma(z, P1, P0))
    c = fma(z2, fma(z2, fma(z, Q5, Q4), fma(z, Q3, Q2)), fma(z, Q1, Q0))
    doubt = spread(s, fma(abs(s), SINE_SHARE, SINE_FLOOR)) | spread(c, COSINE_MARGIN)
    s, c = in_quadrant(s, c, rounded)
    return s, c, doubt


@inlined
def _shortcut_column(
    high: float, low: float, state: Pointer, sines: Pointer, cosines: Pointer, n: int
) -> bool:
    for j in range(n):
        state[RESTS + j], state[QUADRANTS + j] = reduce_quickly(state[POSITIONS + j], high, low)
    doubts = 0
    for j in range(n):
        s, c, doubt = quick_pair(state[RESTS + j], state[QUADRANTS + j])
        doubts |= doubt
        sines[j], cosines[j] = narrow(s, sines), narrow(c, sines)
    return doubts >> GUARD_BIT == 0


@inlined
def _load_positions(
    state: Pointer, positions: Array, start: int, top: int, n: int, reach: float
) -> tuple[bool, bool]:
    """Return whether a block's positions are a run, and whether they suit the shortcut."""
    if len(positions) == 0:
        for j in range(n):
            state[POSITIONS + j] = float(start + top) + np.int32(j)
        return True, False
    given, signs, differs = pointer(positions, 8 * top), 0, 0
    for j in range(n):
        size = abs(given[j])
        state[POSITIONS + j] = 0.0 if size < VANISHING else given[j]
        signs |= bits_of(size - VANISHING) | bits_of(reach - size)
    first = given[0]
    if first != np.floor(first) or given[n - 1] - first != n - 1:
        return False, signs >= 0
    for j in range(n):
        differs |= bits_of(given[j]) ^ bits_of(first + np.int32(j))
    return differs == 0, signs >= 0


@inlined
def transpose(out: Pointer, step: int, columns: Array, height: int, n: int, width: int) -> None:
    item, done = columns.itemsize, 0
    if width == 2 and step == 2 * item:
        first, second, done = pointer(columns, 0), pointer(columns, height * item), n
        for j in range(n):
            out[2 * j], out[2 * j + 1] = first[j], second[j]
    elif width == 3 and step == 3 * item:
        first, second, done = pointer(columns, 0), pointer(columns, height * item), n
        third = pointer(second, height * item)
        for j in range(n):
            out[3 * j], out[3 * j + 1], out[3 * j + 2] = first[j], second[j], third[j]
    elif width >= 4:
        done = n & ~3
        for j in range(0, done, 4):
            for following in range(0, width, 4):
                k = min(following, width - 4)  # the last four may overlap
                source = pointer(columns, (k * height + j) * item)
                transpose_4x4(pointer(out, j * step + k * item), step, source, height)
    for k in range(width if done < n else 0):
        column = pointer(columns, k * height * item)
        for j in range(done, n):
            pointer(out, j * step)[k] = column[j]


@inlined
def is_column_major(out: Array) -> bool:
    return bool(out.shape[1] > 1 and out.strides[1] != out.itemsize)


@inlined
def column_for(out: Array, top: int, channel: int, columns: Array, height: int) -> Number:
    """Return where a block's channel goes: in place, or among the columns to be transposed."""
    if not is_column_major(out):
        return pointer(columns, channel * height * out.itemsize)
    if channel == out.shape[1]:  # an odd width's last cosine, which is thrown away
        return pointer(columns, 0)
    return pointer(out, top * out.itemsize + channel * out.strides[1])


@inlined
def fill_columns(
    out: Array,
    positions: Array,
    start: int,
    waves: Array,
    places: tuple[int, int, int],
    guarded: bool,
) -> None:
    sin_at, cos_at, stride = places
    (rows, width), all_pairs = out.shape, waves.shape[1]
    tallest = BLOCK_ROWS if is_column_major(out) else BLOCK_PAIRS // all_pairs
    height = min(tallest, BLOCK_ROWS, rows // 8 + 16) & ~15
    memory, columns = np.empty(STATE_VALUES + 8), np.empty(2 * BLOCK_PAIRS, out.dtype)
    state = pointer(memory, -np.int64(memory.ctypes.data) & 63)
    reach, fuses = shortcut_reach(waves), has_fma()

    for first_pair in range(0, all_pairs, BLOCK_PAIRS // height):
        pairs, have_offsets = min(BLOCK_PAIRS // height, all_pairs - first_pair), False
        high = pointer(waves, HIGH * waves.strides[0] + 8 * first_pair)
        low = pointer(waves, LOW * waves.strides[0] + 8 * first_pair)
        for top in range(0, rows, height):
            n = min(height, rows - top)
            run, quick = _load_positions(state, positions, start, top, n, reach)
            run, quick = run and guarded and height < reach, quick and guarded and fuses
            if run and not have_offsets:
                have_offsets = True
                _load_offsets(state, high, low, pairs, height)
            first = state[POSITIONS]
            for k in range(pairs if run else 0):
                state[FIRST_SIN + k], state[FIRST_COS + k] = sincos(first, high[k], low[k])
            farthest = max(abs(first), abs(first + (n - 1)))
            for k in range(pairs):
                pair, h, lo = first_pair + k, high[k], low[k]
                # The last sine of an odd width has its cosine in a spare column.
                channel = cos_at + pair * stride if 2 * pair + 1 < width else width
                sines = column_for(out, top, sin_at + pair * stride, columns, height)
                cosines = column_for(out, top, channel, columns, height)
                if run:
                    margin = TURN_ERROR * min(1.0, SINE_SLOPE * farthest * abs(h))
                    s, c = state[FIRST_SIN + k], state[FIRST_COS + k]
                    offsets = pointer(state, 8 * k * height)
                    if _turn_column(s, c, margin, offsets, sines, cosines, n):
                        continue
                elif quick and _shortcut_column(h, lo, state, sines, cosines, n):
                    continue
                for j in range(n):
                    s, c = sincos(state[POSITIONS + j], h, lo)
                    sines[j], cosines[j] = narrow(s, sines), narrow(c, sines)
            if not is_column_major(out):
                step = out.strides[0]
                transpose(pointer(out, top * step), step, columns, height, n, width)
    keep_alive(memory)
    keep_alive(columns)
