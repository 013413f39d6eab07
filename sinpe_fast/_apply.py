"""Apply a table to x, building only as much of the table as stays in the cache."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _boxes, _checks, _dispatch, _dtypes, _interop, _pool, _positions, _tokens
from ._backends import contract
from ._backends.contract import Array
from ._dispatch import Request
from ._dtypes import Element
from ._tokens import Tokens

_TABLE_BYTES = 512 << 10
_MOST_REUSE = 8  # a table that serves many rows of x may be this many times larger
_MOST_TOKENS = 1 << 18  # bounds the index arrays
_SMALL_BYTES = 1 << 20

#: Returns a contiguous table, in the element type given, with a row for each position.
MakeTable = Callable[[range | Array, Element, Request], Array]


class Operation(NamedTuple):
    kernel: str
    argument: float  # the scale of `add`, or the pairing of `rotate`
    width: int  # of the table
    make_table: MakeTable


def check_x(x: Any) -> tuple[Any, Element]:
    """Return x as a NumPy array, or as it is if it is a Dask array, and its element type."""
    array = x
    if type(x) is not np.ndarray:
        array = _interop.check_chunks("x", x) if _interop.is_dask(x) else _interop.as_array("x", x)
    element = _dtypes.of_array("x", array)
    if array.ndim < 2:
        raise ValueError(f"x has shape {array.shape}, but needs a sequence axis and a channel axis")
    return array, element


def check_x_scale(x_scale: Any, element: Element) -> float:
    scale = _checks.real("x_scale", x_scale)
    if element.code != contract.FLOAT64 and abs(scale) > 3.4028234663852886e38:
        raise ValueError(f"x_scale is {scale}, beyond float32's range; use a smaller one")
    return scale


def _count_rows(axis: int, ndim: int, length: int) -> Array:
    rows: Array = _tokens.spread(np.arange(length, dtype=np.intp)[None], axis, ndim)
    return rows


_counted_rows = functools.lru_cache(maxsize=64)(_count_rows)


def counting(axis: int, ndim: int, length: int) -> Array:
    return (_counted_rows if length <= 4096 else _count_rows)(axis, ndim, length)


def table_rows(tokens: Tokens, ndim: int) -> tuple[range | Array, Array]:
    """Return the fewest positions that a table needs, and each token's row in that table."""
    axis, positions, real = tokens
    if isinstance(positions, range):
        return positions, counting(axis, ndim, len(positions))
    used = positions.reshape(-1) if real is None else positions[real]
    low, high = _positions.bounds(used)
    needed: range | Array
    rows: Array
    if not used.size:
        needed, rows = range(1), np.empty(positions.shape, np.intp)
    elif used.dtype.kind != "f" and high - low < used.size:
        needed, rows = range(low, high + 1), positions.astype(np.int64) - low
    else:
        needed, rows = used, np.arange(used.size) if real is None else real.cumsum() - 1
    rows = rows.reshape(positions.shape).astype(np.intp, copy=False)
    if real is not None:
        rows[~real] = contract.PAD
    return needed, _tokens.spread(rows, axis, ndim)


def own_rows(tokens: Tokens, ndim: int) -> Array:
    """Return each token's row in a table that starts at position 0."""
    axis, positions, real = tokens
    if isinstance(positions, range):
        positions = np.arange(positions.start, positions.stop)[None]
    rows = positions.astype(np.intp)
    spread: Array = _tokens.spread(
        rows if real is None else np.where(real, rows, contract.PAD), axis, ndim
    )
    return spread


class _Sweep(NamedTuple):
    run: Callable[..., None]
    operation: Operation
    element: Element

    def box(self, out: Array, x: Array, table: Array, rows: Array) -> None:
        """Run the kernel, on copies of the arrays that it cannot use as they are."""
        dtype = self.element.dtype
        source = x if _arrays.kernel_ready(x) else x.astype(dtype, order="C")
        target = out if _arrays.kernel_ready(out) else np.empty(out.shape, dtype)
        self.run(target, source, table, rows, self.operation.argument, self.element.code)
        if target is not out:
            out[...] = target

    def boxes(self, out: Array, x: Array, table: Array, rows: Array, threads: int) -> None:
        if threads == 1 and x.nbytes <= _SMALL_BYTES:
            self.box(out, x, table, rows)
            return
        if not out.flags.c_contiguous:  # write in the order of memory
            order = sorted(range(rows.ndim), key=lambda axis: -abs(out.strides[axis]))
            out, x, rows = out.transpose(*order, -1), x.transpose(*order, -1), rows.transpose(order)
        _pool.run(
            lambda box: self.box(out[box], x[box], table, rows[_boxes.broadcast(box, rows.shape)]),
            _boxes.for_threads(x.shape[:-1], x.shape[-1] * table.itemsize, threads),
            threads,
        )


def _sweep_in_pieces(
    sweep: _Sweep, out: Array, x: Array, tokens: Tokens, backend: str | None, threads: int
) -> None:
    """Give each stretch of tokens a small table of its own."""
    axis, positions, real = tokens
    operation, working = sweep.operation, sweep.element.working
    shape = (1, len(positions)) if isinstance(positions, range) else positions.shape

    def sweep_piece(box: _boxes.Box) -> None:
        samples, stretch = (*box, slice(None))[:2]
        index = [slice(None)] * x.ndim
        index[axis] = stretch
        if shape[0] > 1:
            index[_tokens.batch_axis(axis)] = samples
        part = positions[stretch] if isinstance(positions, range) else positions[box]
        needed, rows = table_rows((axis, part, None if real is None else real[box]), x.ndim)
        table = operation.make_table(needed, working, Request(backend, threads=1))
        sweep.boxes(out[tuple(index)], x[tuple(index)], table, rows, threads=1)

    most = min(_TABLE_BYTES // (operation.width * working.dtype.itemsize), _MOST_TOKENS)
    _pool.run(sweep_piece, _boxes.cut(shape, most), threads)


def _separate(out: Array, x: Array, tokens: Tokens) -> tuple[Array, Tokens]:
    """Copy each input that overlaps `out`, unless it is x, element for element."""
    if x is not out and (x.ctypes.data, x.strides) != (out.ctypes.data, out.strides):
        x = _arrays.apart_from(x, out)
    axis, positions, real = tokens
    if not isinstance(positions, range):
        positions = _arrays.apart_from(positions, out)
    return x, (axis, positions, None if real is None else _arrays.apart_from(real, out))


def apply(
    operation: Operation,
    source: Any,
    x: Array,
    element: Element,
    tokens: Tokens,
    out: Any,
    request: Request,
) -> Any:
    """Run an operation on `x`, the array behind the caller's `source`."""
    kernel, argument, _, make_table = operation
    axis, positions, _ = tokens
    route = _dispatch.route(kernel, element.code, x.size, request)
    small = out is None and type(positions) is range and 0 < x.nbytes <= _SMALL_BYTES
    if small and route.most_threads == 1 and _arrays.kernel_ready(x):
        # The kernel takes less time than the steps below would.
        result, rows = np.empty(x.shape, x.dtype), counting(axis, x.ndim, len(positions))
        table = make_table(positions, element.working, request)
        route.run(result, x, table, rows, argument, element.code)
        return result if source is x else _interop.like(source, result)

    result = _arrays.result(out, x.shape, element)
    if not x.size:
        return _interop.like(source, result, out)
    if out is not None:
        x, tokens = _separate(result, x, tokens)
    sweep, threads = _Sweep(route.run, operation, element), route.threads(request)

    working = element.working
    if (len(positions) if isinstance(positions, range) else positions.size) <= _MOST_TOKENS:
        needed, rows = table_rows(tokens, x.ndim)
        values = len(needed) * operation.width
        reuse = min(x.size // values, _MOST_REUSE)
        if values * working.dtype.itemsize <= _TABLE_BYTES * reuse:
            sweep.boxes(result, x, operation.make_table(needed, working, request), rows, threads)
            return _interop.like(source, result, out)
    _sweep_in_pieces(sweep, result, x, tokens, request.backend, threads)
    return _interop.like(source, result, out)
