"""Plan a sweep: the one pass over an x that applies rows of a table to it."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._backends.contract import Adding, Array, Rotating, Team
from ..._inputs import dtypes
from ..._inputs.dtypes import DType, Element
from ..._inputs.execution import Execution
from ..._inputs.placement import Shape, TokenAxes, check_channels
from ..machine import executor, memory
from ..machine.executor import Job, Split
from ..machine.memory import Form
from . import dispatch

_CACHED_BYTES = 1 << 20  # an x this small is in the cache, so it is swept in the result's order


class OperationForm(NamedTuple):
    """All that a plan knows of an operation. A new base therefore needs no new plan."""

    kernel: str
    dim: int  # of the table
    channels: int  # of x
    on_heads: bool = False

    def check(self, name: str, shape: Shape, dtype: DType) -> Element:
        """Refuse an x that the operation cannot take, and return its element type."""
        check_channels(name, shape, self.channels, self.on_heads)
        return dtypes.of_array(name, dtype)


@dataclass(slots=True)
class Lookup:
    """A table in the working type, and each token's row in it."""

    table: Array
    rows: Array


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

    In that order, each thread's piece of a transposed x is contiguous.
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
        self.element, self.working = element, element.working.dtype
        self.values = math.prod(x.shape)
        self.nbytes = whole_bytes or self.values * element.dtype.itemsize
        self.kernel = dispatch.choose(
            operation.kernel, element.code, self.values, execution.backend
        )

        # Cython's kernels gather channels that are not adjacent.
        gathers = self.kernel.backend == "cython" and x.aligned and x.dtype.isnative
        self.is_staged = not (
            (gathers or x.is_kernel_ready) and (out is None or out.is_kernel_ready)
        )
        staged = functools.partial(_stage, self.kernel.run)
        step = staged if self.is_staged else self.kernel.writing(self.nbytes)
        self._transpose = _memory_order(x, out)
        self.order = tuple(self._transpose or range(len(x.shape) - 1))
        most_rows = executor.rows_per_piece(x.shape[-1] * self.working.itemsize)
        split = Split(most_rows, self.kernel.most_threads, execution)
        self._job = executor.job(step, tuple(x.shape[a] for a in self.order), (0, 1, 3), split)

    def run(
        self, out: Array, x: Array, lookup: Lookup, operation: Adding | Rotating, team: Team | None
    ) -> None:
        """Fill `out`, on torch's threads if there is a team, and otherwise on ours."""
        rows = lookup.rows
        if order := self._transpose:
            out, x, rows = out.transpose(*order, -1), x.transpose(*order, -1), rows.transpose(order)
        arguments = out, x, lookup.table, rows, operation, self.element.code
        if team:
            self.kernel.run(*arguments, self.kernel.streams(self.nbytes), team)
        else:
            self._job(*arguments)
