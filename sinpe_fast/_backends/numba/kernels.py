"""The kernels: compile each loop on first use, and hand it arrays that it can type."""

from collections.abc import Callable

import numba
import numpy as np
from numba import float64, int64, intp, types

from .. import contract, loading
from ..contract import Adding, Array, FourierLayout, Positions, Rotating
from . import apply, cache, encode, periodic, points
from .cache import Loop
from .elements import Format, format_of
from .fourier import fourier as fourier_loop
from .machine import NumbaType

if numba.config.DISABLE_JIT:
    raise ImportError("NUMBA_DISABLE_JIT is set, and these kernels cannot be interpreted")


def _input(dtype: NumbaType, ndim: int) -> NumbaType:
    return types.Array(dtype, ndim, "C", readonly=True)


_VECTOR, _MATRIX, _WORDS = _input(float64, 1), _input(float64, 2), _input(int64, 1)
# Each loop has one list of types that fits every array, so that no stride or flag costs a compile.
_PARAMETERS: dict[Loop, Callable[[Format], tuple[NumbaType, ...]]] = {
    encode.encode: lambda f: (f.stored[:, :], _VECTOR, int64, _MATRIX, intp, intp, intp, intp),
    points.at_points: lambda f: (f.stored[:, ::1], _MATRIX, _MATRIX, _input(intp, 1)),
    fourier_loop: lambda f: (f.stored[:, :], _MATRIX, _input(float64, 3), types.UniTuple(intp, 6)),
    periodic.phases_of_ticks: lambda f: (int64[:, ::1], _WORDS, int64, _WORDS),
    periodic.phases_of_reals: lambda f: (int64[:, ::1], _VECTOR, float64),
    periodic.harmonics: lambda f: (f.stored[:, :], _input(int64, 3), _WORDS),
    apply.apply: lambda f: (
        f.stored[::1],
        _input(f.stored, 1),
        _input(f.working, 2),
        _input(intp, 1),
        _input(intp, 2),
        intp,
        f.working,
    ),
}
_LOOPS: dict[str, Loop] = {
    "direct": encode.encode,
    "recurrence": encode.encode,
    "at_points": points.at_points,
    "fourier": fourier_loop,
    "harmonics": periodic.harmonics,
    "add": apply.apply,
    "rotate": apply.apply,
}
_NO_POSITIONS = np.empty(0)
_compiled: dict[tuple[Loop, int], Loop] = {}


def _compile(loop: Loop, element: int) -> Loop:
    key = loop, element
    if key not in _compiled:
        known = format_of(element)

        def load() -> None:
            if key not in _compiled:
                signature = types.void(*_PARAMETERS[loop](known))
                _compiled[key] = cache.compile_loop(loop, signature, known.dtype.name)

        loading.uninterrupted(load)
    return _compiled[key]


def is_compiled(kernel: str, element: int) -> bool:
    return (_LOOPS[kernel], element) in _compiled


def _encode(
    out: Array, positions: Positions, waves: Array, layout: int, element: int, longest_run: int
) -> None:
    contract.check_code("layout", layout, contract.LAYOUTS)
    sines, cosines = contract.channel_slices(out.shape[1], layout)
    _compile(encode.encode, element)(
        out.view(format_of(element).dtype),
        *((_NO_POSITIONS, positions.start) if isinstance(positions, range) else (positions, 0)),
        waves,
        sines.start,
        cosines.start,
        sines.step,
        longest_run,
    )


def direct(out: Array, positions: Positions, waves: Array, layout: int, element: int) -> None:
    _encode(out, positions, waves, layout, element, 1)


def recurrence(out: Array, positions: Positions, waves: Array, layout: int, element: int) -> None:
    _encode(out, positions, waves, layout, element, contract.RUN_ROWS)


def at_points(out: Array, given: Array, waves: Array, axes: Array, element: int) -> None:
    _compile(points.at_points, element)(out, given, waves, axes)


def fourier(out: Array, given: Array, bands: Array, layout: FourierLayout, element: int) -> None:
    loop, stored = _compile(fourier_loop, element), format_of(element).dtype
    loop(out.view(stored), given.astype(np.float64, copy=False), bands, tuple(layout))


def phases_of_ticks(out: Array, ticks: Array, length: int, edges: Array) -> None:
    _compile(periodic.phases_of_ticks, contract.FLOAT64)(out, ticks, length, edges)


def phases_of_reals(out: Array, values: Array, length: float) -> None:
    _compile(periodic.phases_of_reals, contract.FLOAT64)(out, values, length)


def harmonics(out: Array, digits: Array, counts: Array, element: int) -> None:
    _compile(periodic.harmonics, element)(out.view(format_of(element).dtype), digits, counts)


def _apply(
    out: Array, x: Array, table: Array, rows: Array, element: int, *, formula: int, scale: float
) -> None:
    steps = [step * (length > 1) for step, length in zip(rows.strides, rows.shape, strict=True)]
    every = zip(x.shape, out.strides, x.strides, steps, strict=False)
    axes = [axis for axis in every if axis[0] > 1] or [(1, 0, 0, 0)]
    if axes[-1][0] * table.shape[1] < contract.SHORT_BLOCK:
        axes[-2:] = sorted(axes[-2:])
    first, stored = (0,) * rows.ndim, format_of(element).dtype
    _compile(apply.apply, element)(
        out[first].view(stored),
        x[first].view(stored),
        table,
        rows[first[1:]][:1],
        np.array(axes, np.intp),
        formula,
        scale,
    )


def add(out: Array, x: Array, table: Array, rows: Array, operation: Adding, element: int) -> None:
    _apply(out, x, table, rows, element, formula=apply.ADD, scale=operation.scale)


def rotate(
    out: Array, x: Array, table: Array, rows: Array, operation: Rotating, element: int
) -> None:
    contract.check_code("pairing", operation.pairing, apply.ROTATIONS)
    _apply(out, x, table, rows, element, formula=apply.ROTATIONS[operation.pairing], scale=1.0)
