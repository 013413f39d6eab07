"""Find one table that serves all the tokens of a call: its kept rows, or else computed ones.

Each token gets the index of its row, in an array with the axes of x less its channels.
"""

import math

import numpy as np

from ..._backends import contract
from ..._backends.contract import Array, Positions
from ..._inputs.placement import TokenAxes, Tokens
from ..._inputs.positions import bounds
from ..planning.recipes import MOST_TOKENS, Recipe
from ..planning.sweeps import Lookup
from . import kept
from .tables import SinusoidTable, Table


def find(table: Table, recipe: Recipe, tokens: Tokens) -> Lookup | None:
    """Return the call's table, or None if q and k cannot share one or it would be too large."""
    if not recipe.is_shared:
        return None
    positions, ready = tokens.positions, None
    if tokens.extent and tokens.count <= MOST_TOKENS:
        if isinstance(table, SinusoidTable):
            ready = kept.first_rows(table, tokens, recipe.working, recipe.execution)
        else:
            ready = table.as_it_is(recipe.working)
    if ready is None:
        return computed(table, recipe, tokens)
    if not isinstance(positions, range):
        return Lookup(ready, by_position(recipe.axes, tokens))
    return Lookup(ready[positions.start : positions.stop], _counting(recipe.axes))


def computed(table: Table, recipe: Recipe, tokens: Tokens) -> Lookup | None:
    """Compute the rows that the tokens need, unless they are too many to stay in the cache."""
    if tokens.count // math.prod(recipe.axes.role.point) > MOST_TOKENS:
        return None
    needed, token_rows = fewest(recipe.axes, tokens)
    if len(needed) > recipe.most_rows:
        return None
    return Lookup(table.rows(needed, recipe.working, recipe.execution), token_rows)


def _counting(axes: TokenAxes) -> Array:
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
        return positions, _counting(axes)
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
