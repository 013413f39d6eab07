"""Lazy calls on Dask arrays. Each block gets its own positions, so chunking changes no bit."""

import copy
import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..._backends.contract import Array
from ..._inputs import arrays, dtypes
from ..._inputs.arrays import Lazy
from ..._inputs.placement import (
    Placement,
    TokenAxes,
    check_mask,
    check_mask_block,
    check_no_start,
    check_start,
    check_start_shape,
    count_real,
    refuse_additive_mask,
)
from ..._inputs.positions import as_integers, as_numbers
from .operations import Operation

#: A public function with the caller's settings, for a graph to call on each block.
BlockCall: TypeAlias = functools.partial[Any]

# Pickled graphs name the next three functions, so their arguments are a stored format.
# A block's positions may by chance have the shape of M-RoPE's ids, which a Rope refuses. So those
# of three or more axes get one more in front.


def _check_block(name: str, block: Any, looks_additive: Any = False) -> Array:
    if name == "mask":
        return refuse_additive_mask() if looks_additive else check_mask_block(block)
    # Positions at pads may be anything, so their values wait for the call itself.
    return as_integers(name, block) if name == "start" else arrays.as_array(name, block)


def _run_block(
    call: Callable[..., Array], axis: int, x: Array, *per_token: Array, name: str = "positions"
) -> Array:
    """Make the plain call on a block, whose positions and mask have the axes of x."""
    keywords = {}
    for key, array in zip((name, "mask"), per_token, strict=False):
        if key == "mask" or x.ndim < 4:  # undo `TokenAxes.spread`
            samples = array.shape[TokenAxes(x.shape, axis).batch] if x.ndim > 2 else 1
            array = np.moveaxis(array, axis, -2).reshape(samples, x.shape[axis], array.shape[-1])
        keywords[key] = array if key == "points" else array[..., 0]
    if x.ndim >= 4 and [*keywords] == ["positions"]:
        turned: Array = call(x[None], axis=axis + 1, positions=keywords["positions"][None])[0]
        return turned
    return call(x, axis=axis, **keywords)


def _call_by_name(call: Callable[..., Any], name: str, block: Array, **keywords: object) -> object:
    if name == "positions" and block.ndim >= 3:
        return tuple(table[0] for table in call(positions=block[None], **keywords))
    return call(**{name: block}, **keywords)


def refuse_out(name: str, out: object) -> None:
    if out is not None:
        raise ValueError(f"{name} is a Dask array, so the result is lazy; leave out unset")


def _snapshot(call: BlockCall) -> BlockCall:
    """Copy a call's keywords, which the caller may change before the graph runs."""
    keywords = {name: copy.copy(value) for name, value in call.keywords.items()}
    return functools.partial(call.func, *call.args, **keywords)


def _as_dask(name: str, value: Any) -> Lazy:
    if not arrays.is_dask(value):  # a copy, since the graph outlives the call
        value = sys.modules["dask.array"].from_array(arrays.as_array(name, value).copy(), chunks=-1)
    # Filtering leaves empty chunks, which Dask's cumsum and broadcasting mishandle.
    chunks = arrays.check_chunks(name, value).chunks
    return value.rechunk([tuple(n for n in axis if n) or (0,) for axis in chunks])


def _checked(name: str, value: Any) -> Lazy:
    """Check a lazy argument block by block, before Dask's own operations can drop a mask."""
    if not arrays.is_dask(value):
        return _as_dask(name, check_mask(value) if name == "mask" else as_numbers(name, value))
    meta = np.empty((0,) * value.ndim, {"mask": bool, "start": np.int64}.get(name, value.dtype))
    value, check = _as_dask(name, value), functools.partial(_check_block, name)
    if name == "mask" and value.size and (value.dtype.kind == "f" or dtypes.find(value.dtype)):
        return value.map_blocks(check, (value == 0).all(), meta=meta)  # no block can tell alone
    return value.map_blocks(check, meta=meta)


def _start(start: Any, samples: tuple[int, ...]) -> Array | Lazy:
    if not arrays.is_dask(start):
        return np.array(check_start(start, samples))
    check_start_shape(arrays.check_chunks("start", start).shape, samples)
    return _checked("start", start)[..., None]


def map_rows(call: BlockCall, name: str, array: Lazy, out: object = None, inner: int = 0) -> Lazy:
    """Map a call that turns each element into rows. With `inner`, the last axis is one element."""
    refuse_out(name, out)
    array, call = _as_dask(name, array), _snapshot(call)
    # A call on no elements checks the other arguments, and shows the result's form.
    sample = call(np.empty((0, *array.shape[array.ndim - inner :]), array.dtype))
    parts = sample if isinstance(sample, tuple) else (sample,)
    signature = f"({'row' * inner})->{','.join(['(dim)'] * len(parts))}"
    array = array.rechunk({array.ndim - 1: -1}) if inner else array
    return sys.modules["dask.array"].apply_gufunc(
        call, signature, array, output_sizes={"dim": parts[0].shape[1]}, meta=sample
    )


def by_name(call: Callable[..., object], name: str, **keywords: Any) -> BlockCall:
    """Return a call for `map_rows` that passes each block as the keyword `name`."""
    return functools.partial(_call_by_name, call, name, **keywords)


def positions_from_mask(mask: Lazy, start: Any) -> Lazy:
    return count_real(_checked("mask", mask), _start(start, mask.shape[:-1]))


def _per_token(x: Lazy, axes: TokenAxes, placement: Placement) -> list[Lazy]:
    """Return the positions, and the mask if there is one, as Dask arrays with the axes of x."""
    start, role = _start(placement.start, (axes.samples,)), placement.role
    placement = dataclasses.replace(placement, start=None).converted(_checked)
    axes.check_shapes(placement)
    positions, mask = placement.positions, placement.mask
    if positions is not None:
        check_no_start(arrays.as_array("start", start), role.name)
    elif mask is not None:
        positions = count_real(mask, start)
    else:
        chunks = (x.chunks[axes.sequence],)
        positions = sys.modules["dask.array"].arange(axes.length, chunks=chunks, dtype=np.int64)
        positions = positions + start
    places = axes.spread(positions if role.point else positions[..., None], inner=1)
    return [places] if mask is None else [places, axes.spread(mask)[..., None]]


def apply(
    call: BlockCall, operation: Operation, x: Lazy, placement: Placement, out: object
) -> Lazy:
    """Map `call(block, axis=, positions=, mask=)` over x, which has passed `read_x`."""
    refuse_out("x", out)
    element = operation.form.check("x", x.shape, x.dtype)
    axes = TokenAxes(x.shape, placement.axis, placement.role)
    if not any(map(arrays.is_dask, (placement.positions, placement.start, placement.mask))):
        axes.locate(placement, operation.table.limits)  # fail now, not in a worker
    x = _as_dask("x", x).rechunk({x.ndim - 1: -1})
    per_token = []
    for array in _per_token(x, axes, placement):
        pairs = zip(array.shape[:-1], x.shape, x.chunks, strict=False)
        per_token.append(array.rechunk([*(c if n == full else (1,) for n, full, c in pairs), -1]))
    block_call = functools.partial(_run_block, _snapshot(call), axes.sequence, name=axes.role.name)
    meta = np.empty((0,) * x.ndim, element.dtype)
    return x.map_blocks(block_call, *per_token, chunks=x.chunks, meta=meta)
