"""The Numba backend: compiles each loop on first use, and hands it arrays it can type."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from .. import contract, loading
from ..contract import Adding, Array, Positions, Rotating
from ..numpy import scale as scale  # one pass over a small table does not repay a compile
from . import apply, cache, encode, periodic, points

if numba.config.DISABLE_JIT:
    raise ImportError("NUMBA_DISABLE_JIT is set, and these kernels cannot be interpreted")

_STORAGE: dict[int, np.dtype[Any]] = {
    contract.FLOAT64: np.dtype(np.float64),
    contract.FLOAT32: np.dtype(np.float32),
    contract.FLOAT16: np.dtype(np.uint16),
    contract.BFLOAT16: np.dtype(np.int16),
}
_NO_POSITIONS = np.empty(0)
_LOOPS: dict[str, Callable[..., None]] = {
    "direct": encode.encode,
    "recurrence": encode.encode,
    "at_points": points.at_points,
    "harmonics": periodic.harmonics,
    "add": apply.apply,
    "rotate": apply.apply,
}
_compiled: dict[tuple[Callable[..., None], int], Callable[..., None]] = {}


def _input(dtype: Any, ndim: int, layout: str = "C") -> Any:
    return types.Array(dtype, ndim, layout, readonly=True)


def _signature(loop: Callable[..., None], element: int) -> Any:
    """Return one signature that fits every array, so that no stride or flag costs a compile."""
    stored, integer = numba.from_dtype(_STORAGE[element]), types.intp
    if loop is encode.encode:
        inputs = _input(types.float64, 1), types.int64, _input(types.float64, 2)
        return types.void(stored[:, :], *inputs, integer, integer, integer, integer)
    if loop is points.at_points:
        matrix = _input(types.float64, 2)
        return types.void(stored[:, ::1], matrix, matrix, _input(integer, 1))
    words = _input(types.int64, 1)
    if loop is periodic.phases_of_ticks:
        return types.void(types.int64[:, ::1], words, types.int64, words)
    if loop is periodic.phases_of_reals:
        return types.void(types.int64[:, ::1], _input(types.float64, 1), types.float64)
    if loop is periodic.harmonics:
        return types.void(stored[:, :], _input(types.int64, 3), words)
    working = types.float64 if element == contract.FLOAT64 else types.float32
    arrays = _input(stored, 1), _input(working, 2), _input(integer, 1), _input(integer, 2)
    return types.void(stored[::1], *arrays, integer, working)


def _compile(loop: Callable[..., None], element: int) -> Callable[..., None]:
    key = loop, element
    if key not in _compiled:

        def load() -> None:
            if key not in _compiled:
                signature = _signature(loop, element)
                _compiled[key] = cache.compile_loop(loop, signature, _STORAGE[element].name)

        loading.uninterrupted(load)
    return _compiled[key]


def is_compiled(kernel: str, element: int) -> bool:
    return (_LOOPS[kernel], element) in _compiled


def _encode(
    out: Array, positions: Positions, waves: Array, layout: int, element: int, longest_run: int
) -> None:
    sines, cosines = contract.channel_slices(out.shape[1], layout)
    _compile(encode.encode, element)(
        out.view(_STORAGE[element]),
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


def phases_of_ticks(out: Array, ticks: Array, length: int, edges: Array) -> None:
    _compile(periodic.phases_of_ticks, contract.FLOAT64)(out, ticks, length, edges)


def phases_of_reals(out: Array, values: Array, length: float) -> None:
    _compile(periodic.phases_of_reals, contract.FLOAT64)(out, values, length)


def harmonics(out: Array, digits: Array, counts: Array, element: int) -> None:
    _compile(periodic.harmonics, element)(out.view(_STORAGE[element]), digits, counts)


def _apply(
    out: Array, x: Array, table: Array, rows: Array, element: int, operation: int, scale: float
) -> None:
    steps = [step * (length > 1) for step, length in zip(rows.strides, rows.shape, strict=True)]
    every = zip(x.shape, out.strides, x.strides, steps, strict=False)
    axes = [axis for axis in every if axis[0] > 1] or [(1, 0, 0, 0)]
    if axes[-1][0] * table.shape[1] < contract.SHORT_BLOCK:
        axes[-2:] = sorted(axes[-2:])
    first, stored = (0,) * rows.ndim, _STORAGE[element]
    _compile(apply.apply, element)(
        out[first].view(stored),
        x[first].view(stored),
        table,
        rows[first[1:]][:1],
        np.array(axes, np.intp),
        operation,
        scale,
    )


def add(out: Array, x: Array, table: Array, rows: Array, operation: Adding, element: int) -> None:
    _apply(out, x, table, rows, element, apply.ADD, operation.scale)


def rotate(
    out: Array, x: Array, table: Array, rows: Array, operation: Rotating, element: int
) -> None:
    _apply(out, x, table, rows, element, operation.pairing, 1.0)
