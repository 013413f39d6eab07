"""Lazy calls on Dask arrays. Each block gets its own positions, so chunking changes no bit."""

import copy
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._inputs import arrays, dtypes
from .._inputs import placement as tokens
from .._inputs.placement import BY_POSITIONS, Placer, TokenAxes
from .._inputs.positions import Limits, as_integers, as_numbers


def _check_block(name: str, block: Any) -> Any:
    if name == "mask":
        return tokens.check_mask(block)
    # Positions at pads may be anything, so their values wait for the call itself.
    return as_integers(name, block) if name == "start" else arrays.as_array(name, block)


def _run_block(
    call: Callable[..., Any], axis: int, x: Any, *per_token: Any, name: str = "positions"
) -> Any:
    """Make the plain call on a block, whose positions and mask have the axes of x."""
    keywords = {}
    for key, array in zip((name, "mask"), per_token, strict=False):
        if key == "mask" or x.ndim < 4:  # undo `TokenAxes.spread`
            samples = array.shape[TokenAxes(x.shape, axis).batch] if x.ndim > 2 else 1
            array = np.moveaxis(array, axis, -2).reshape(samples, x.shape[axis], array.shape[-1])
        keywords[key] = array if key == "points" else array[..., 0]
    return call(x, axis=axis, **keywords)


def _call_by_name(call: Callable[..., Any], name: str, block: Any, **keywords: Any) -> Any:
    return call(**{name: block}, **keywords)


# Pickled graphs name these, so their names and arguments are a stored format.
_check_block.__module__ = _run_block.__module__ = _call_by_name.__module__ = "sinpe_fast"


def refuse_out(name: str, out: Any) -> None:
    if out is not None:
        raise ValueError(f"{name} is a Dask array, so the result is lazy; leave out unset")


def _snapshot(call: functools.partial[Any]) -> functools.partial[Any]:
    """Copy a call's keywords, which the caller may change before the graph runs."""
    keywords = {
        name: copy.copy(arrays.as_array(name, value) if name == "frequencies" else value)
        for name, value in call.keywords.items()
        if value is not None
    }
    return functools.partial(call.func, *call.args, **keywords)


def _as_dask(name: str, value: Any) -> Any:
    if not arrays.is_dask(value):  # a copy, since the graph outlives the call
        value = sys.modules["dask.array"].from_array(arrays.as_array(name, value).copy(), chunks=-1)
    # Filtering leaves empty chunks, which Dask's cumsum and broadcasting mishandle.
    chunks = arrays.check_chunks(name, value).chunks
    return value.rechunk([tuple(n for n in axis if n) or (0,) for axis in chunks])


def _checked(name: str, value: Any) -> Any:
    """Check a lazy argument block by block, before Dask's own operations can drop a mask."""
    if not arrays.is_dask(value):
        return _as_dask(
            name, tokens.check_mask(value) if name == "mask" else as_numbers(name, value)
        )
    meta = np.empty((0,) * value.ndim, {"mask": bool, "start": np.int64}.get(name, value.dtype))
    return _as_dask(name, value).map_blocks(functools.partial(_check_block, name), meta=meta)


def _start(start: Any, samples: tuple[int, ...]) -> Any:
    if not arrays.is_dask(start):
        return np.array(tokens.check_start(start, samples))
    tokens.check_start_shape(arrays.check_chunks("start", start).shape, samples)
    return _checked("start", start)[..., None]


def map_rows(
    call: functools.partial[Any], name: str, array: Any, out: Any = None, inner: int = 0
) -> Any:
    """Map a call that gives each element a row, or several; with `inner`, each row."""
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


def by_name(call: Callable[..., Any], name: str, keywords: Any) -> functools.partial[Any]:
    """Return a call for `map_rows` that passes each block as the keyword `name`."""
    return functools.partial(_call_by_name, call, name, **keywords)


def count_real(mask: Any, start: Any) -> Any:
    return tokens.count_real(_checked("mask", mask), _start(start, mask.shape[:-1]))


def _per_token(x: Any, axes: TokenAxes, positions: Any, start: Any, mask: Any) -> list[Any]:
    """Return the positions, and the mask if there is one, as Dask arrays with the axes of x."""
    start, (name, point) = _start(start, (axes.samples,)), axes.placer
    if mask is not None:
        mask = _checked("mask", mask)
        axes.check_mask_shape(mask.shape)
    if positions is not None:
        positions = _checked(name, positions)
        axes.check_places_shape(positions.shape)
        tokens.check_no_start(arrays.as_array("start", start), name)
    elif mask is not None:
        positions = tokens.count_real(mask, start)
    else:
        chunks = (x.chunks[axes.sequence],)
        positions = sys.modules["dask.array"].arange(axes.length, chunks=chunks, dtype=np.int64)
        positions = positions + start
    places = axes.spread(positions if point else positions[..., None], inner=1)
    return [places] if mask is None else [places, axes.spread(mask)[..., None]]


def apply(
    call: functools.partial[Any],
    limits: Limits,
    x: Any,
    positions: Any,
    start: Any,
    axis: Any,
    mask: Any,
    out: Any,
    placer: Placer = BY_POSITIONS,
) -> Any:
    """Map `call(block, axis=, positions=, mask=)` over x, which has passed `read_x`."""
    refuse_out("x", out)
    element, axes = dtypes.of_array("x", x.dtype), TokenAxes(x.shape, axis, placer)
    if not any(map(arrays.is_dask, (positions, start, mask))):
        axes.locate(positions, start, mask, limits)  # fail now, not in a worker
    x = _as_dask("x", x).rechunk({x.ndim - 1: -1})
    per_token = []
    for array in _per_token(x, axes, positions, start, mask):
        pairs = zip(array.shape[:-1], x.shape, x.chunks, strict=False)
        per_token.append(array.rechunk([*(c if n == full else (1,) for n, full, c in pairs), -1]))
    block_call = functools.partial(_run_block, _snapshot(call), axes.sequence, name=placer.name)
    meta = np.empty((0,) * x.ndim, element.dtype)
    return x.map_blocks(block_call, *per_token, chunks=x.chunks, meta=meta)
