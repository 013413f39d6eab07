"""Describe a call that Python has made, so that the runner can repeat it.

The runner takes the calls in which Python's share of the time matters. A large one stays in Python,
whose pool, recycled memory and Ctrl-C it needs.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._backends import contract
from ..._backends.runner.repeats import FillRepeat, Grid, Result, Source, SweepRepeat, Threads
from ..._inputs import dtypes
from ..._inputs.arrays import AnyArray
from ..._inputs.dtypes import Element
from ..._inputs.execution import Execution
from ..._inputs.placement import Role, Tokens
from ..._interop import tensors
from ..._spec.conventions import Sinusoid
from ..machine import memory, threads
from ..planning import dispatch, recipes
from ..planning.fills import FillRecipe
from ..planning.recipes import Recipe, team_for
from . import kept
from .entry import Outcome
from .operations import Operation, Rotate
from .tables import LearnedTable, SinusoidTable


def result_like(value: AnyArray, element: Element) -> Result:
    """Describe results of the shape and the library of this one."""
    dtype: Any = tensors.torch_dtype(element.dtype) if tensors.is_tensor(value) else element.dtype
    return Result(tuple(map(int, value.shape)), element.code, dtype)


def grid_of(tokens: Tokens, role: Role) -> Grid:
    if isinstance(tokens.positions, range):
        return Grid((1, tokens.count))
    return Grid(tokens.positions.shape[: tokens.positions.ndim - len(role.point)], *role.point)


def can_sweep(recipe: Recipe, tokens: Tokens) -> bool:
    return (
        recipe.is_native
        and tokens.count <= recipes.MOST_TOKENS
        and (tokens.real is None or tokens.real.ndim == 2)  # C fits no mask to positions by head
        and all(sweep.nbytes < memory.RECYCLED_BYTES for sweep in recipe.sweeps)
    )


def threads_of(most_borrowed: int, most_of_ours: int, execution: Execution) -> Threads | None:
    """Describe a call that may repay so many of torch's threads, or else so many of ours."""
    if max(most_borrowed, most_of_ours) <= 1:
        return None
    if lent := team_for(most_borrowed, execution):
        return Threads(lent)
    return Threads(None, needs_python=most_of_ours > 1 and threads.limit(execution).most > 1)


def _threads(recipe: Recipe) -> Threads | None:
    most_of_ours = max(sweep.kernel.most_threads for sweep in recipe.sweeps)
    return threads_of(recipe.most_borrowed, most_of_ours, recipe.execution)


def of_sweep(
    operation: Operation, recipe: Recipe, tokens: Tokens, xs: Sequence[AnyArray]
) -> SweepRepeat:
    table, sweeps, grid = operation.table, recipe.sweeps, grid_of(tokens, recipe.axes.role)
    source, weights_element = Source(table), None
    if isinstance(operation, Rotate):
        source = Source(rotation=operation.key)
    elif isinstance(table, LearnedTable):
        source, weights_element = Source(), dtypes.of_array("weights", table.weights.dtype).code
    spread = recipe.axes.spread(np.empty(grid.shape, np.uint8))
    return SweepRepeat(
        kernels=sweeps[0].kernel.build.for_runner,
        results=tuple(result_like(x, sweep.element) for x, sweep in zip(xs, sweeps, strict=True)),
        grid=grid,
        source=source,
        pairing=operation.pairing if isinstance(operation, Rotate) else None,
        width=table.dim,
        orders=tuple(sweep.order for sweep in sweeps),
        grid_steps=tuple(
            step * (n > 1) for step, n in zip(spread.strides, spread.shape, strict=True)
        ),
        most_rows=recipe.stretch_rows,
        keeping=kept.keeping(table.dim, recipe.working, recipe.execution),
        weights_element=weights_element,
        threads=_threads(recipe),
    )


def of_fill(result: AnyArray, grid: Grid, sinusoid: Sinusoid, recipe: FillRecipe) -> Outcome:
    """Return the outcome of a call whose result holds an encoding for each token of a grid."""
    if not recipe.is_short or recipe.kernel.backend != "cython":
        return Outcome(result)

    def describe() -> FillRepeat:
        results = (result_like(result, dtypes.parse(result.dtype)),)
        kernels, steps = recipe.kernel.build.for_runner, recipe.kernel.name == "recurrence"
        return FillRepeat(kernels, results, grid, Source(SinusoidTable(sinusoid)), steps)

    return Outcome(result, describe)


def of_rows(results: Any, grid: Grid, rotation: Rotate, execution: Execution) -> Outcome:
    """Return the outcome of a call that gives a Rope's rows, whole or as a pair of halves."""
    each = results if isinstance(results, tuple) else (results,)
    element, count, dim = dtypes.parse(each[0].dtype), math.prod(grid.shape), rotation.table.dim
    if not 0 < count <= recipes.stretch_rows(dim * element.working.dtype.itemsize):
        return Outcome(results)
    kernel = dispatch.choose("direct", element.working.code, count * dim, execution.backend)
    if kernel.backend != "cython":
        return Outcome(results)
    described = tuple(result_like(result, element) for result in each)
    source, steps = Source(rotation=rotation.key), element.code != contract.FLOAT64
    return Outcome(
        results,
        functools.partial(FillRepeat, kernel.build.for_runner, described, grid, source, steps),
    )
