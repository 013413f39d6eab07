"""Plan a call on x, or on q and k, and keep the plan for later calls of the same form."""

import math
from collections.abc import Hashable, Sequence

from ... import _caches
from ..._backends.contract import Array, Team
from ..._inputs import checks
from ..._inputs.execution import Execution
from ..._inputs.placement import Placement, Tokens, axes_of, names_of
from ..._inputs.positions import Limits
from ..._interop import team
from ..machine import memory, threads
from .sweeps import Operand, OperationForm, Sweep

_TABLE_BYTES = 512 << 10  # such a table stays in the cache
_MOST_REUSE = 8  # a table that serves many rows of x may be this many times larger
TEAM_VALUES = 1 << 15  # the fewest values that are worth another of torch's threads
MOST_TOKENS = 1 << 18  # bounds the index arrays


def stretch_rows(row_bytes: int) -> int:
    """Return how many rows of a table stay in the cache."""
    return min(max(1, _TABLE_BYTES // max(row_bytes, 1)), MOST_TOKENS)


class Recipe:
    """All that follows from the shapes, strides, dtypes and settings of a call."""

    def __init__(
        self, operation: OperationForm, operands: Sequence[Operand], execution: Execution
    ) -> None:
        self.execution = execution
        self.sweeps = [Sweep(operation, operand, execution) for operand in operands]
        self.axes, self.working = self.sweeps[0].axes, self.sweeps[0].working
        axes = self.axes
        #: Whether one table and one set of rows serves every sweep.
        self.is_shared = all(
            sweep.values
            and (len(sweep.axes.shape), sweep.axes.samples) == (len(axes.shape), axes.samples)
            and sweep.working == self.working
            for sweep in self.sweeps
        )
        #: Whether the Cython kernels can sweep each array where it lies.
        self.is_native = self.is_shared and all(
            sweep.kernel.backend == "cython" and not sweep.is_staged for sweep in self.sweeps
        )
        #: How many of torch's threads would pay. Only the modules borrow them.
        self.most_borrowed = 0
        if self.is_native and execution.in_module:
            values = sum(sweep.values for sweep in self.sweeps)
            self.most_borrowed = min(values // TEAM_VALUES, execution.threads or values)

        # Past `most_rows`, each stretch of tokens gets a table of its own.
        row_bytes = operation.dim * max(sweep.working.itemsize for sweep in self.sweeps)
        self.stretch_rows = stretch = stretch_rows(row_bytes)
        worth = math.isqrt(stretch * math.prod(axes.shape[:-1]))
        self.most_rows = min(max(stretch, min(worth, _MOST_REUSE * stretch)), MOST_TOKENS)

    def locate(self, placement: Placement, limits: Limits) -> list[Tokens]:
        """Return the tokens of each sweep. A shared recipe returns one entry for all."""
        if not self.is_shared:
            return [sweep.axes.locate(placement, limits) for sweep in self.sweeps]
        tokens = self.axes.locate(placement, limits)
        if len(self.sweeps) > 1 and getattr(tokens.positions, "ndim", 0) > 2:
            self.sweeps[1].axes.locate(placement, limits)  # positions by head must fit k too
        return [tokens]


def team_for(most_borrowed: int, execution: Execution) -> Team | None:
    """Return the threads of torch's that a call should use right now, if any."""
    if most_borrowed <= 1:
        return None
    return team.borrow(min(most_borrowed, threads.limit(execution).most))


def find(
    operation: OperationForm,
    xs: Sequence[Array],
    placement: Placement,
    execution: Execution,
    outs: Sequence[Array] = (),
    whole_bytes: tuple[int, ...] = (),
) -> Recipe:
    """Return the recipe of a call. A stretch passes the sizes of the whole results."""
    axis = checks.integer("axis", placement.axis)
    key: tuple[Hashable, ...] = Recipe, operation, placement.role, axis, execution, whole_bytes
    key += (len(xs),)
    for array in (*xs, *outs):  # the fields of `memory.form`, which is slower to call
        key += array.shape, array.strides, array.dtype, array.flags.aligned
    recipe: Recipe | None = _caches.find(key)
    if recipe:
        return recipe

    x_forms = [memory.form(x) for x in xs]
    for name, form in zip(names_of(xs), x_forms, strict=True):
        operation.check(name, form.shape, form.dtype)
    operands = [
        Operand(
            axes,
            x_forms[i],
            memory.form(outs[i]) if outs else None,
            whole_bytes[i] if whole_bytes else None,
        )
        for i, axes in enumerate(axes_of([form.shape for form in x_forms], placement))
    ]
    return _caches.keep(key, Recipe(operation, operands, execution))
