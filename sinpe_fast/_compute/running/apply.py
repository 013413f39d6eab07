"""Apply an operation to x, or to q and k: find the recipe, find the rows, and sweep."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._backends.contract import Array, Positions
from ..._inputs import arrays
from ..._inputs.arrays import AnyArray
from ..._inputs.execution import Execution
from ..._inputs.placement import Placement, Tokens, as_arrays
from ..machine import executor, memory
from ..machine.executor import Split
from ..planning import recipes
from ..planning.recipes import Recipe
from ..planning.sweeps import Lookup, Sweep
from . import handover, lookups
from .entry import Outcome
from .operations import Operation


def apply(
    operation: Operation,
    xs: tuple[AnyArray, ...],
    placement: Placement,
    execution: Execution,
    out: Any = None,
) -> Outcome:
    """Make a call in Python. Its result is a tuple, with an array or a CPU tensor for each of xs.

    `out` is the caller's: an array for x, or a pair of them for q and k.
    """
    given = (out,) * len(xs) if out is None or len(xs) == 1 else out
    outs = () if out is None else memory.writable_each(out, len(xs))
    sources = memory.inputs_apart_from(as_arrays(xs), outs) if outs else as_arrays(xs)
    recipe = recipes.find(operation.form, sources, placement, execution.on(*xs, *given), outs)
    tokens = recipe.locate(placement, operation.table.limits)
    if outs:
        tokens = [_apart_from(each, outs) for each in tokens]
    else:
        outs = tuple(
            memory.allocate(x.shape, sweep.element.dtype, for_tensor=x is not original)
            for sweep, x, original in zip(recipe.sweeps, sources, xs, strict=True)
        )
    _fill(
        operation, recipe, lookups.find(operation.table, recipe, tokens[0]) or tokens, outs, sources
    )

    results = tuple(map(arrays.like, xs, outs, given))
    if not handover.can_sweep(recipe, tokens[0]):
        return Outcome(results)
    return Outcome(results, functools.partial(handover.of_sweep, operation, recipe, tokens[0], xs))


def _apart_from(tokens: Tokens, outs: Sequence[Array]) -> Tokens:
    if isinstance(tokens.positions, range):
        return tokens
    real = None if tokens.real is None else memory.apart_from(tokens.real, *outs)
    return Tokens(memory.apart_from(tokens.positions, *outs), real, tokens.extent)


def _fill(
    operation: Operation,
    recipe: Recipe,
    source: Lookup | list[Tokens],
    outs: Sequence[Array],
    xs: Sequence[Array],
) -> None:
    """Fill `outs` from the one table in `source`, or else from a table for each stretch."""
    if isinstance(source, Lookup):
        team = recipes.team_for(recipe.most_borrowed, recipe.execution)
        for i, sweep in enumerate(recipe.sweeps):
            sweep.run(outs[i], xs[i], source, operation, team)
        return
    for i, tokens in enumerate(source):
        own = slice(None) if recipe.is_shared else slice(i, i + 1)
        if recipe.sweeps[i].values:
            _fill_stretches(operation, recipe, recipe.sweeps[own], tokens, [*outs[own], *xs[own]])


def _fill_stretches(
    operation: Operation, recipe: Recipe, sweeps: list[Sweep], tokens: Tokens, operands: list[Array]
) -> None:
    """Give each stretch a table that stays in the cache. `operands` are the outs, then the xs."""
    execution, axes = recipe.execution, sweeps[0].axes
    alone, whole_bytes = Execution(execution.backend, 1), tuple(s.nbytes for s in sweeps)
    if isinstance(tokens.positions, range):
        shape: tuple[int, ...] = 1, axes.length
    else:
        shape = tokens.positions.shape[: tokens.positions.ndim - len(axes.role.point)]
    if len(axes.shape) == 2:
        operands = [array[None] for array in operands]
    elif len(shape) == 2:  # put the batch and the sequence first, as the positions have them
        operands = [np.moveaxis(a, (axes.batch, axes.sequence), (0, 1)) for a in operands]
    placement = Placement(axis=1 if len(shape) == 2 else axes.sequence, role=axes.role)

    def fill_stretch(positions: Positions, real: Array | None, *parts: Array) -> None:
        outs, xs, stretch = parts[: len(sweeps)], parts[len(sweeps) :], Tokens(positions, real)
        inner = recipes.find(operation.form, xs, placement, alone, outs, whole_bytes)
        lookup = lookups.computed(operation.table, inner, stretch)
        _fill(operation, inner, lookup or [stretch], outs, xs)

    split = Split(recipe.stretch_rows, sweeps[0].kernel.most_threads, execution)
    job = executor.job(fill_stretch, shape, tuple(range(2 + len(operands))), split)
    job(tokens.positions, tokens.real, *operands)
