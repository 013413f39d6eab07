"""Learned position tables: add one to embeddings, or resize it."""

import functools
import math
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _compat as _stored
from ._backends.contract import Array, Positions
from ._encodings import bicubic
from ._encodings.keywords import ExecutionOptions, Parser
from ._encodings.public import public
from ._engine import apply, lazy, memory, plans
from ._inputs import arrays, checks, dtypes
from ._inputs.placement import read_x
from ._inputs.positions import TableLimits

__all__ = ["add", "resize"]
_stored.pickle_by_name(__name__)

_add_options = Parser("learned.add", ExecutionOptions)


def _as_rows(weights: Array) -> Array:
    """Accept the (1, rows, dim) shape that vision checkpoints save, too."""
    if weights.ndim == 3 and len(weights) == 1:
        return weights.reshape(weights.shape[1:])
    if weights.ndim != 2:
        raise ValueError(f"weights has shape {weights.shape}; pass (rows, dim) or (1, rows, dim)")
    return weights


def _gather(weights: Array, _: Any, positions: Positions, working: np.dtype[Any]) -> Array:
    if isinstance(positions, range):
        rows = weights[positions.start : positions.stop]
    else:
        rows = weights[positions.astype(np.intp, copy=False)]
    with np.errstate(all="ignore"):
        return np.require(rows, working, ("C", "A"))


def _add_to_block(x: Array, *, weights: Array, **keywords: Any) -> Any:
    """Pickled Dask graphs name this."""
    return add(x, weights, **keywords)


@public
def add(
    x: ArrayLike,
    weights: ArrayLike,
    *,
    positions: ArrayLike | None = None,
    start: Any = 0,
    axis: int = -2,
    mask: ArrayLike | None = None,
    x_scale: float = 1.0,
    out: Any = None,
    **options: Unpack[ExecutionOptions],
) -> Any:
    """Return ``x * x_scale + weights[positions]``, in one pass and in the dtype of `x`.

    `weights` has shape (rows, dim) or (1, rows, dim). A position outside it is an error.

    Examples
    --------
    >>> add(np.ones((2, 1)), [[10.0], [20.0], [30.0]], start=1)
    array([[21.],
           [31.]])
    """
    request = _add_options.parse(options).request
    array = read_x(x)
    table = _as_rows(arrays.as_array("weights", weights))
    dtypes.of_array("weights", table.dtype)
    if table.shape[1] != array.shape[-1] or not len(table):
        raise ValueError(
            f"weights has shape {table.shape}, but x of shape {array.shape} needs "
            f"at least one row of width {array.shape[-1]}"
        )
    scale, limits = apply.check_x_scale(x_scale, array), TableLimits(len(table))
    if type(array) is not np.ndarray:
        call = functools.partial(_add_to_block, weights=table, x_scale=scale, **options)
        return lazy.apply(call, limits, x, positions, start, axis, mask, out)
    if out is not None:
        table = memory.apart_from(table, memory.writable(out))
    kind = plans.Kind("add", table.shape[1], width=0)
    operation = plans.Operation(kind, limits, functools.partial(_gather, table))
    return apply.apply(operation, scale, x, array, positions, start, axis, mask, out, request)


@public
def resize(
    weights: ArrayLike,
    old_shape: Any,
    new_shape: Any,
    *,
    prefix: int = 0,
    antialias: bool = False,
    out: Any = None,
) -> Any:
    """Resample a table for another length or grid, as torch's bicubic `interpolate` does.

    Parameters
    ----------
    weights
        `prefix` rows, then a row for each cell of `old_shape` in row-major order.
    old_shape, new_shape
        A length, or (height, width). The work is done in float64.
    prefix
        The number of rows in front, such as a class token's, which are kept as they are.
    antialias
        As in `interpolate`; timm sets it.

    Examples
    --------
    >>> resize(np.ones((1 + 14 * 14, 8)), (14, 14), (24, 24), prefix=1).shape
    (577, 8)
    """
    array = arrays.as_array("weights", weights)
    table, element = _as_rows(array), dtypes.of_array("weights", array.dtype)
    old, new = checks.sizes("old_shape", old_shape, 1), checks.sizes("new_shape", new_shape, 1)
    prefix, antialias = checks.size("prefix", prefix), checks.flag("antialias", antialias)
    if len(old) != len(new) or len(old) not in (1, 2):
        shapes = f"old_shape is {checks.brief(old)} and new_shape is {checks.brief(new)}"
        raise ValueError(f"{shapes}; both need one axis, or two")
    rows, dim = table.shape
    if rows != prefix + math.prod(old):
        raise ValueError(
            f"weights has {rows} rows, but old_shape {old} with prefix={prefix} "
            f"needs {prefix + math.prod(old)}"
        )
    result = memory.result(out, (*array.shape[:-2], prefix + math.prod(new), dim), element)
    table, filled = memory.apart_from(table, result), _as_rows(result)
    filled[:prefix] = table[:prefix]
    # A length is a grid one cell wide. Splitting an axis never copies.
    cells, target = (
        table[prefix:].reshape(*(*old, 1)[:2], dim),
        filled[prefix:].reshape(*(*new, 1)[:2], dim),
    )
    bicubic.resample(target, cells, element, antialias)
    return arrays.like(weights, result, out)
