"""Give each token its row in a table. The result has the axes of x, less its channels."""

import numpy as np

from ..._backends import contract
from ..._backends.contract import Array, Positions
from ..._inputs.placement import TokenAxes, Tokens
from ..._inputs.positions import bounds


def counting(axes: TokenAxes) -> Array:
    """Return the rows in a table that has one for each token of a sequence."""
    shape = [1] * (len(axes.shape) - 1)
    shape[axes.sequence] = axes.length
    return np.arange(axes.length, dtype=np.intp).reshape(shape)


def by_position(axes: TokenAxes, tokens: Tokens) -> Array:
    """Return the rows in a table that starts at position 0."""
    positions = tokens.positions
    if isinstance(positions, range):
        positions = np.arange(positions.start, positions.stop)[None]
    rows = positions.astype(np.intp)
    if tokens.real is not None:
        rows = np.where(tokens.real, rows, contract.PAD)
    spread: Array = axes.spread(rows)
    return spread


def fewest(axes: TokenAxes, tokens: Tokens) -> tuple[Positions, Array]:
    """Return the fewest positions that a table needs, and the rows in that table."""
    positions, real = tokens.positions, tokens.real
    if isinstance(positions, range):
        return positions, counting(axes)
    if point := axes.role.point:
        points = positions.reshape(-1, *point)
        each = np.arange(len(points), dtype=np.intp).reshape(positions.shape[:-1])
        return points, axes.spread(each)
    used = positions.reshape(-1) if real is None else positions[real]
    low, high = bounds(used)
    needed: Positions
    if not used.size or (used.dtype.kind != "f" and high - low < used.size):
        whole = positions if used.size else np.zeros(positions.shape)
        needed, rows = range(low, high + 1), whole.astype(np.int64) - low
    else:
        needed = used.astype(np.float64)
        rows = np.arange(used.size) if real is None else real.cumsum() - 1
    rows = rows.reshape(positions.shape).astype(np.intp, copy=False)
    if real is not None:
        rows[~real] = contract.PAD
    return needed, axes.spread(rows)
