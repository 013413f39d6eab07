"""Find one table that serves all the tokens of a call: its kept rows, or else computed ones."""

import math

from .._inputs.placement import Tokens
from . import kept, memory, rows
from .recipes import MOST_TOKENS, Recipe
from .sweeps import Lookup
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
        return Lookup(ready, rows.by_position(recipe.axes, tokens))
    counting = recipe.for_run.rows if recipe.for_run else rows.counting(recipe.axes, 1)
    return Lookup(ready[positions.start : positions.stop], counting)


def computed(table: Table, recipe: Recipe, tokens: Tokens) -> Lookup | None:
    """Compute the rows that the tokens need, unless they are too many to stay in the cache."""
    positions, point = tokens.positions, recipe.axes.role.point
    if isinstance(positions, range):
        small = recipe.for_run
    elif small := recipe.for_shape.get(positions.shape) if tokens.real is None else None:
        positions = memory.as_doubles(positions, point)
    if small:
        return Lookup(table.make(small.fill, positions, recipe.working), small.rows)

    if tokens.count // math.prod(point) > MOST_TOKENS:
        return None
    needed, token_rows = rows.fewest(recipe.axes, tokens)
    if len(needed) > recipe.most_rows:
        return None
    fill = table.form.plan(len(needed), recipe.working, recipe.execution)
    return Lookup(table.make(fill, needed, recipe.working), token_rows)
