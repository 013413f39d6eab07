"""Plan a call on x: the table that it needs, and the sweep that applies it."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._backends import contract
from .._backends.contract import Array, Positions
from .._inputs import dtypes
from .._inputs.placement import BY_POSITIONS, Placer, TokenAxes
from .._inputs.positions import Limits, bounds
from . import dispatch, executor, fill, memory
from .executor import Job
from .fill import FillPlan
from .memory import Form
from .threads import Request

_TABLE_BYTES = 512 << 10
_CACHED_BYTES = 1 << 20  # an x this small is read as fast in any order, so the result's is best
_MOST_REUSE = 8  # a table that serves many rows of x may be this many times larger
MOST_TOKENS = 1 << 18  # bounds the index arrays
_FEW_TOKENS = 64  # computing this many rows is quicker than looking for repeats among them
_COUNT = np.arange(4096, dtype=np.intp)


class Kind(NamedTuple):
    """The part of an operation that its plans depend on."""

    kernel: str
    dim: int  # of the table
    width: int  # the channels of it that hold a sine or a cosine
    in_float64: bool = False  # they are computed in float64, whatever x is
    placer: Placer = BY_POSITIONS

    def plan_table(self, rows: int, working: np.dtype[Any], request: Request) -> FillPlan:
        dtype = dtypes.FLOAT64.dtype if self.in_float64 else working
        if self.placer.point:
            return fill.plan_points((rows, self.dim), dtype, request, dispatch.default_backend())
        return fill.plan_table(rows, self.dim, self.width, dtype, request)


class Operation:
    """`make_table` returns a contiguous table in the working dtype, with a row per position."""

    def __init__(
        self,
        kind: Kind,
        limits: Limits,
        make_table: Callable[[FillPlan, Positions, np.dtype[Any]], Array],
    ) -> None:
        self.kind, self.limits, self.make_table = kind, limits, make_table

    def table(self, positions: Positions, working: np.dtype[Any], request: Request) -> Array:
        plan = self.kind.plan_table(len(positions), working, request)
        return self.make_table(plan, positions, working)


def _counting(axes: TokenAxes, samples: int) -> Array:
    """Return the rows of a table that has one for each token."""
    count = samples * axes.length
    rows = _COUNT[:count] if count <= len(_COUNT) else np.arange(count, dtype=np.intp)
    spread: Array = axes.spread(rows.reshape(samples, axes.length))
    return spread


def table_rows(axes: TokenAxes, positions: range | Array, real: Any) -> tuple[Positions, Array]:
    """Return the fewest positions that a table needs, and each token's row in that table."""
    if isinstance(positions, range):
        return positions, _counting(axes, 1)
    if point := axes.placer.point:
        count = np.arange(positions.size // point[0], dtype=np.intp).reshape(positions.shape[:-1])
        return memory.as_doubles(positions).reshape(-1, *point), axes.spread(count)
    used = positions.reshape(-1) if real is None else positions[real]
    low, high = bounds(used)
    needed: Positions
    if not used.size or (used.dtype.kind != "f" and high - low < used.size):
        whole = positions if used.size else np.zeros(positions.shape)
        needed, rows = range(low, high + 1), whole.astype(np.int64) - low
    else:
        needed = used.astype(np.float64)
        rows = np.arange(used.size) if real is None else real.cumsum() - 1
    rows = rows.reshape(positions.shape).astype(np.intp, copy=False)
    if real is not None:
        rows[~real] = contract.PAD
    return needed, axes.spread(rows)


def _stage(kernel: Callable[..., None], out: Array, x: Array, *rest: Any) -> None:
    """Run the kernel on copies of the arrays that it cannot use as they are."""
    dtype = x.dtype.newbyteorder("=")
    source = x if memory.kernel_ready(memory.form(x)) else x.astype(dtype, order="C")
    target = out if memory.kernel_ready(memory.form(out)) else np.empty(out.shape, dtype)
    kernel(target, source, *rest)
    if target is not out:
        out[...] = target


def _sweep_order(x: Form, out: Form | None) -> list[int] | None:
    """Return the axes of x but the last, in the order of its memory, or None to leave them be.

    A thread's piece of a transposed x is then one stretch. The kernel blocks its writes to suit.
    """
    shape, strides, dtype, _ = x
    if out is None and math.prod(shape) * dtype.itemsize <= _CACHED_BYTES:
        return None
    long = [axis for axis, length in enumerate(shape[:-1]) if length > 1]
    if not all(strides[axis] for axis in long):  # x is broadcast, so the writes matter more
        strides = out[1] if out else (0,) * len(shape)
    order = sorted(long, key=lambda axis: -abs(strides[axis]))
    return None if order == long else [a for a in range(len(shape) - 1) if a not in long] + order


class Plan:
    """All that follows from the shapes, strides, dtypes and settings of a call on x."""

    def __init__(
        self,
        kind: Kind,
        x: Form,
        out: Form | None,
        axis: int,
        request: Request,
        on_tensors: bool,
        default: str,
        name: str = "x",
        whole: int = 0,
    ) -> None:
        """`whole` is the bytes of the result, if this is the plan for a stretch of it."""
        shape, request = x[0], request._replace(on_tensors=on_tensors)
        element = dtypes.of_array(name, x[2])
        self.axes = axes = TokenAxes(shape, axis, kind.placer, name)
        if out is not None:
            memory.check_out(out, shape, element)
        self.allocate = memory.allocator(shape, element.dtype)
        self.code, self.working, self.request = element.code, element.working.dtype, request
        self.values = math.prod(shape)
        backend = request.backend or default
        self.route = route = dispatch.route(kind.kernel, self.code, self.values, backend)
        threads = route.most_threads, request

        self.order = _sweep_order(x, out)
        order = self.order or range(len(shape) - 1)
        ready = memory.kernel_ready(x) and (out is None or memory.kernel_ready(out))
        self.nbytes = whole or self.values * element.dtype.itemsize
        step = route.writing(self.nbytes) if ready else functools.partial(_stage, route.run)
        most = executor.rows_per_piece(shape[-1] * self.working.itemsize)
        self.sweep: Job = executor.job(
            step, tuple(shape[a] for a in order), (0, 1, 3), most, *threads
        )

        # Past `most_rows`, each stretch of tokens gets a table and a sweep of its own.
        stretch = max(1, _TABLE_BYTES // max(kind.dim * self.working.itemsize, 1))
        worth = math.isqrt(stretch * math.prod(shape[:-1]))
        self.most_rows = max(stretch, min(worth, _MOST_REUSE * stretch))
        self.stretches = min(stretch, MOST_TOKENS), *threads

        def row_each(samples: int, most: int) -> Any:
            """Return the rows of a table with one for each token, and its plan, if it is small."""
            if not 0 < (count := samples * axes.length) <= min(most, self.most_rows):
                return None
            return _counting(axes, samples), kind.plan_table(count, self.working, request)

        self.run_rows = row_each(1, len(_COUNT))
        # The kernels find runs by themselves, so repeats matter across samples, and in a shift.
        most_alone = _FEW_TOKENS if kind.placer.name == "by" else len(_COUNT)
        self.few_rows = {
            (axes.samples, axes.length, *kind.placer.point): row_each(axes.samples, _FEW_TOKENS),
            (1, axes.length, *kind.placer.point): row_each(1, most_alone),
        }


of_one = dispatch.remembered(Plan)


@dispatch.remembered
def of_pair(
    kind: Kind, q: Form, k: Form, outs: Any, axis: int, request: Request, default: str
) -> tuple[Plan, Plan, bool]:
    """Return the plans of q and k, and whether one table and one set of rows serves both."""
    settings = axis, request, request.on_tensors, default
    plans = of_one(kind, q, outs[0], *settings, "q"), of_one(kind, k, outs[1], *settings, "k")
    plans[0].axes.check_same_length(plans[1].axes)
    fits = {(len(plan.axes.shape), plan.axes.samples, plan.working) for plan in plans}
    return *plans, len(fits) == 1 and all(plan.values for plan in plans)
