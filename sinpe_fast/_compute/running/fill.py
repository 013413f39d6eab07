"""Fill an array with encodings."""

from collections.abc import Sequence

import numpy as np

from ..._backends import contract
from ..._backends.contract import Array, Positions
from ..._inputs import dtypes
from ..._inputs.dtypes import DType
from ..._inputs.execution import Execution
from ..._spec.conventions import Sinusoid
from ..machine import executor, memory
from ..machine.executor import Split
from ..planning import dispatch, fills
from ..planning.fills import FillRecipe


def fill(
    out: Array, positions: Positions, sinusoid: Sinusoid, execution: Execution, method: str = "auto"
) -> FillRecipe:
    """Encode checked positions, of any dtype and strides, into `out`, of any strides.

    An `out` narrower than the encoding gets its first channels. Return the recipe that was used.
    """
    kind = None if isinstance(positions, range) else positions.dtype.kind
    waves, width = sinusoid.waves, sinusoid.width
    if sinusoid.layout == contract.INTERLEAVED and out.shape[-1] < width:
        width = out.shape[-1]  # the rest need not be computed
        waves = waves[:, : (width + 1) // 2].copy()
    recipe = fills.plan(memory.form(out), width, kind, method, execution)
    recipe.job(out, positions, waves, sinusoid.layout, recipe.code)
    return recipe


def encodings(positions: Array, sinusoid: Sinusoid, dtype: DType, execution: Execution) -> Array:
    out = memory.allocate((*positions.shape, sinusoid.dim), dtype)
    fill(out, positions, sinusoid, execution)
    return out


def at_points(out: Array, points: Array, waves: Array, axes: Array, execution: Execution) -> None:
    """Fill a contiguous matrix as the kernel of this name does, from checked points of any type."""
    code = dtypes.of_array("out", out.dtype).code
    kernel = dispatch.choose("at_points", code, out.size, execution.backend)

    def step(out: Array, points: Array) -> None:
        kernel.run(out, np.require(points, np.float64, ("C", "A")), waves, axes, code)

    most = executor.rows_per_piece(max(out.strides[0], 8 * points.shape[1]))
    job = executor.job(step, (len(out),), (0, 1), Split(most, kernel.most_threads, execution))
    job(out, points)


def copy_blocks(out: Array, blocks: Sequence[tuple[slice, Array]], execution: Execution) -> None:
    """Broadcast arrays, each with the axes of `out`, into their own channels of its rows."""

    def copy(out: Array, *sources: Array) -> None:
        for (channels, _), source in zip(blocks, sources, strict=True):
            out[..., channels] = source

    most = executor.rows_per_piece(out.shape[-1] * out.itemsize)
    split = Split(most, dispatch.copy_threads(out.size), execution)
    if out.size:
        job = executor.job(copy, out.shape[:-1], tuple(range(len(blocks) + 1)), split)
        job(out, *(source for _, source in blocks))
