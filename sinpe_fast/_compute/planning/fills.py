"""Plan to fill an array with encodings."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..._backends import contract
from ..._backends.contract import Array, Positions
from ..._caches import cached
from ..._inputs import dtypes
from ..._inputs.execution import Execution
from ..machine import executor
from ..machine.executor import Job, Split
from ..machine.memory import Form
from . import dispatch
from .dispatch import Kernel


class FillRecipe(NamedTuple):
    """The recipe of a call that has no x. Its job takes the arguments of its kernel."""

    job: Job
    kernel: Kernel
    code: int
    is_short: bool  # one call of the kernel fills the whole array, where it lies


def _adapt(
    run: Job, width: int, direct: bool, out: Array, positions: Positions, *rest: object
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
        run(out if out.ndim == 2 else out.reshape(-1, width), positions, *rest)
    else:
        staged = np.empty((len(positions), width), out.dtype.newbyteorder("="))
        run(staged, positions, *rest)
        staged = staged.reshape(*out.shape[:-1], width)[..., : out.shape[-1]]
        # A short row copies faster as one element.
        if out.strides[-1] == out.itemsize and out.dtype.isnative:
            row = f"V{out.shape[-1] * out.itemsize}"
            out, staged = out.view(row), staged.view(row)
        out[...] = staged


@cached
def plan(form: Form, width: int, kind: str | None, method: str, execution: Execution) -> FillRecipe:
    """Plan to fill an array. `kind` is the positions' dtype.kind, or None if they need no cast."""
    shape, dtype = form.shape, form.dtype
    rows, code = math.prod(shape[:-1]), dtypes.of_array("out", dtype).code
    # Real positions seldom form runs, and a row outside a run costs over twice as much.
    work = rows * width * (2 if kind == "f" else 1)
    task = "direct" if method == "auto" and rows <= 2 else method
    kernel = dispatch.choose(task, code, work, execution.backend)
    # Compute in rows and copy if the columns are short, or for the bits of a float64 recurrence.
    drifts = method == "recurrence" and code == contract.FLOAT64
    by_columns = form.is_column_major and rows >= contract.NARROW_ROWS and not drifts
    direct = (form.is_matrix or by_columns) and width <= shape[-1]
    step = kernel.writing(rows * width * dtype.itemsize) if direct else kernel.run
    if kind or not direct or len(shape) != 2 or not 0 < width == shape[-1]:
        step = functools.partial(_adapt, step, width, direct)
    most = executor.rows_per_piece(max(shape[-1], width) * dtype.itemsize)
    # Pieces of whole runs need no extra restarts.
    split = Split(most, kernel.most_threads, execution, contract.RUN_ROWS)
    job = executor.job(step, shape[:-1] if shape[-1] else (0,), (0, 1), split)
    return FillRecipe(job, kernel, code, is_short=job is step and direct)
