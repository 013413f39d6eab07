"""The loops that Numba compiles. contract.py explains the constants."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from . import arithmetic
from .contract import (
    DRIFT,
    GUARD_BIT,
    HIGH,
    INTERLEAVED,
    LOW,
    PAD,
    SINE_SLOPE,
    STEP_COS,
    STEP_SIN,
    VANISHING,
    Array,
)
from .numba_machine import bits_of, double_of, multiply_add, narrow, pointer, widen

# A tile's state is one buffer with these sections. Constant offsets let LLVM see that they
# do not overlap.
TILE = 256
SIN, COS, M_SIN, M_COS, MARGIN = (section * TILE for section in range(5))

ADD = -1  # `apply` takes this or a pairing

inlined = register_jitable(forceinline=True)
reduced_sincos = inlined(arithmetic.reduced_sincos)


@inlined
def _sincos(position: float, high: float, low: float) -> tuple[float, float]:
    s, c, rounded = reduced_sincos(position, high, low)
    quadrant = bits_of(rounded)
    if quadrant & 1:
        s, c = c, s
    return (
        double_of(bits_of(s) ^ (quadrant & 2) << 62) + 0.0,
        double_of(bits_of(c) ^ ((quadrant + 1) & 2) << 62) + 0.0,
    )


@inlined
def _store(sines: Any, cosines: Any, interleaved: bool, k: int, s: float, c: float) -> None:
    if interleaved:
        sines[2 * k] = narrow(s, sines)
        sines[2 * k + 1] = narrow(c, sines)
    else:
        sines[k] = narrow(s, sines)
        cosines[k] = narrow(c, sines)


@inlined
def _doubt(s: float, c: float, margin: float) -> Any:
    """Return the bits of a pair that drift may have changed."""
    return (bits_of(s - margin) ^ bits_of(s + margin)) | (bits_of(c - DRIFT) ^ bits_of(c + DRIFT))


@inlined
def _step(state: Any, k: int) -> tuple[float, float]:
    """Apply M_1 to pair k."""
    s, c, m_sin, m_cos = state[SIN + k], state[COS + k], state[M_SIN + k], state[M_COS + k]
    s, c = multiply_add(s, m_cos, c * m_sin), multiply_add(c, m_cos, -(s * m_sin))
    state[SIN + k], state[COS + k] = s, c
    return s, c


@inlined
def _first_row(state: Any, n: int, sines: Any, cosines: Any, interleaved: bool) -> None:
    for k in range(n):
        _store(sines, cosines, interleaved, k, state[SIN + k], state[COS + k])


@inlined
def _next_row(state: Any, n: int, sines: Any, cosines: Any, interleaved: bool, wide: bool) -> bool:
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
def _run_length(positions: Array, row: int, most: int) -> int:
    last, length = positions[row], 1
    if last == np.floor(last):
        while length < most:
            following = positions[row + length]
            # 2^53 + 1 rounds to 2^53, so a repeat there would pass for a step.
            if following != last + 1.0 or following == last or following == 0.0:
                break
            last = following
            length += 1
    return length


def encode(
    out: Array, positions: Array, waves: Array, sin_at: int, cos_at: int, stride: int, longest: int
) -> None:
    """Fill `out` in runs of at most `longest` rows; `stride` is the channels between sines."""
    memory = np.empty(5 * TILE + 8)
    state = pointer(memory, -np.int64(memory.ctypes.data) & 63)
    pairs, item = out.shape[1] // 2, out.itemsize
    wide, row = item == 8, 0
    while row < len(out):
        rows = _run_length(positions, row, min(longest, len(out) - row))
        origin = 0.0 if abs(positions[row]) < VANISHING else positions[row]
        reach = max(abs(origin), abs(origin + (rows - 1)))
        for first in range(0, pairs, TILE):
            n = min(pairs - first, TILE)
            high = pointer(waves, HIGH * waves.strides[0] + 8 * first)
            low = pointer(waves, LOW * waves.strides[0] + 8 * first)
            for k in range(n):
                state[SIN + k], state[COS + k] = _sincos(origin, high[k], low[k])
            if rows > 1:
                m_sin = pointer(waves, STEP_SIN * waves.strides[0] + 8 * first)
                m_cos = pointer(waves, STEP_COS * waves.strides[0] + 8 * first)
                for k in range(n):
                    state[M_SIN + k], state[M_COS + k] = m_sin[k], m_cos[k]
                    state[MARGIN + k] = DRIFT * min(1.0, SINE_SLOPE * reach * abs(high[k]))
            for i in range(rows):
                at = (row + i) * out.strides[0] + first * stride * item
                sines, cosines = pointer(out, at + sin_at * item), pointer(out, at + cos_at * item)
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
                            s, c = _sincos(origin + i, high[k], low[k])
                            _store(sines, cosines, stride == 2, k, s, c)
        if out.shape[1] & 1:  # the last sine has no cosine
            for i in range(rows):
                s, _ = _sincos(origin + i, waves[HIGH, pairs], waves[LOW, pairs])
                out[row + i, sin_at + pairs * stride] = narrow(s, out)
        row += rows


@inlined
def _add_row(out: Any, x: Any, entry: Any, pad: bool, scale: Any, width: int) -> None:
    if pad:
        for k in range(width):
            out[k] = narrow(widen(x[k]) * scale, out)
    else:
        for k in range(width):
            out[k] = narrow(widen(x[k]) * scale + entry[k], out)


@inlined
def _rotate_row(out: Any, x: Any, entry: Any, n: int, stride: int, gap: int) -> None:
    for k in range(n):
        u, v = widen(x[stride * k]), widen(x[stride * k + gap])
        cos, sin = entry[k], entry[n + k]
        out[stride * k] = narrow(u * cos - v * sin, out)
        out[stride * k + gap] = narrow(u * sin + v * cos, out)


def apply(
    out: Array, x: Array, table: Array, rows: Array, axes: Array, operation: int, scale: Any
) -> None:
    """Visit each row of x. `out`, `x` and `rows` are the first rows of their arrays.

    Each row of `axes` has an axis's length, then its strides in out, x and rows.
    """
    width = table.shape[1]
    copy = np.empty(width, out.dtype)
    index = np.zeros(len(axes), np.intp)
    in_place = out.ctypes.data == x.ctypes.data
    out_at = x_at = rows_at = 0
    while True:
        target, source = pointer(out, out_at), pointer(x, x_at)
        if in_place:  # LLVM's vector loops run only where input and output do not overlap
            for k in range(width):
                copy[k] = source[k]
            source = pointer(copy, 0)
        else:
            for k in range(width, len(x)):
                target[k] = source[k]
        row = pointer(rows, rows_at)[0]
        entry = pointer(table, max(row, 0) * table.strides[0])
        if operation == ADD:
            _add_row(target, source, entry, row == PAD, scale, width)
        elif operation == INTERLEAVED:
            _rotate_row(target, source, entry, width // 2, 2, 1)
        else:
            _rotate_row(target, source, entry, width // 2, 1, width // 2)

        # Move to the next row as an odometer does.
        a = len(axes) - 1
        while a >= 0:
            move = 1 if index[a] + 1 < axes[a, 0] else -index[a]
            index[a] += move
            out_at += move * axes[a, 1]
            x_at += move * axes[a, 2]
            rows_at += move * axes[a, 3]
            if move == 1:
                break
            a -= 1
        if a < 0:
            return
