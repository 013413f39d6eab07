"""Plan a sweep: the one pass over an x that applies rows of a table to it."""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from .._backends.contract import Array
from .._inputs.execution import Execution
from .._inputs.placement import TokenAxes
from .._interop import team, tensors
from . import dispatch, executor, memory, threads
from .executor import Job, Split
from .memory import Form
from .operations import Operation, OperationForm

if TYPE_CHECKING:
    from torch import Tensor

_CACHED_BYTES = 1 << 20  # an x this small is read as fast in any order, so the result's is best
_TEAM_VALUES = 1 << 16  # fewer do not repay passing the table to another of torch's threads


class Operand(NamedTuple):
    axes: TokenAxes
    x: Form
    out: Form | None
    whole_bytes: int | None  # of the whole result, if x is only a stretch of it


def _stage(kernel: Job, out: Array, x: Array, *rest: object) -> None:
    """Run the kernel on copies of the arrays that it cannot use as they are."""
    dtype = x.dtype.newbyteorder("=")
    source = x if memory.form(x).is_kernel_ready else x.astype(dtype, order="C")
    target = out if memory.form(out).is_kernel_ready else np.empty(out.shape, dtype)
    kernel(target, source, *rest)
    if target is not out:
        out[...] = target


def _memory_order(x: Form, out: Form | None) -> list[int] | None:
    """Return the axes of x but the last, in the order of its memory, or None to leave them be.

    A thread's piece of a transposed x is then one stretch. The kernel blocks its writes to suit.
    """
    shape, strides = x.shape, x.strides
    if out is None and math.prod(shape) * x.dtype.itemsize <= _CACHED_BYTES:
        return None
    long = [axis for axis, length in enumerate(shape[:-1]) if length > 1]
    if not all(strides[axis] for axis in long):  # x is broadcast, so the writes matter more
        strides = out.strides if out else (0,) * len(shape)
    order = sorted(long, key=lambda axis: -abs(strides[axis]))
    return None if order == long else [a for a in range(len(shape) - 1) if a not in long] + order


class Sweep:
    def __init__(self, operation: OperationForm, operand: Operand, execution: Execution) -> None:
        self.axes, x, out, whole_bytes = operand
        element = operation.check(self.axes.name, x.shape, x.dtype)
        if out is None:
            memory.check_fits(x.shape, element.dtype)
        else:
            memory.check_out(out, x.shape, element)
        self.allocate = memory.allocator(x.shape, element.dtype)
        self.code, self.working = element.code, element.working.dtype
        self.values = math.prod(x.shape)
        self.nbytes = whole_bytes or self.values * element.dtype.itemsize
        self.runner = dispatch.choose(operation.kernel, self.code, self.values, execution.backend)

        self.is_staged = not (x.is_kernel_ready and (out is None or out.is_kernel_ready))
        staged = functools.partial(_stage, self.runner.run)
        step = staged if self.is_staged else self.runner.writing(self.nbytes)
        self._transpose = _memory_order(x, out)
        self.order = self._transpose or range(len(x.shape) - 1)
        most_rows = executor.rows_per_piece(x.shape[-1] * self.working.itemsize)
        split = Split(most_rows, self.runner.most_threads, execution)
        self._job = executor.job(step, tuple(x.shape[a] for a in self.order), (0, 1, 3), split)

    def run(self, out: Array, x: Array, table: Array, rows: Array, operation: Operation) -> None:
        if order := self._transpose:
            out, x = out.transpose(*order, -1), x.transpose(*order, -1)
            rows = rows.transpose(order)
        self._job(out, x, table, rows, operation, self.code)


class TensorSweep(Protocol):
    """Sweeps tensors into new ones within C. native/tensor_sweep.pxi has the details."""

    def run(
        self, xs: tuple["Tensor", ...], table: Array, rows: Array, operation: Operation, /
    ) -> tuple["Tensor", ...] | None: ...


def on_tensors(
    sweeps: Sequence[Sweep], description: bytes, execution: Execution
) -> TensorSweep | None:
    """Return these sweeps for tensors that fit a description, if Cython can run them all."""
    if any(sweep.runner.backend != "cython" or sweep.is_staged for sweep in sweeps):
        return None
    values = sum(sweep.values for sweep in sweeps)
    loop = team.parallel_for() if execution.in_module and values >= 2 * _TEAM_VALUES else 0
    most = min(values // _TEAM_VALUES, execution.threads or values)
    repays_pool = any(sweep.runner.most_threads > 1 for sweep in sweeps)

    def count_threads() -> int:
        """Return 0 where torch's threads cannot be had and ours are worth waking."""
        wanted = min(most, threads.limit(execution).most)
        if wanted == 1 or (loop and team.borrow(wanted)):
            return wanted
        return 0 if repays_pool else 1

    plans = [(s.order, s.code, s.runner.streams(s.nbytes), s.allocate) for s in sweeps]
    counter = count_threads if most > 1 else None
    build: Any = sweeps[0].runner.loaded.kernels
    sweep: TensorSweep = build.TensorSweep(
        tensors.exchange_of(build), description, plans, counter, loop
    )
    return sweep
