"""Encodings in several axes: a block of channels for each axis."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._backends.contract import Array
from .._compute.machine import memory
from .._compute.running import fill, lazy
from .._inputs import arrays, checks, dtypes
from .._inputs.arrays import AnyArray
from .._inputs.execution import Execution
from .._inputs.positions import EXACT, as_numbers
from .._interop import tensors
from .._spec import conventions, presets
from .._spec.conventions import Convention, Layout, OddRule, Sinusoid
from .._spec.presets import PRESETS
from .public import public


class _Block(NamedTuple):
    axis: int
    channels: slice
    kept: int  # less than the sinusoid's width if the block is cut to fit
    sinusoid: Sinusoid


def _widths(axes: int, dim: int, widths: Any, preset: str | None) -> tuple[int, ...]:
    if widths is not None:
        given = checks.sizes("widths", widths)
        if len(given) != axes or sum(given) != dim:
            raise ValueError(
                f"widths is {checks.brief(given)}, but must be {axes} widths that sum to dim={dim}"
            )
        return given
    blocks = PRESETS[preset].blocks if preset else None
    if blocks is None:
        return (2 * -(-dim // (2 * axes)),) * axes
    if dim % blocks.multiple:
        raise ValueError(
            f"preset {preset!r} cannot split dim={dim}; "
            f"use a multiple of {blocks.multiple}, or pass widths"
        )
    return tuple(dim * share // sum(blocks.shares) for share in blocks.shares)


def channel_blocks(
    axes: int, dim: int, order: Any, widths: Any, preset: str | None, convention: Convention
) -> list[_Block]:
    blocks = PRESETS[preset].blocks if preset else None
    if blocks and len(blocks.order) != axes and (order is None or widths is None):
        raise ValueError(
            f"preset {preset!r} is for {len(blocks.order)} axes, but got {axes}; "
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
    for axis, width in zip(order, _widths(axes, dim, widths, preset), strict=True):
        if kept := min(width, dim - first):
            sinusoid = conventions.sinusoid(convention, width)
            result.append(_Block(axis, slice(first, first + kept), kept, sinusoid))
            first += kept
    return result


def check_points_shape(shape: tuple[int, ...]) -> None:
    if not shape or shape[-1] == 0:
        raise ValueError(f"points has shape {shape}; its last axis must hold the coordinates")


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
    dtype: Any = None,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Array:
    """Return the encodings of a grid's tokens in row-major order, after `prefix` zero rows.

    Parameters
    ----------
    shape
        The grid, such as (height, width) or (frames, height, width).
    dim
        The width of an encoding.
    order
        The axis that each block of channels encodes; by default, the axes in order.
    widths
        The width of each block. By default they are equal and even, and cut to `dim`.
    step
        The distance between neighbours: one number, or one for each axis of `shape`.
    prefix
        The number of zero rows in front, for class tokens.
    out
        An array of the result's shape and dtype to fill and return.
    dtype
        float32 (the default), float64, float16 or bfloat16.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.

    Examples
    --------
    >>> grid((2, 3), 4, preset="mae", dtype="float64")[2].round(4)
    array([ 0.9093, -0.4161,  0.    ,  1.    ])
    """
    convention = presets.find(preset, on_grid=True)
    convention = convention.override(base, layout, freq_shift, odd, scale, frequencies)
    element, execution = dtypes.parse(dtype), Execution.parse(backend, threads).on(out)
    lengths, dim = checks.sizes("shape", shape), checks.size("dim", dim, is_dim=True)
    if not lengths:
        raise ValueError("shape is (); a grid needs at least one axis")
    checks.width("the number of axes in shape", len(lengths), most=checks.MOST_ARRAY_AXES - 1)
    prefix, steps = checks.size("prefix", prefix), _steps(step, len(lengths))
    result = memory.encodings_result(out, (prefix + math.prod(lengths), dim), element)
    tables = []
    for axis, channels, kept, sinusoid in channel_blocks(
        len(lengths), dim, order, widths, preset, convention
    ):
        length = lengths[axis] if len(result) > prefix else 0
        name = f"step times the last index of axis {axis}"
        sinusoid.limits.check(name, np.array(max(length - 1, 0) * steps[axis]))
        table = fill.encodings(np.arange(length) * steps[axis], sinusoid, element.dtype, execution)
        others = tuple(other for other in range(len(lengths)) if other != axis)
        tables.append((channels, np.expand_dims(table[:, :kept], others)))

    result[:prefix] = 0
    cells = result[prefix:].reshape(*lengths, dim)  # splitting an axis never copies
    fill.copy_blocks(cells, tables, execution)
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
    dtype: Any = None,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Return the encodings of real `points`, turning shape (..., axes) into (..., dim).

    The channels are laid out as in `grid`, with coordinate i in the part of axis i.

    Parameters
    ----------
    dim, order, widths, out, dtype, backend, threads
        As in `sinpe_fast.grid`.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.

    Examples
    --------
    >>> bool((encode_points([[0, 2]], 8) == grid((2, 3), 8)[2]).all())
    True
    """
    convention = presets.find(preset, on_grid=True)
    convention = convention.override(base, layout, freq_shift, odd, scale, frequencies)
    element, dim = dtypes.parse(dtype), checks.width("dim", dim, is_dim=True)
    execution = Execution.parse(backend, threads).on(points, out)
    is_lazy = out is None and arrays.can_stay_lazy(points)
    array: AnyArray = points if is_lazy else as_numbers("points", points)
    check_points_shape(array.shape)
    if is_lazy:
        order = None if order is None else checks.sizes("order", order)
        widths = None if widths is None else checks.sizes("widths", widths)
        call = functools.partial(
            encode_points,
            dim=dim,
            order=order,
            widths=widths,
            dtype=dtype,
            preset=preset,
            backend=backend,
            threads=threads,
            **convention.keywords(),
        )
        return lazy.map_rows(call, "points", array, inner=1)
    checks.width("the number of axes in points", array.shape[-1], most=checks.MOST_AXES)
    shape = *array.shape[:-1], dim
    result = memory.encodings_result(out, shape, element, tensors.is_tensor(points))
    blocks = channel_blocks(array.shape[-1], dim, order, widths, preset, convention)
    limits = (block.sinusoid.limits for block in blocks)
    tightest = min(limits, key=lambda limit: limit.reach, default=EXACT)
    tightest.check("points", array)
    if out is not None:
        array = memory.apart_from(array, result)
    for axis, channels, _, sinusoid in blocks:
        fill.fill(result[..., channels], array[..., axis], sinusoid, execution)
    return arrays.like(points, result, out)
