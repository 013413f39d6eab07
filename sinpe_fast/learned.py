"""Learned position tables: add one to embeddings, or resize it."""

import functools
import math
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _apply, _arrays, _bicubic, _checks, _dtypes, _interop, _modules, _positions, _tokens
from ._backends.contract import Array
from ._dispatch import Request
from ._dtypes import Element
from ._options import ExecutionOptions, Parser

__all__ = ["add", "resize"]
_modules.pickle_by_name(__name__)

_add_options = Parser("learned.add", ExecutionOptions)


def _as_rows(weights: Array) -> Array:
    """Accept the (1, rows, dim) shape that vision checkpoints save, too."""
    if weights.ndim == 3 and len(weights) == 1:
        return weights.reshape(weights.shape[1:])
    if weights.ndim != 2:
        raise ValueError(f"weights has shape {weights.shape}; pass (rows, dim) or (1, rows, dim)")
    return weights


def _gather(weights: Array, positions: range | Array, element: Element, _: Request) -> Array:
    if isinstance(positions, range):
        rows = weights[positions.start : positions.stop]
    else:
        rows = weights[positions.astype(np.intp, copy=False)]
    with np.errstate(all="ignore"):
        return np.require(rows, element.dtype, ("C", "A"))


def _add_to_block(x: Array, *, weights: Array, **keywords: Any) -> Any:
    return add(x, weights, **keywords)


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

    The keywords are those of `sinpe_fast.add`. A position outside the table is an error.

    Examples
    --------
    >>> add(np.ones((2, 1)), [[10.0], [20.0], [30.0]], start=1)
    array([[21.],
           [31.]])
    """
    request = _add_options(options).request
    array, element = _apply.check_x(x)
    table = _as_rows(_interop.as_array("weights", weights))
    _dtypes.of_array("weights", table)
    if table.shape[1] != array.shape[-1] or not len(table):
        raise ValueError(
            f"weights has shape {table.shape}, but x of shape {array.shape} needs "
            f"at least one row of width {array.shape[-1]}"
        )
    scale, limits = _apply.check_x_scale(x_scale, element), _positions.TableLimits(len(table))
    if type(array) is not np.ndarray:
        from . import _dask

        call = functools.partial(_add_to_block, weights=table, x_scale=scale, **options)
        return _dask.apply(call, x, axis, positions, start, mask, limits, out)
    tokens = _tokens.locate(array.shape, axis, positions, start, mask, limits)
    if out is not None:
        table = _arrays.apart_from(table, _arrays.result(out, array.shape, element))
    operation = _apply.Operation("add", scale, table.shape[1], functools.partial(_gather, table))
    return _apply.apply(operation, x, array, element, tokens, out, request)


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

    `weights` has `prefix` rows, which are kept, and then a row for each cell of `old_shape`,
    in row-major order. A shape is a length or (height, width). The work is done in float64.

    Examples
    --------
    >>> resize(np.ones((1 + 14 * 14, 8)), (14, 14), (24, 24), prefix=1).shape
    (577, 8)
    """
    array = _interop.as_array("weights", weights)
    table, element = _as_rows(array), _dtypes.of_array("weights", array)
    old, new = _checks.sizes("old_shape", old_shape, 1), _checks.sizes("new_shape", new_shape, 1)
    prefix, antialias = _checks.size("prefix", prefix), _checks.flag("antialias", antialias)
    if len(old) != len(new) or len(old) not in (1, 2):
        raise ValueError(f"old_shape is {old} and new_shape is {new}; both need one axis, or two")
    rows, dim = table.shape
    if rows != prefix + math.prod(old):
        raise ValueError(
            f"weights has {rows} rows, but old_shape {old} with prefix={prefix} "
            f"needs {prefix + math.prod(old)}"
        )
    result = _arrays.result(out, (*array.shape[:-2], prefix + math.prod(new), dim), element)
    cells = table[prefix:].astype(np.float64).reshape(*old, dim)
    for axis, length in enumerate(new):
        cells = _bicubic.resample(cells, axis, length, antialias)
    result[..., :prefix, :] = table[:prefix]
    result[..., prefix:, :] = _dtypes.round_to(cells.reshape(math.prod(new), dim), element)
    return _interop.like(weights, result, out)
