"""The loop that Numba compiles for `direct` and `recurrence`."""

import numpy as np

from ..arithmetic import Number
from ..contract import (
    DRIFT,
    GUARD_BIT,
    HIGH,
    LOW,
    NARROW_ROWS,
    NARROW_WIDTH,
    SINE_SLOPE,
    STEP_COS,
    STEP_SIN,
    VANISHING,
    WHOLE_WIDTH,
    Array,
)
from .columns import (
    fill_columns,
    has_fma,
    is_column_major,
    quick_pair,
    reduce_quickly,
    shortcut_reach,
    sincos,
    spread,
)
from .elements import narrow
from .machine import Pointer, inlined, keep_alive, multiply_add, pointer, prefetch_ahead

# A tile's state is one buffer with these sections, as in columns.py.
TILE = 256
SIN, COS, M_SIN, M_COS, MARGIN = (section * TILE for section in range(5))


@inlined
def _store(sines: Pointer, cosines: Pointer, interleaved: bool, k: int, s: float, c: float) -> None:
    if interleaved:
        sines[2 * k] = narrow(s, sines)
        sines[2 * k + 1] = narrow(c, sines)
    else:
        sines[k] = narrow(s, sines)
        cosines[k] = narrow(c, sines)


@inlined
def _doubt(s: float, c: float, margin: float) -> Number:
    """Return the bits of a pair that drift may have changed."""
    return spread(s, margin) | spread(c, DRIFT)


@inlined
def _step(state: Pointer, k: int) -> tuple[float, float]:
    """Apply M_1 to pair k."""
    s, c, m_sin, m_cos = state[SIN + k], state[COS + k], state[M_SIN + k], state[M_COS + k]
    s, c = multiply_add(s, m_cos, c * m_sin), multiply_add(c, m_cos, -(s * m_sin))
    state[SIN + k], state[COS + k] = s, c
    return s, c


@inlined
def _first_row(state: Pointer, n: int, sines: Pointer, cosines: Pointer, interleaved: bool) -> None:
    for k in range(n):
        _store(sines, cosines, interleaved, k, state[SIN + k], state[COS + k])


@inlined
def _quick_row(state: Pointer, n: int, sines: Pointer, cosines: Pointer, interleaved: bool) -> bool:
    """Write n pairs from their reduced angles; return whether they pass the guard."""
    doubts = 0
    for k in range(n):
        s, c, doubt = quick_pair(state[SIN + k], state[COS + k])
        doubts |= doubt
        _store(sines, cosines, interleaved, k, s, c)
    return doubts >> GUARD_BIT == 0


@inlined
def _next_row(
    state: Pointer, n: int, sines: Pointer, cosines: Pointer, interleaved: bool, wide: bool
) -> bool:
    """Step n pairs and write them; return whether any fails the guard."""
    doubt = 0
    if wide:
        for k in range(n):
            s, c = _step(state, k)
            _store(sines, cosines, interleaved, k, min(max(s, -1.0), 1.0), min(max(c, -1.0), 1.0))
    else:
        for k in range(n):
            s, c = _step(state, k)
            doubt |= _doubt(s, c, state[MARGIN + k])
            _store(sines, cosines, interleaved, k, s, c)
    return doubt >> GUARD_BIT != 0


@inlined
def _run(positions: Array, start: int, row: int, most: int) -> tuple[float, int]:
    """Return the first position of the run that begins at a row, and its length."""
    if len(positions) == 0:
        first = start + row
        return float(first), min(most, -first) if first < 0 else most
    last, length = positions[row], 1
    if last == np.floor(last):
        while length < most:
            following = positions[row + length]
            # 2^53 + 1 rounds to 2^53, so a repeat there would pass for a step.
            if following != last + 1.0 or following == last or following == 0.0:
                break
            last = following
            length += 1
    return 0.0 if abs(positions[row]) < VANISHING else positions[row], length


def encode(
    out: Array,
    positions: Array,
    start: int,
    waves: Array,
    sin_at: int,
    cos_at: int,
    stride: int,
    longest: int,
) -> None:
    """Fill `out` in runs of at most `longest` rows; `stride` is the channels between sines.

    If `positions` is empty, they count up from `start`.
    """
    is_whole = out.shape[1] % WHOLE_WIDTH == 0 and len(positions) == 0
    is_narrow = len(out) >= NARROW_ROWS and out.shape[1] <= NARROW_WIDTH and not is_whole
    guarded = longest > 1 and out.itemsize < 8
    if is_narrow or is_column_major(out):
        fill_columns(out, positions, start, waves, (sin_at, cos_at, stride), guarded)
        return
    quick_reach = shortcut_reach(waves) if guarded and len(positions) and has_fma() else 0.0
    memory = np.empty(5 * TILE + 8)
    state = pointer(memory, -np.int64(memory.ctypes.data) & 63)
    pairs, item = out.shape[1] // 2, out.itemsize
    wide, row = item == 8, 0
    while row < len(out):
        origin, rows = _run(positions, start, row, min(longest, len(out) - row))
        reach = max(abs(origin), abs(origin + (rows - 1)))
        for first in range(0, pairs, TILE):
            n = min(pairs - first, TILE)
            high = pointer(waves, HIGH * waves.strides[0] + 8 * first)
            low = pointer(waves, LOW * waves.strides[0] + 8 * first)
            if rows == 1 and reach < quick_reach:
                at = row * out.strides[0] + first * stride * item
                sines, cosines = pointer(out, at + sin_at * item), pointer(out, at + cos_at * item)
                for k in range(n):
                    state[SIN + k], state[COS + k] = reduce_quickly(origin, high[k], low[k])
                if (
                    _quick_row(state, n, sines, cosines, True)
                    if stride == 2
                    else _quick_row(state, n, sines, cosines, False)
                ):
                    continue
            for k in range(n):
                state[SIN + k], state[COS + k] = sincos(origin, high[k], low[k])
            if rows > 1:
                m_sin = pointer(waves, STEP_SIN * waves.strides[0] + 8 * first)
                m_cos = pointer(waves, STEP_COS * waves.strides[0] + 8 * first)
                for k in range(n):
                    state[M_SIN + k], state[M_COS + k] = m_sin[k], m_cos[k]
                    state[MARGIN + k] = DRIFT * min(1.0, SINE_SLOPE * reach * abs(high[k]))
            for i in range(rows):
                at = (row + i) * out.strides[0] + first * stride * item
                sines, cosines = pointer(out, at + sin_at * item), pointer(out, at + cos_at * item)
                # These kernels cannot write past the cache, so they prefetch what they will write.
                prefetch_ahead(pointer(out, at), 2 * n * item)
                # A literal layout gives each its own vectorised loop.
                if i == 0 and stride == 2:
                    _first_row(state, n, sines, cosines, True)
                elif i == 0:
                    _first_row(state, n, sines, cosines, False)
                elif (
                    _next_row(state, n, sines, cosines, True, wide)
                    if stride == 2
                    else _next_row(state, n, sines, cosines, False, wide)
                ):
                    for k in range(n):
                        if _doubt(state[SIN + k], state[COS + k], state[MARGIN + k]) >> GUARD_BIT:
                            s, c = sincos(origin + i, high[k], low[k])
                            _store(sines, cosines, stride == 2, k, s, c)
        if out.shape[1] & 1:  # the last sine has no cosine
            for i in range(rows):
                s, _ = sincos(origin + i, waves[HIGH, pairs], waves[LOW, pairs])
                out[row + i, sin_at + pairs * stride] = narrow(s, out)
        row += rows
    keep_alive(memory)
