"""Find one table that serves all the tokens of a call: its kept rows, or else computed ones."""

import math

from ..._inputs.placement import Tokens
from ..planning.recipes import MOST_TOKENS, Recipe
from ..planning.sweeps import Lookup
from . import kept, rows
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
    return Lookup(ready[positions.start : positions.stop], rows.counting(recipe.axes))


def computed(table: Table, recipe: Recipe, tokens: Tokens) -> Lookup | None:
    """Compute the rows that the tokens need, unless they are too many to stay in the cache."""
    if tokens.count // math.prod(recipe.axes.role.point) > MOST_TOKENS:
        return None
    needed, token_rows = rows.fewest(recipe.axes, tokens)
    if len(needed) > recipe.most_rows:
        return None
    return Lookup(table.rows(needed, recipe.working, recipe.execution), token_rows)
