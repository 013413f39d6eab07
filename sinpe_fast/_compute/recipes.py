"""Plan a call on x, or on q and k, and keep the plan for later calls of the same form."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from .. import _caches
from .._backends.contract import Array
from .._inputs import checks
from .._inputs.arrays import AnyArray
from .._inputs.execution import Execution
from .._inputs.placement import Placement, Tokens, as_arrays, axes_of, names_of
from .._inputs.positions import Limits
from . import memory, native, rows
from .operations import OperationForm
from .sweeps import Operand, Sweep

_TABLE_BYTES = 512 << 10  # such a table stays in the cache
_MOST_REUSE = 8  # a table that serves many rows of x may be this many times larger
_SHORT_RUN = 1024
MOST_TOKENS = 1 << 18  # bounds the index arrays


class Recipe:
    """All that follows from the shapes, strides, dtypes and settings of a call."""

    def __init__(
        self,
        operation: OperationForm,
        operands: Sequence[Operand],
        execution: Execution,
        description: bytes | None,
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
        self.native = None
        if description and self.is_shared and native.can_run(self.sweeps):
            self.native = native.NativeSweep(self.sweeps, description, execution)

        #: The rows of a short run of tokens. A long one's would crowd the cache.
        self.counting = rows.counting(axes) if axes.length <= _SHORT_RUN else None

        # Past `most_rows`, each stretch of tokens gets a table of its own.
        row_bytes = operation.dim * max(sweep.working.itemsize for sweep in self.sweeps)
        stretch = max(1, _TABLE_BYTES // max(row_bytes, 1))
        worth = math.isqrt(stretch * math.prod(axes.shape[:-1]))
        self.stretch_rows = min(stretch, MOST_TOKENS)
        self.most_rows = min(max(stretch, min(worth, _MOST_REUSE * stretch)), MOST_TOKENS)

    def locate(self, placement: Placement, limits: Limits) -> list[Tokens]:
        """Return the tokens of each sweep. A shared recipe returns one entry for all."""
        if not self.is_shared:
            return [sweep.axes.locate(placement, limits) for sweep in self.sweeps]
        tokens = (self.native or self.axes).locate(placement, limits)
        if len(self.sweeps) > 1 and getattr(tokens.positions, "ndim", 0) > 2:
            self.sweeps[1].axes.locate(placement, limits)  # positions by head must fit k too
        return [tokens]


def find(
    operation: OperationForm,
    xs: tuple[AnyArray, ...],
    placement: Placement,
    execution: Execution,
    outs: Sequence[Array] = (),
    whole_bytes: tuple[int, ...] = (),
) -> Recipe:
    """Return the recipe for arrays or tensors. A stretch passes the sizes of the whole results."""
    description = None
    if type(xs[0]) is type(xs[-1]) is np.ndarray:
        arrays: Sequence[Array] = (*xs, *outs)
    else:
        description = native.describe(xs)
        arrays = () if description else as_arrays(xs)
        execution = execution.on(*xs)
    axis = checks.integer("axis", placement.axis)
    key: tuple[Hashable, ...] = Recipe, operation, placement.role, axis, execution, whole_bytes
    key += len(xs), description
    for array in arrays:  # the fields of `memory.form`, which is slower to call
        key += array.shape, array.strides, array.dtype, array.flags.aligned
    recipe: Recipe | None = _caches.find(key)
    if recipe:
        return recipe

    x_forms = [memory.form(x) for x in as_arrays(xs)]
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
    return _caches.keep(key, Recipe(operation, operands, execution, description))
