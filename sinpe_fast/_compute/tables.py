"""The tables that operations take their rows from. A call makes only the rows that it needs."""

import functools
from typing import NamedTuple, TypeAlias

import numpy as np

from .._backends import contract
from .._backends.contract import Array, Positions
from .._inputs import dtypes
from .._inputs.dtypes import DType
from .._inputs.execution import Execution
from .._inputs.placement import Role
from .._inputs.positions import TableLimits
from .._spec.conventions import Sinusoid
from . import fill, memory
from .fill import Fill


class TableForm(NamedTuple):
    """All that a plan knows of a table. It has no frequencies, so a new base needs no new plan."""

    dim: int
    width: int = 0  # the channels that hold a sine or a cosine
    in_float64: bool = False  # they are computed in float64, whatever x is
    at_points: bool = False

    def plan(self, rows: int, working: DType, execution: Execution) -> Fill:
        shape, dtype = (rows, self.dim), dtypes.FLOAT64.dtype if self.in_float64 else working
        if self.at_points:
            return fill.plan_points(shape, dtype, execution)
        return fill.plan(memory.new_form(shape, dtype), self.width, None, "auto", execution)


class SinusoidTable:
    """Sines and cosines. The keywords are for RoPE, whose rows hold the cosines first.

    With `axes`, a row is for a point, and each pair follows one of its coordinates. The values are
    multiplied by `gain`, or with `divide` divided by it. With `backward`, the angles are negated.
    """

    def __init__(
        self,
        sinusoid: Sinusoid,
        *,
        axes: tuple[int, ...] | None = None,
        gain: float = 1.0,
        divide: bool = False,
        backward: bool = False,
    ) -> None:
        self.form = TableForm(sinusoid.dim, sinusoid.width, gain != 1, axes is not None)
        self.limits = sinusoid.limits
        self._waves = sinusoid.waves
        self._arrangement = sinusoid.layout if axes is None else np.array(axes, np.intp)
        self._gain, self._divide, self._backward = gain, divide, backward

    @functools.cached_property
    def identity(self) -> bytes:
        """The key of the kept rows. Equal Ropes, as in a model's layers, share it."""
        settings = self.form, self._arrangement, self._gain, self._divide, self._backward
        return repr(settings).encode() + self._waves[: contract.STEP_SIN].tobytes()

    def make(self, plan: Fill, positions: Positions, working: DType) -> Array:
        """Return a contiguous row for each position, in the working dtype."""
        table = plan.allocate()
        plan.job(table, positions, self._waves, self._arrangement, plan.code)
        if self._gain != 1:  # apply the gain in float64, so that each value is rounded once
            exact, table = table, np.empty(table.shape, working)
            plan.runner.loaded.kernels.scale(table, exact, self._gain, self._divide)
        if self._backward:
            sines = table[:, self.form.width // 2 :]
            np.negative(sines, sines)
        return table

    def rows(self, positions: Positions, working: DType, execution: Execution) -> Array:
        """Plan and make the rows of checked positions, which are in the kernels' form."""
        return self.make(self.form.plan(len(positions), working, execution), positions, working)

    def at(self, places: Array, role: Role, working: DType, execution: Execution) -> Array:
        """Check positions or points of any shape, and return a row for each in row-major order."""
        self.limits.check(role.name, places)
        return self.rows(memory.as_doubles(places, role.point), working, execution)


class LearnedTable:
    def __init__(self, weights: Array) -> None:
        self.form, self.limits = TableForm(weights.shape[1]), TableLimits(len(weights))
        self._weights = weights

    def as_it_is(self, working: DType) -> Array | None:
        """Return the whole table, if the kernels can read it without a copy."""
        weights, flags = self._weights, self._weights.flags
        return (
            weights if weights.dtype == working and flags.c_contiguous and flags.aligned else None
        )

    def make(self, plan: Fill, positions: Positions, working: DType) -> Array:
        if isinstance(positions, range):
            rows = self._weights[positions.start : positions.stop]
        else:
            rows = self._weights[positions.astype(np.intp, copy=False)]
        with np.errstate(all="ignore"):
            return np.require(rows, working, ("C", "A"))


Table: TypeAlias = SinusoidTable | LearnedTable
