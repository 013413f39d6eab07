"""Apply an operation to x, or to q and k: find the recipe, make the table, and sweep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._backends.contract import Array, Positions
from .._inputs import arrays
from .._inputs.arrays import AnyArray
from .._inputs.execution import Execution
from .._inputs.placement import Placement, Tokens
from .._interop import tensors
from . import executor, memory, recipes, rows
from .executor import Split
from .operations import Operation
from .recipes import Recipe
from .sweeps import Sweep


def apply(
    operation: Operation,
    xs: tuple[AnyArray, ...],
    placement: Placement,
    execution: Execution,
    out: Any = None,
) -> Sequence[AnyArray]:
    """Return a result for each of xs, which are arrays or CPU tensors, and of the same kind.

    `out` is the caller's: an array for x, or a pair of them for q and k.
    """
    if out is None:
        return bind(operation, xs, placement, execution).apply(xs)
    outs, given = memory.writable_each(out, len(xs)), (out,) if len(xs) == 1 else out
    sources = memory.inputs_apart_from(recipes.as_arrays(xs), outs)
    bind(operation, sources, placement, execution.on(*xs, *given), outs).fill(outs, sources)
    return list(map(arrays.like, xs, outs, given))


@dataclass(slots=True)
class Bound:
    """An operation with its recipe and its tokens. All is checked, and nothing is written yet."""

    operation: Operation
    recipe: Recipe

    def fits(self, xs: tuple[AnyArray, ...]) -> bool:
        """Return whether these are tensors of the form that this was made for."""
        described = self.recipe.description
        return described is not None and tensors.describe(xs) == described

    def natively(self, xs: tuple[AnyArray, ...]) -> Sequence[AnyArray] | None:
        """Sweep tensors within C, or return None if they do not fit or C cannot."""
        return None

    def apply(self, xs: tuple[AnyArray, ...]) -> Sequence[AnyArray]:
        if self.recipe.native and (results := self.natively(xs)):
            return results
        # The sweep over arrays takes any tensor that C cannot, or says what is wrong with it.
        outs = [sweep.allocate() for sweep in self.recipe.sweeps]
        if not self.recipe.execution.on_tensors:
            self.fill(outs, xs)
            return outs
        self.fill(outs, recipes.as_arrays(xs))
        return list(map(arrays.like, xs, outs))

    def fill(self, outs: Sequence[Array], xs: Sequence[Array]) -> None:
        raise NotImplementedError


@dataclass(slots=True)
class BoundTable(Bound):
    """One table serves all the tokens."""

    table: Array
    rows: Array

    def natively(self, xs: tuple[AnyArray, ...]) -> Sequence[AnyArray] | None:
        native = self.recipe.native
        return native.run(xs, self.table, self.rows, self.operation) if native else None

    def fill(self, outs: Sequence[Array], xs: Sequence[Array]) -> None:
        for i, sweep in enumerate(self.recipe.sweeps):
            sweep.run(outs[i], xs[i], self.table, self.rows, self.operation)


@dataclass(slots=True)
class BoundStretches(Bound):
    """Each stretch of tokens gets a table of its own, which stays in the cache."""

    tokens: list[Tokens]  # one for all sweeps if the recipe is shared, and else one for each

    def fill(self, outs: Sequence[Array], xs: Sequence[Array]) -> None:
        sweeps = self.recipe.sweeps
        for i, tokens in enumerate(self.tokens):
            own = slice(None) if self.recipe.is_shared else slice(i, i + 1)
            if sweeps[i].values:
                self._fill_stretches(sweeps[own], tokens, outs[own], xs[own])

    def _fill_stretches(
        self, sweeps: list[Sweep], tokens: Tokens, outs: Sequence[Array], xs: Sequence[Array]
    ) -> None:
        operation, execution, axes = self.operation, self.recipe.execution, sweeps[0].axes
        alone, whole_bytes = Execution(execution.backend, 1), tuple(s.nbytes for s in sweeps)
        if isinstance(tokens.positions, range):
            shape: tuple[int, ...] = 1, axes.length
        else:
            shape = tokens.positions.shape[: tokens.positions.ndim - len(axes.role.point)]
        operands = [*outs, *xs]
        if len(axes.shape) == 2:
            operands = [array[None] for array in operands]
        elif len(shape) == 2:  # lead with the axes of the positions
            operands = [np.moveaxis(a, (axes.batch, axes.sequence), (0, 1)) for a in operands]
        placement = Placement(axis=1 if len(shape) == 2 else axes.sequence, role=axes.role)

        def fill_stretch(positions: Positions, real: Array | None, *parts: Array) -> None:
            outs, xs = parts[: len(sweeps)], parts[len(sweeps) :]
            recipe = recipes.find(operation.form, xs, placement, alone, outs, whole_bytes)
            _with_table(operation, recipe, Tokens(positions, real)).fill(outs, xs)

        split = Split(self.recipe.stretch_rows, sweeps[0].runner.most_threads, execution)
        job = executor.job(fill_stretch, shape, tuple(range(2 + len(operands))), split)
        job(tokens.positions, tokens.real, *operands)


def bind(
    operation: Operation,
    xs: tuple[AnyArray, ...],
    placement: Placement,
    execution: Execution,
    outs: Sequence[Array] = (),
) -> Bound:
    """Check a call, and make its table if one small enough serves all of it."""
    recipe = recipes.find(operation.form, xs, placement, execution, outs)
    limits = operation.table.limits
    if not recipe.is_shared:
        each = [_apart_from(sweep.axes.locate(placement, limits), outs) for sweep in recipe.sweeps]
        return BoundStretches(operation, recipe, each)
    tokens = recipe.locate(placement, limits)
    return _with_table(operation, recipe, _apart_from(tokens, outs) if outs else tokens)


def _apart_from(tokens: Tokens, outs: Sequence[Array]) -> Tokens:
    if isinstance(tokens.positions, range):
        return tokens
    real = None if tokens.real is None else memory.apart_from(tokens.real, *outs)
    return Tokens(memory.apart_from(tokens.positions, *outs), real)


def _with_table(operation: Operation, recipe: Recipe, tokens: Tokens) -> Bound:
    table, positions, point = operation.table, tokens.positions, recipe.axes.role.point
    if isinstance(positions, range):
        small = recipe.for_run
    elif small := recipe.for_shape.get(positions.shape) if tokens.real is None else None:
        positions = memory.as_doubles(positions, point)
    if small:
        made = table.make(small.fill, positions, recipe.working)
        return BoundTable(operation, recipe, made, small.rows)

    count = len(positions) if isinstance(positions, range) else positions.size // math.prod(point)
    if count <= recipes.MOST_TOKENS:
        needed, token_rows = rows.fewest(recipe.axes, tokens)
        if len(needed) <= recipe.most_rows:
            fill = table.form.plan(len(needed), recipe.working, recipe.execution)
            made = table.make(fill, needed, recipe.working)
            return BoundTable(operation, recipe, made, token_rows)
    return BoundStretches(operation, recipe, [tokens])
