"""The operations, and the loop that Numba compiles to apply them."""

from typing import TypeAlias

import numpy as np

from ..contract import INTERLEAVED, PAD, SIN_COS, Array
from .elements import narrow, widen
from .lanes import rotate_lanes
from .machine import Pointer, inlined, keep_alive, pointer

# The formulas that `apply` has a branch for.
ADD, ROTATE_NEIGHBOURS, ROTATE_HALVES = range(3)
ROTATIONS = {INTERLEAVED: ROTATE_NEIGHBOURS, SIN_COS: ROTATE_HALVES}

_Block: TypeAlias = tuple[Pointer, int, Pointer, int, Array, Pointer, int, int]
_BLOCK_VALUES = 1024


@inlined
def _add_row(out: Pointer, x: Pointer, entry: Pointer, pad: bool, scale: float, width: int) -> None:
    if pad:
        for k in range(width):
            out[k] = narrow(widen(x[k]) * scale, out)
    else:
        for k in range(width):
            out[k] = narrow(widen(x[k]) * scale + entry[k], out)


@inlined
def _rotate_rows(block: _Block, n: int, stride: int, gap: int) -> None:
    first_out, out_step, first_x, x_step, table, rows, rows_step, count = block
    for i in range(count):
        out, x = pointer(first_out, i * out_step), pointer(first_x, i * x_step)
        entry = pointer(table, pointer(rows, i * rows_step)[0] * table.strides[0])
        for k in range(rotate_lanes(out, x, entry, n, stride == 1), n):
            u, v = widen(x[stride * k]), widen(x[stride * k + gap])
            cos, sin = entry[k], entry[n + k]
            out[stride * k] = narrow(u * cos - v * sin, out)
            out[stride * k + gap] = narrow(u * sin + v * cos, out)


@inlined
def _are_consecutive(rows: Pointer, count: int) -> bool:
    differs = 0
    for i in range(count):
        differs |= rows[i] ^ (rows[0] + i)
    return bool(differs == 0 and rows[0] != PAD)


def apply(
    out: Array, x: Array, table: Array, rows: Array, axes: Array, formula: int, scale: float
) -> None:
    """Visit the rows of x, a block at a time. `out`, `x` and `rows` are their arrays' first rows.

    Each row of `axes` has an axis's length, then its strides in out, x and rows.
    """
    width, n, row_bytes = table.shape[1], table.shape[1] // 2, table.shape[1] * out.itemsize
    height = max(_BLOCK_VALUES // width, 1)
    copy = np.empty(height * width, out.dtype)
    index = np.zeros(len(axes), np.intp)
    length, out_step, x_step, rows_step = axes[-1, 0], axes[-1, 1], axes[-1, 2], axes[-1, 3]
    in_place = out.ctypes.data == x.ctypes.data
    out_at = x_at = rows_at = 0
    while True:
        for top in range(0, length, height):
            count = min(height, length - top)
            to, at, row_at = out_at + top * out_step, x_at + top * x_step, rows_at + top * rows_step
            source, step = pointer(x, at), x_step
            if in_place:  # LLVM's vector loops run only where input and output do not overlap
                pieces, size = (1, count * width) if step == row_bytes else (count, width)
                for i in range(pieces):
                    staged, given = pointer(copy, i * row_bytes), pointer(source, i * step)
                    for k in range(size):
                        staged[k] = given[k]
                source, step = pointer(copy, 0), row_bytes
            elif len(x) > width:
                for i in range(count):
                    target, given = pointer(out, to + i * out_step), pointer(source, i * step)
                    for k in range(width, len(x)):
                        target[k] = given[k]

            # A loop for each formula, so that a narrow row pays for no choice.
            flat = out_step == step == row_bytes and rows_step == rows.itemsize
            if formula == ADD:
                size = width
                if flat and _are_consecutive(pointer(rows, row_at), count):
                    count, size = 1, count * width
                for i in range(count):
                    row = pointer(rows, row_at + i * rows_step)[0]
                    entry = pointer(table, max(row, 0) * table.strides[0])
                    target, given = pointer(out, to + i * out_step), pointer(source, i * step)
                    _add_row(target, given, entry, row == PAD, scale, size)
            elif formula in (ROTATE_NEIGHBOURS, ROTATE_HALVES):
                target, first = pointer(out, to), pointer(rows, row_at)
                block = target, out_step, source, step, table, first, rows_step, count
                halves = formula == ROTATE_HALVES
                if n == 1:  # a literal number of pairs unrolls a row
                    _rotate_rows(block, 1, 2, 1)
                elif n == 2 and halves:
                    _rotate_rows(block, 2, 1, 2)
                elif n == 2:
                    _rotate_rows(block, 2, 2, 1)
                elif n == 3 and halves:
                    _rotate_rows(block, 3, 1, 3)
                elif halves:
                    _rotate_rows(block, n, 1, n)
                else:
                    _rotate_rows(block, n, 2, 1)

        # Move along the outer axes as an odometer does.
        a = len(axes) - 2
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
            keep_alive(copy)
            return
