"""Fill an array with encodings, in pieces small enough to bound the working memory."""

import itertools

import numpy as np

from . import _arrays, _dispatch, _pool
from ._backends import contract
from ._backends.contract import Array
from ._conventions import Sinusoid
from ._dispatch import Request, Route
from ._dtypes import Element

_SMALL = 1 << 18  # values
_PIECE_BYTES = 8 << 20
_PIECE_ROWS = 1 << 16  # a backend may hold several vectors with an entry per row


def _as_matrix(out: Array) -> Array | None:
    """Return `out` as rows that a kernel can write, if that takes no copy."""
    if not _arrays.kernel_ready(out):
        return None
    if out.ndim == 2:
        return out
    return out.reshape(-1, out.shape[-1]) if _rows_evenly_spaced(out) else None


def _rows_evenly_spaced(out: Array) -> bool:
    axes = [axis for axis in zip(out.shape[:-1], out.strides, strict=False) if axis[0] > 1]
    return all(outer[1] == inner[0] * inner[1] for outer, inner in itertools.pairwise(axes))


def _piece_rows(rows: int, row_bytes: int, threads: int) -> int:
    most = min(_PIECE_BYTES // row_bytes, _PIECE_ROWS)
    if threads > 1:
        most = min(most, max(rows // (threads * _pool.PIECES_PER_THREAD), contract.RUN_ROWS))
        most = min(most, -(-rows // threads))
    # Whole runs need no extra restarts.
    return most - most % contract.RUN_ROWS or most or 1


def _piece(positions: range | Array, top: int, bottom: int) -> contract.Positions:
    if isinstance(positions, range):
        return positions[top:bottom]
    flat = positions.reshape(-1) if positions.flags.c_contiguous else positions.flat
    return flat[top:bottom].astype(np.float64)


def fill(
    out: Array,
    positions: range | Array,
    sinusoid: Sinusoid,
    element: Element,
    request: Request,
    method: str = "auto",
) -> None:
    """Encode checked positions, of any dtype and strides, into `out`, of any strides."""
    waves, _, layout, width, _, _ = sinusoid
    rows = len(positions) if isinstance(positions, range) else positions.size
    # Real positions seldom form runs, and a row outside a run costs over twice as much.
    work = (
        rows
        * width
        * (2 if isinstance(positions, np.ndarray) and positions.dtype.kind == "f" else 1)
    )
    route = _dispatch.route(_dispatch.table_task(method, rows), element.code, work, request)
    threads = route.threads(request)
    if width < out.shape[-1]:
        out[..., width:] = 0
        out = out[..., :width]
    if not out.size:
        return
    matrix = _as_matrix(out)
    if threads == 1 and matrix is not None and rows <= _PIECE_ROWS and out.nbytes <= _PIECE_BYTES:
        route.run(matrix, _piece(positions, 0, rows), waves, layout, element.code)
    else:
        _fill_in_pieces(out, matrix, positions, sinusoid, element, route, threads)


def _fill_in_pieces(
    out: Array,
    matrix: Array | None,
    positions: range | Array,
    sinusoid: Sinusoid,
    element: Element,
    route: Route,
    threads: int,
) -> None:
    waves, _, layout, width, _, _ = sinusoid
    rows = out.size // width
    height = _piece_rows(rows, width * out.itemsize, threads)

    def fill_from(top: int) -> None:
        piece = _piece(positions, top, top + height)
        if matrix is not None:
            route.run(matrix[top : top + height], piece, waves, layout, element.code)
            return
        staged = np.empty((len(piece), width), element.dtype)
        route.run(staged, piece, waves, layout, element.code)
        shape = out.shape[:-1]
        out[np.unravel_index(np.arange(top, top + len(piece)), shape) if shape else None] = staged

    _pool.run(fill_from, range(0, rows, height), threads)


def make_table(
    sinusoid: Sinusoid,
    positions: range | Array,
    element: Element,
    request: Request,
    method: str = "auto",
) -> Array:
    waves, _, layout, width, dim, _ = sinusoid
    dtype, code = element
    if type(positions) is range and width == dim and 0 < (rows := len(positions)) * dim <= _SMALL:
        # One kernel call, for tables so small that the general path would take longer than it.
        route = _dispatch.route(_dispatch.table_task(method, rows), code, rows * dim, request)
        if route.most_threads == 1:
            table = np.empty((rows, dim), dtype)
            route.run(table, positions, waves, layout, code)
            return table
    shape = (len(positions),) if isinstance(positions, range) else positions.shape
    table = _arrays.allocate((*shape, dim), dtype)
    fill(table, positions, sinusoid, element, request, method)
    return table
