"""Encodings in several axes: a block of channels for each axis."""

import math
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _boxes, _checks, _conventions, _dispatch, _interop, _pool, _positions
from ._backends.contract import Array
from ._conventions import Sinusoid
from ._fill import fill, make_table
from ._options import Options, Parser, TableOptions
from ._presets import PRESETS

_grid_options = Parser("grid", TableOptions, on_grid=True)
_points_options = Parser("encode_points", TableOptions, on_grid=True)


class _Block(NamedTuple):
    axis: int
    channels: slice
    kept: int  # less than the sinusoid's width if the block is cut to fit
    sinusoid: Sinusoid


def _widths(axes: int, dim: int, widths: Any, preset: str) -> tuple[int, ...]:
    if widths is not None:
        given = _checks.sizes("widths", widths)
        if len(given) != axes or sum(given) != dim:
            raise ValueError(f"widths is {given}, but must be {axes} widths that sum to dim={dim}")
        return given
    blocks = PRESETS[preset].blocks
    if blocks is None:
        return (2 * -(-dim // (2 * axes)),) * axes
    if dim % blocks.multiple:
        raise ValueError(
            f"preset {preset!r} cannot split dim={dim}; "
            f"use a multiple of {blocks.multiple}, or pass widths"
        )
    return tuple(dim * share // sum(blocks.shares) for share in blocks.shares)


def _blocks(axes: int, dim: int, order: Any, widths: Any, options: Options) -> list[_Block]:
    blocks = PRESETS[options.preset].blocks
    if blocks and len(blocks.order) != axes and (order is None or widths is None):
        raise ValueError(
            f"preset {options.preset!r} is for {len(blocks.order)} axes, but got {axes}; "
            "choose another preset, or pass both order and widths"
        )
    if order is None:
        order = blocks.order if blocks else range(axes)
    order = _checks.sizes("order", order)
    if sorted(order) != list(range(axes)):
        raise ValueError(f"order is {order}, but must list each axis from 0 to {axes - 1} once")
    result, first = [], 0
    for axis, width in zip(order, _widths(axes, dim, widths, options.preset), strict=True):
        if kept := min(width, dim - first):
            sinusoid = _conventions.sinusoid(options.convention, width)
            result.append(_Block(axis, slice(first, first + kept), kept, sinusoid))
            first += kept
    return result


def _steps(step: Any, axes: int) -> list[float]:
    if _checks.is_scalar(step):
        return [_checks.real("step", step)] * axes
    if len(step) != axes:
        raise ValueError(f"step has {len(step)} values; pass one number, or {axes}, one per axis")
    return [_checks.real(f"step[{axis}]", value) for axis, value in enumerate(step)]


def grid(
    shape: Any,
    dim: int,
    *,
    order: Any = None,
    widths: Any = None,
    step: Any = 1.0,
    prefix: int = 0,
    out: Any = None,
    **options: Unpack[TableOptions],
) -> Array:
    """Return the encodings of a grid's tokens in row-major order, after `prefix` zero rows.

    Parameters
    ----------
    shape
        The grid, such as (height, width) or (frames, height, width).
    order, widths
        The axis that each block of channels encodes, and the blocks' widths. By default the
        axes come in order, with equal even widths, cut to `dim`.
    step
        The distance between neighbours: one number, or one for each axis of `shape`.
    prefix
        The number of zero rows in front, for class tokens.

    Examples
    --------
    >>> grid((2, 3), 4, preset="mae", dtype="float64")[2].round(4)
    array([ 0.9093, -0.4161,  0.    ,  1.    ])
    """
    parsed = element, _, request, _ = _grid_options(options)
    lengths, dim = _checks.sizes("shape", shape), _checks.size("dim", dim)
    if not lengths:
        raise ValueError("shape is (); a grid needs at least one axis")
    prefix, steps = _checks.size("prefix", prefix), _steps(step, len(lengths))
    result = _arrays.result(out, (prefix + math.prod(lengths), dim), element)
    tables = []
    for axis, channels, kept, sinusoid in _blocks(len(lengths), dim, order, widths, parsed):
        length = lengths[axis] if len(result) > prefix else 0
        name = f"step times the last index of axis {axis}"
        sinusoid.limits.check(name, np.array(max(length - 1, 0) * steps[axis]))
        table = make_table(sinusoid, np.arange(length) * steps[axis], element, request)[:, :kept]
        others = tuple(other for other in range(len(lengths)) if other != axis)
        tables.append((channels, np.expand_dims(table, others)))

    threads = _dispatch.copy_threads(result.size, request)
    result[:prefix] = 0
    cells = result[prefix:].reshape(*lengths, dim)  # splitting an axis never copies

    def copy_box(box: _boxes.Box) -> None:
        for channels, table in tables:
            cells[box][..., channels] = table[_boxes.broadcast(box, table.shape)]

    if cells.size:
        _pool.run(copy_box, _boxes.for_threads(lengths, dim * result.itemsize, threads), threads)
    filled: Array = _interop.like(out, result, out)
    return filled


def encode_points(
    points: ArrayLike,
    dim: int,
    *,
    order: Any = None,
    widths: Any = None,
    out: Any = None,
    **options: Unpack[TableOptions],
) -> Any:
    """Return the encodings of real coordinates, turning shape (..., axes) into (..., dim).

    The channels are laid out as in `grid`, with coordinate i in the part of axis i.

    Examples
    --------
    >>> bool((encode_points([[0, 2]], 8) == grid((2, 3), 8)[2]).all())
    True
    """
    parsed = element, _, request, _ = _points_options(options)
    dim, array = _checks.size("dim", dim), _positions.as_numbers("points", points)
    if array.ndim == 0 or array.shape[-1] == 0:
        raise ValueError(f"points has shape {array.shape}; its last axis must hold the coordinates")
    result = _arrays.result(out, (*array.shape[:-1], dim), element)
    blocks = _blocks(array.shape[-1], dim, order, widths, parsed)
    limits = (block.sinusoid.limits for block in blocks)
    min(limits, key=lambda limit: limit.reach, default=_positions.EXACT).check("points", array)
    if out is not None:
        array = _arrays.apart_from(array, result)
    for axis, channels, kept, sinusoid in blocks:
        coordinates = array[..., axis]
        if kept == sinusoid.dim:
            fill(result[..., channels], coordinates, sinusoid, element, request)
        else:
            result[..., channels] = make_table(sinusoid, coordinates, element, request)[..., :kept]
    return _interop.like(points, result, out)
