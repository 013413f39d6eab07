"""Learned position tables: add one to embeddings, or resize it."""

import functools
import math
from typing import Any

from numpy.typing import ArrayLike

from ._backends.contract import Array
from ._compute.machine import memory
from ._compute.running import lazy
from ._compute.running.apply import apply
from ._compute.running.entry import Outcome, entry
from ._compute.running.operations import Add, check_x_scale
from ._compute.running.tables import LearnedTable
from ._encodings import bicubic
from ._encodings.public import public, public_module
from ._inputs import arrays, checks, dtypes
from ._inputs.arrays import AnyArray
from ._inputs.execution import Execution
from ._inputs.placement import Placement, read_x

__all__ = ["add", "resize"]
public_module(__name__)


def _as_rows(weights: Array) -> Array:
    """Return the weights as a matrix. Vision checkpoints save them as (1, rows, dim)."""
    if weights.ndim == 3 and len(weights) == 1:
        return weights.reshape(weights.shape[1:])
    if weights.ndim != 2:
        raise ValueError(f"weights has shape {weights.shape}; pass (rows, dim) or (1, rows, dim)")
    return weights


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
    backend: str | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Return ``x * x_scale + weights[positions]``, in one pass and in the dtype of `x`.

    `weights` has shape (rows, dim) or (1, rows, dim). A position outside it is an error.

    Parameters
    ----------
    positions, start, axis, mask, x_scale, out, backend, threads
        As in `sinpe_fast.add`.

    Examples
    --------
    >>> add(np.ones((2, 1)), [[10.0], [20.0], [30.0]], start=1)
    array([[21.],
           [31.]])
    """
    return _add.run((x,), weights, positions, start, axis, mask, x_scale, out, backend, threads)[0]


@entry
def _add(
    xs: tuple[Any],
    weights: Any,
    positions: Any,
    start: Any,
    axis: Any,
    mask: Any,
    x_scale: Any,
    out: Any,
    backend: Any,
    threads: Any,
) -> Outcome:
    execution, array = Execution.parse(backend, threads), read_x(xs[0])
    table = _as_rows(arrays.as_array("weights", weights))
    dtypes.of_array("weights", table.dtype)
    if table.shape[1] != checks.integer("dim", array.shape[-1], is_dim=True) or not len(table):
        raise ValueError(
            f"weights has shape {table.shape}, but x of shape {tuple(array.shape)} needs "
            f"at least one row of width {array.shape[-1]}"
        )
    scale, placement = check_x_scale(x_scale, array), Placement(positions, start, mask, axis)
    if arrays.is_dask(array):
        call = functools.partial(
            add, weights=table, x_scale=scale, backend=backend, threads=threads
        )
        return Outcome((lazy.apply(call, Add(LearnedTable(table), scale), array, placement, out),))
    if out is not None:
        table = memory.apart_from(table, memory.writable(out))
    return apply(Add(LearnedTable(table), scale), (array,), placement, execution, out)


@public
def resize(
    weights: ArrayLike,
    old_shape: Any,
    new_shape: Any,
    *,
    prefix: int = 0,
    antialias: bool = False,
    out: Any = None,
) -> AnyArray:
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
    out
        An array of the result's shape and dtype to fill and return.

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
    cells = table[prefix:].reshape(*(*old, 1)[:2], dim)
    target = filled[prefix:].reshape(*(*new, 1)[:2], dim)
    bicubic.resample(target, cells, element, antialias)
    return arrays.like(weights, result, out)
