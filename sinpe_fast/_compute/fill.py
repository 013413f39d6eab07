"""Fill an array with encodings."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._backends import contract
from .._backends.contract import Array, Positions
from .._caches import cached
from .._inputs import dtypes
from .._inputs.dtypes import DType
from .._inputs.execution import Execution
from .._spec.conventions import Sinusoid
from . import dispatch, executor, memory
from .dispatch import Runner
from .executor import Job, Split
from .memory import Form


class Fill(NamedTuple):
    """The plan for filling one array. Its job takes the arguments of the runner's kernel."""

    job: Job
    runner: Runner
    code: int


def _adapt(
    kernel: Job, width: int, direct: bool, out: Array, positions: Positions, *rest: object
) -> None:
    """Run the kernel on a piece whose arrays are not in the kernels' form."""
    if width < out.shape[-1]:
        out[..., width:] = 0
        out = out[..., :width]
    if not width:
        return
    if not isinstance(positions, range):
        positions = positions.astype(np.float64, "C", copy=not positions.flags.aligned).ravel()
    if direct:
        kernel(out if out.ndim == 2 else out.reshape(-1, width), positions, *rest)
    else:
        staged = np.empty((len(positions), width), out.dtype.newbyteorder("="))
        kernel(staged, positions, *rest)
        staged = staged.reshape(*out.shape[:-1], width)[..., : out.shape[-1]]
        # A short row copies faster as one element.
        if out.strides[-1] == out.itemsize and out.dtype.isnative:
            row = f"V{out.shape[-1] * out.itemsize}"
            out, staged = out.view(row), staged.view(row)
        out[...] = staged


@cached
def plan(form: Form, width: int, kind: str | None, method: str, execution: Execution) -> Fill:
    """Plan to fill an array. `kind` is the positions' dtype.kind, or None if they need no cast."""
    shape, dtype = form.shape, form.dtype
    rows, code = math.prod(shape[:-1]), dtypes.of_array("out", dtype).code
    # Real positions seldom form runs, and a row outside a run costs over twice as much.
    work = rows * width * (2 if kind == "f" else 1)
    task = "direct" if method == "auto" and rows <= 2 else method
    runner = dispatch.choose(task, code, work, execution.backend)
    # Compute in rows and copy if the columns are short, or for the bits of a float64 recurrence.
    drifts = method == "recurrence" and code == contract.FLOAT64
    by_columns = form.is_column_major and rows >= contract.NARROW_ROWS and not drifts
    direct = (form.is_matrix or by_columns) and width <= shape[-1]
    step = runner.writing(rows * width * dtype.itemsize) if direct else runner.run
    if kind or not direct or len(shape) != 2 or not 0 < width == shape[-1]:
        step = functools.partial(_adapt, step, width, direct)
    most = executor.rows_per_piece(max(shape[-1], width) * dtype.itemsize)
    # Pieces of whole runs need no extra restarts.
    split = Split(most, runner.most_threads, execution, contract.RUN_ROWS)
    job = executor.job(step, shape[:-1] if shape[-1] else (0,), (0, 1), split)
    return Fill(job, runner, code)


def fill(
    out: Array, positions: Positions, sinusoid: Sinusoid, execution: Execution, method: str = "auto"
) -> Array:
    """Encode checked positions, of any dtype and strides, into `out`, of any strides.

    An `out` narrower than the encoding gets its first channels.
    """
    kind = None if isinstance(positions, range) else positions.dtype.kind
    waves, width = sinusoid.waves, sinusoid.width
    if sinusoid.layout == contract.INTERLEAVED and out.shape[-1] < width:
        width = out.shape[-1]  # the rest need not be computed
        waves = waves[:, : (width + 1) // 2].copy()
    planned = plan(memory.form(out), width, kind, method, execution)
    planned.job(out, positions, waves, sinusoid.layout, planned.code)
    return out


def encodings(positions: Array, sinusoid: Sinusoid, dtype: DType, execution: Execution) -> Array:
    out = memory.allocate((*positions.shape, sinusoid.dim), dtype)
    return fill(out, positions, sinusoid, execution)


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
