"""Fill an array with Fourier features."""

import functools
from typing import NamedTuple

import numpy as np

from ..._backends.contract import Array, Team
from ..._backends.runner.repeats import FourierRepeat
from ..._inputs import dtypes
from ..._inputs.arrays import AnyArray
from ..._inputs.execution import Execution
from ..._spec.arrangement import Arrangement
from ..machine import executor, memory
from ..machine.executor import Split
from ..planning import dispatch, recipes
from . import handover
from .entry import Outcome

_TEAM_VALUES = recipes.TEAM_VALUES // 2  # a value costs about twice as much as in a sweep


class Angles(NamedTuple):
    """The checked arrays of a call, of any dtype and strides."""

    points: Array
    frequencies: Array
    phases: Array | None


class FourierRecipe:
    """All that follows from the shape and dtype of a result, and from the call's settings."""

    def __init__(
        self, out: Array, arrangement: Arrangement, execution: Execution, quarters: int = 0
    ) -> None:
        self.arrangement, self.layout = arrangement, arrangement.layout(quarters)
        self.element, self.execution = dtypes.of_array("out", out.dtype), execution
        self.kernel = dispatch.choose("fourier", self.element.code, out.size, execution.backend)
        self.is_native = self.kernel.backend == "cython" and out.size * arrangement.bands > 0
        self.most_borrowed = (
            out.size // _TEAM_VALUES if self.is_native and execution.in_module else 0
        )

    def _fill_piece(self, bands: Array, lent: tuple[Team, ...], out: Array, points: Array) -> None:
        dtype = np.float32 if points.dtype == np.float32 else np.float64
        with np.errstate(all="ignore"):
            rows = np.require(points, dtype, ("C", "A")).reshape(-1, points.shape[-1])
        shape, is_direct = (len(rows), out.shape[-1]), memory.form(out).is_matrix
        target = out.reshape(shape) if is_direct else np.empty(shape, self.element.dtype)
        if bands.size:
            self.kernel.run(target, rows, bands, self.layout, self.element.code, *lent)
        else:
            target[...] = dtypes.round_to(rows, self.element)
        if not is_direct:
            out[...] = target.reshape(out.shape)

    def fill(self, out: Array, angles: Angles) -> None:
        """Fill `out`, of any strides, which must not overlap the points."""
        if not out.size:
            return
        bands = np.empty((2, self.arrangement.axes, self.arrangement.bands))
        with np.errstate(all="ignore"):
            bands[0], bands[1] = angles.frequencies, 0 if angles.phases is None else angles.phases
        points, lent = angles.points, recipes.team_for(self.most_borrowed, self.execution)
        if out.ndim == 1:
            out, points = out[None], points[None]
        most = executor.rows_per_piece(max(out.shape[-1] * out.itemsize, 8 * points.shape[-1]))
        split = Split(most, 1 if lent else self.kernel.most_threads, self.execution)
        step = functools.partial(self._fill_piece, bands, (lent,) if lent else ())
        executor.job(step, out.shape[:-1], (0, 1), split)(out, points)

    def outcome(self, result: AnyArray) -> Outcome:
        def describe() -> FourierRepeat:
            threads = handover.threads_of(
                self.most_borrowed, self.kernel.most_threads, self.execution
            )
            return FourierRepeat(
                kernels=self.kernel.build.for_runner,
                result=handover.result_like(result, self.element),
                axes=self.arrangement.axes,
                bands=self.arrangement.bands,
                layout=self.layout,
                most_copied=recipes.MOST_TOKENS,
                threads=threads,
            )

        is_short = self.is_native and result.nbytes < memory.RECYCLED_BYTES
        return Outcome(result, describe if is_short else None)
