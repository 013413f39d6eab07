"""The tables that operations take their rows from. A call makes only the rows that it needs."""

import functools
from typing import TypeAlias

import numpy as np

from .._backends import contract
from .._backends.contract import Array, Positions
from .._inputs import dtypes
from .._inputs.dtypes import DType
from .._inputs.execution import Execution
from .._inputs.placement import Role
from .._inputs.positions import TableLimits
from .._spec.conventions import Sinusoid
from . import memory
from .fill import fill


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
        self.dim, self.limits, self._sinusoid = sinusoid.dim, sinusoid.limits, sinusoid
        self._by_axis = _ByAxis(sinusoid, axes) if axes else None
        self._gain, self._divide, self._backward = gain, divide, backward

    @functools.cached_property
    def identity(self) -> bytes:
        """The key of the kept rows. Equal Ropes, as in a model's layers, share it."""
        waves, _, layout, width, dim, _ = self._sinusoid
        settings = layout, width, dim, self._gain, self._divide, self._backward
        return repr(settings).encode() + waves[: contract.STEP_SIN].tobytes()

    def rows(self, positions: Positions, working: DType, execution: Execution) -> Array:
        """Return a contiguous row for each checked position, in the working dtype."""
        # The gain is applied in float64, so that each value is rounded once.
        dtype = working if self._gain == 1 else dtypes.FLOAT64.dtype
        table = memory.allocate((len(positions), self.dim), dtype)
        if self._by_axis:
            table = self._by_axis.rows(table, np.asarray(positions), execution)
        else:
            fill(table, positions, self._sinusoid, execution)
        if self._gain != 1:
            scale = np.divide if self._divide else np.multiply
            with np.errstate(all="ignore"):
                table = scale(table, self._gain, out=np.empty(table.shape, working))
        if self._backward:
            sines = table[:, self.dim // 2 :]
            np.negative(sines, sines)
        return table

    def at(self, places: Array, role: Role, working: DType, execution: Execution) -> Array:
        """Check positions or points of any shape, and return a row for each in row-major order."""
        self.limits.check(role.name, places)
        return self.rows(places.reshape(-1, *role.point), working, execution)


class _ByAxis:
    """The pairs of a Rope, gathered into one sinusoid for each coordinate that they follow."""

    def __init__(self, sinusoid: Sinusoid, axes: tuple[int, ...]) -> None:
        order, (used, counts) = np.argsort(axes), np.unique(axes, return_counts=True)
        parts = map(sinusoid.some_pairs, np.split(order, counts.cumsum()[:-1]))
        self._parts = dict(zip(used.tolist(), parts, strict=True))
        sines = 2 * np.argsort(order)
        self._channels = np.concatenate((sines + 1, sines))

    def rows(self, staged: Array, points: Array, execution: Execution) -> Array:
        """Fill `staged` one coordinate at a time, and return its channels in a Rope's order."""
        first = 0
        for axis, part in self._parts.items():
            fill(staged[:, first : first + part.dim], points[:, axis], part, execution)
            first += part.dim
        return staged.take(self._channels, axis=1, mode="wrap")


class LearnedTable:
    def __init__(self, weights: Array) -> None:
        self.dim, self.limits, self._weights = weights.shape[1], TableLimits(len(weights)), weights

    def as_it_is(self, working: DType) -> Array | None:
        """Return the whole table, if the kernels can read it without a copy."""
        weights, flags = self._weights, self._weights.flags
        return (
            weights if weights.dtype == working and flags.c_contiguous and flags.aligned else None
        )

    def rows(self, positions: Positions, working: DType, execution: Execution) -> Array:
        if isinstance(positions, range):
            rows = self._weights[positions.start : positions.stop]
        else:
            rows = self._weights[positions.astype(np.intp, copy=False)]
        with np.errstate(all="ignore"):
            return np.require(rows, working, ("C", "A"))


Table: TypeAlias = SinusoidTable | LearnedTable
