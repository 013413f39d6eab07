"""Lazy calls on Dask arrays. Each block gets its own positions, so chunking changes no bit."""

import functools
from collections.abc import Callable
from typing import Any

import dask.array
import numpy as np

from . import _interop, _positions, _tokens
from ._positions import Limits

da: Any = dask.array


def _refuse_out(name: str, out: Any) -> None:
    if out is not None:
        raise ValueError(f"{name} is a Dask array, so the result is lazy; leave out unset")


def _without_empty_chunks(array: Any) -> Any:
    """Filtering leaves empty chunks, which Dask's cumsum and broadcasting mishandle."""
    return array.rechunk([tuple(n for n in chunks if n) or (0,) for chunks in array.chunks])


def encode(call: Callable[[Any], Any], positions: Any, out: Any) -> Any:
    _refuse_out("positions", out)
    _interop.check_chunks("positions", positions)
    meta = call(np.empty((0,) * max(positions.ndim, 1), positions.dtype))  # checks the arguments
    return positions.map_blocks(
        call,
        new_axis=positions.ndim,
        chunks=(*positions.chunks, meta.shape[-1:]),
        meta=np.empty((0,) * (positions.ndim + 1), meta.dtype),
    )


def _run_block(call: Callable[..., Any], axis: int, x: Any, *per_token: Any) -> Any:
    """Undo `_tokens.spread` on the block's positions and mask, then make the plain call."""
    samples = per_token[0].shape[_tokens.batch_axis(axis)] if x.ndim > 2 else 1
    keywords = {
        name: np.moveaxis(array, axis, -1).reshape(samples, x.shape[axis])
        for name, array in zip(("positions", "mask"), per_token, strict=False)
    }
    return call(x, axis=axis, **keywords)


def _lazy_tokens(x: Any, axis: int, positions: Any, start: Any, mask: Any) -> list[Any]:
    """Return the positions, and the mask if there is one, as Dask arrays of 1 or 2 axes."""
    samples = (_tokens.batch_size(x.shape, axis),)
    start = _tokens.check_start(start, samples)
    masks = []
    if mask is not None:
        mask = da.asarray(mask if _interop.is_dask(mask) else _tokens.check_mask(mask))
        _interop.check_chunks("mask", mask)
        _tokens.check_shape("mask", mask.shape, x.shape, axis)
        mask = _without_empty_chunks(mask)
        masks = [mask.map_blocks(_tokens.check_mask, meta=np.empty((0,) * mask.ndim, bool))]
    if positions is not None:
        _tokens.check_no_start(start)
        if not _interop.is_dask(positions):
            positions = da.asarray(_positions.as_numbers("positions", positions))
        _interop.check_chunks("positions", positions)
        _tokens.check_shape("positions", positions.shape, x.shape, axis)
        positions = _without_empty_chunks(positions)
    elif masks:
        positions = masks[0].cumsum(-1, dtype=np.int64) - 1 + start
    else:
        positions = da.arange(x.shape[axis], chunks=(x.chunks[axis],), dtype=np.int64) + start
    return list(da.broadcast_arrays(positions, *masks))


def apply(
    call: Callable[..., Any],
    x: Any,
    axis: Any,
    positions: Any,
    start: Any,
    mask: Any,
    limits: Limits,
    out: Any,
) -> Any:
    """Map `call(block, axis=, positions=, mask=)` over x, which has passed `check_x`."""
    _refuse_out("x", out)
    if not _interop.is_dask(positions) and not _interop.is_dask(mask):
        _tokens.locate(x.shape, axis, positions, start, mask, limits)  # fail now, not in a worker
    axis = _tokens.sequence_axis(x.shape, axis)
    x = _without_empty_chunks(x).rechunk({x.ndim - 1: -1})
    per_token = []
    for array in _lazy_tokens(x, axis, positions, start, mask):
        spread = _tokens.spread(array[None] if array.ndim == 1 else array, axis, x.ndim)[..., None]
        pairs = zip(spread.shape, x.shape, x.chunks, strict=True)
        per_token.append(spread.rechunk([c if n == full else (1,) for n, full, c in pairs]))
    return da.map_blocks(
        functools.partial(_run_block, call, axis),
        x,
        *per_token,
        chunks=x.chunks,
        meta=np.empty((0,) * x.ndim, x.dtype.newbyteorder("=")),
    )
