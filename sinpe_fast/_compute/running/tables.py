"""The tables that operations take their rows from. A call makes only the rows that it needs."""

import functools
from typing import TypeAlias

import numpy as np

from ..._backends import contract
from ..._backends.contract import Array, Positions
from ..._inputs import dtypes
from ..._inputs.dtypes import DType
from ..._inputs.execution import Execution
from ..._inputs.placement import Role
from ..._inputs.positions import TableLimits
from ..._spec.conventions import Sinusoid
from ..machine import executor, memory
from ..machine.executor import Split
from ..planning import dispatch, recipes
from . import fill


class SinusoidTable:
    """Sines and cosines. The keywords are for RoPE, whose rows hold the cosines first.

    With `axes`, a row is for a point, and each pair follows one of its coordinates. The values are
    multiplied by `gain`, or with `divide` divided by it. With `backward`, the angles are negated.
    The runner reads these attributes too.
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
        self.dim, self.limits, self.sinusoid = sinusoid.dim, sinusoid.limits, sinusoid
        self.axes = np.array(axes, np.intp) if axes else None
        self.gain, self.divide, self.backward = gain, divide, backward

    @functools.cached_property
    def identity(self) -> bytes:
        """The key of the kept rows. Equal Ropes, as in a model's layers, share it."""
        sinusoid = self.sinusoid
        settings = sinusoid.layout, sinusoid.width, self.dim, self.gain, self.divide, self.backward
        return repr(settings).encode() + sinusoid.waves[: contract.STEP_SIN].tobytes()

    def rows(self, positions: Positions, working: DType, execution: Execution) -> Array:
        """Return a contiguous row for each checked position, in the working dtype."""
        # The gain is applied in float64, so that each value is rounded once.
        dtype = working if self.gain == 1 else dtypes.FLOAT64.dtype
        table = memory.allocate_table((len(positions), self.dim), dtype)
        if self.axes is None:
            fill.fill(table, positions, self.sinusoid, execution)
        else:
            fill.at_points(table, np.asarray(positions), self.sinusoid.waves, self.axes, execution)
        if self.gain != 1:
            scale = np.divide if self.divide else np.multiply
            with np.errstate(all="ignore"):
                table = scale(table, self.gain, out=memory.allocate_table(table.shape, working))
        if self.backward:
            sines = table[:, self.dim // 2 :]
            np.negative(sines, sines)
        return table

    def at(self, places: Array, role: Role, working: DType, execution: Execution) -> Array:
        """Check positions or points of any shape, and return a row for each in row-major order."""
        self.limits.check(role.name, places)
        return self.rows(places.reshape(-1, *role.point), working, execution)

    def fill_halves(self, cos: Array, sin: Array, places: Array, execution: Execution) -> None:
        """Split a Rope's rows between two arrays, in stretches that stay in the cache."""
        working = dtypes.of_array("cos", cos.dtype).working
        alone, pairs = Execution(execution.backend, 1), self.dim // 2
        point = places.shape[cos.ndim - 1 :]

        def fill_stretch(cos: Array, sin: Array, places: Array) -> None:
            rows = self.rows(places.reshape(-1, *point), working.dtype, alone)
            rows = rows.reshape(*cos.shape[:-1], self.dim)
            with np.errstate(all="ignore"):
                cos[...], sin[...] = rows[..., :pairs], rows[..., pairs:]

        kernel = dispatch.choose("direct", working.code, 2 * cos.size, execution.backend)
        most_rows = recipes.stretch_rows(self.dim * working.dtype.itemsize)
        split = Split(most_rows, kernel.most_threads, execution, contract.RUN_ROWS)
        executor.job(fill_stretch, cos.shape[:-1], (0, 1, 2), split)(cos, sin, places)


class LearnedTable:
    def __init__(self, weights: Array) -> None:
        self.dim, self.limits, self.weights = weights.shape[1], TableLimits(len(weights)), weights

    def as_it_is(self, working: DType) -> Array | None:
        """Return the whole table, if the kernels can read it without a copy."""
        weights, flags = self.weights, self.weights.flags
        return (
            weights if weights.dtype == working and flags.c_contiguous and flags.aligned else None
        )

    def rows(self, positions: Positions, working: DType, execution: Execution) -> Array:
        if isinstance(positions, range):
            rows = self.weights[positions.start : positions.stop]
        else:
            rows = self.weights[positions.astype(np.intp, copy=False)]
        with np.errstate(all="ignore"):
            return np.require(rows, working, ("C", "A"))


Table: TypeAlias = SinusoidTable | LearnedTable
