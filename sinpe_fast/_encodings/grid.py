"""Encodings in several axes: a block of channels for each axis."""

import functools
import math
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._backends.contract import Array
from .._engine import fill, lazy, memory
from .._inputs import arrays, checks
from .._inputs.positions import EXACT, as_numbers
from .._spec import conventions
from .._spec.conventions import Sinusoid
from .._spec.presets import PRESETS
from .keywords import Options, Parser, TableOptions
from .public import public

_grid_options = Parser("grid", TableOptions, on_grid=True)
_points_options = Parser("encode_points", TableOptions, on_grid=True)


class _Block(NamedTuple):
    axis: int
    channels: slice
    kept: int  # less than the sinusoid's width if the block is cut to fit
    sinusoid: Sinusoid


def _widths(axes: int, dim: int, widths: Any, preset: str) -> tuple[int, ...]:
    if widths is not None:
        given = checks.sizes("widths", widths)
        if len(given) != axes or sum(given) != dim:
            raise ValueError(
                f"widths is {checks.brief(given)}, but must be {axes} widths that sum to dim={dim}"
            )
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
    order = checks.sizes("order", order)
    if sorted(order) != list(range(axes)):
        raise ValueError(
            f"order is {checks.brief(order)}, but must list each axis from 0 to {axes - 1} once"
        )
    result, first = [], 0
    for axis, width in zip(order, _widths(axes, dim, widths, options.preset), strict=True):
        if kept := min(width, dim - first):
            sinusoid = conventions.sinusoid(options.convention, width)
            result.append(_Block(axis, slice(first, first + kept), kept, sinusoid))
            first += kept
    return result


def _steps(step: Any, axes: int) -> list[float]:
    if checks.is_scalar(step):
        return [checks.real("step", step)] * axes
    if len(step) != axes:
        raise ValueError(f"step has {len(step)} values; pass one number, or {axes}, one per axis")
    return [checks.real(f"step[{axis}]", value) for axis, value in enumerate(step)]


@public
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
    step
        The distance between neighbours: one number, or one for each axis of `shape`.
    prefix
        The number of zero rows in front, for class tokens.

    Examples
    --------
    >>> grid((2, 3), 4, preset="mae", dtype="float64")[2].round(4)
    array([ 0.9093, -0.4161,  0.    ,  1.    ])
    """
    parsed = element, _, request, _ = _grid_options.parse(options)
    request = request.on(out)
    lengths, dim = checks.sizes("shape", shape), checks.size("dim", dim)
    if not lengths:
        raise ValueError("shape is (); a grid needs at least one axis")
    checks.width("the number of axes in shape", len(lengths), most=checks.MOST_ARRAY_AXES - 1)
    prefix, steps = checks.size("prefix", prefix), _steps(step, len(lengths))
    result = memory.encodings_result(out, (prefix + math.prod(lengths), dim), element)
    tables = []
    for axis, channels, kept, sinusoid in _blocks(len(lengths), dim, order, widths, parsed):
        length = lengths[axis] if len(result) > prefix else 0
        name = f"step times the last index of axis {axis}"
        sinusoid.limits.check(name, np.array(max(length - 1, 0) * steps[axis]))
        table = fill.encodings(np.arange(length) * steps[axis], sinusoid, element.dtype, request)
        others = tuple(other for other in range(len(lengths)) if other != axis)
        tables.append((channels, np.expand_dims(table[:, :kept], others)))

    result[:prefix] = 0
    cells = result[prefix:].reshape(*lengths, dim)  # splitting an axis never copies
    fill.copy_blocks(cells, tables, request)
    filled: Array = arrays.like(out, result, out)
    return filled


@public
def encode_points(
    points: ArrayLike,
    dim: int,
    *,
    order: Any = None,
    widths: Any = None,
    out: Any = None,
    **options: Unpack[TableOptions],
) -> Any:
    """Return the encodings of real `points`, turning shape (..., axes) into (..., dim).

    The channels are laid out as in `grid`, with coordinate i in the part of axis i.

    Examples
    --------
    >>> bool((encode_points([[0, 2]], 8) == grid((2, 3), 8)[2]).all())
    True
    """
    parsed = element, _, request, _ = _points_options.parse(options)
    dim, request = checks.width("dim", dim), request.on(points, out)
    is_lazy = out is None and arrays.can_stay_lazy(points)
    array: Any = points if is_lazy else as_numbers("points", points)
    if array.ndim == 0 or array.shape[-1] == 0:
        raise ValueError(f"points has shape {array.shape}; its last axis must hold the coordinates")
    if is_lazy:
        order = None if order is None else checks.sizes("order", order)
        widths = None if widths is None else checks.sizes("widths", widths)
        call = functools.partial(encode_points, dim=dim, order=order, widths=widths, **options)
        return lazy.map_rows(call, "points", array, inner=1)
    checks.width("the number of axes in points", array.shape[-1], most=checks.MOST_AXES)
    result = memory.encodings_result(out, (*array.shape[:-1], dim), element)
    blocks = _blocks(array.shape[-1], dim, order, widths, parsed)
    limits = (block.sinusoid.limits for block in blocks)
    tightest = min(limits, key=lambda limit: limit.reach, default=EXACT)
    fill.check_positions("points", array, tightest, request)
    if out is not None:
        array = memory.apart_from(array, result)
    for axis, channels, _, sinusoid in blocks:
        fill.fill(result[..., channels], array[..., axis], sinusoid, request)
    return arrays.like(points, result, out)
