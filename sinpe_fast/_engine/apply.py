"""Apply a table to x, building only as much of the table as stays in the cache."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._backends import contract
from .._backends.contract import Array, Positions
from .._inputs import arrays, checks, dtypes, tensors
from .._inputs.positions import Limits, bounds
from .._inputs.tokens import TokenAxes, Tokens
from . import dispatch, executor, fill, memory
from .executor import Job
from .fill import FillPlan
from .memory import Form
from .threads import Request

_TABLE_BYTES = 512 << 10
_MOST_REUSE = 8  # a table that serves many rows of x may be this many times larger
_MOST_TOKENS = 1 << 18  # bounds the index arrays
_FEW_TOKENS = 64  # computing this many rows is quicker than looking for repeats among them
_COUNT = np.arange(4096, dtype=np.intp)


class Kind(NamedTuple):
    """The part of an operation that its plans depend on."""

    kernel: str
    dim: int  # of the table
    width: int  # the channels of it that hold a sine or a cosine
    in_float64: bool = False  # they are computed in float64, whatever x is

    def plan_table(self, rows: int, working: np.dtype[Any], request: Request) -> FillPlan:
        dtype = dtypes.FLOAT64.dtype if self.in_float64 else working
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


def check_x_scale(x_scale: Any, x: Any) -> float:
    scale = checks.real("x_scale", x_scale)
    if abs(scale) > dtypes.FLOAT32_MAX and x.dtype.itemsize < 8:
        raise ValueError(f"x_scale is {scale}, beyond float32's range; use a smaller one")
    return scale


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


class _Plan:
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
        whole: int = 0,
    ) -> None:
        """`whole` is the bytes of the result, if this is the plan for a stretch of it."""
        shape, request = x[0], request._replace(on_tensors=on_tensors)
        element = dtypes.of_array("x", x[2])
        self.axes = axes = TokenAxes(shape, axis)
        if out is not None:
            memory.check_out(out, shape, element)
        self.allocate = memory.allocator(shape, element.dtype)
        self.code, self.working, self.request = element.code, element.working.dtype, request
        self.values = math.prod(shape)
        route = dispatch.route(kind.kernel, self.code, self.values, request.backend or default)
        threads = route.most_threads, request

        # One sweep applies a table, and writes in the order of memory.
        order = list(range(len(shape) - 1))
        if out is not None and sum(n > 1 for n in shape[:-1]) > 1:
            order.sort(key=lambda a: -abs(out[1][a]))
        self.order = None if order == sorted(order) else order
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
        self.stretches = min(stretch, _MOST_TOKENS), *threads

        def row_each(samples: int, most: int) -> Any:
            """Return the rows of a table with one for each token, and its plan, if it is small."""
            if not 0 < (count := samples * axes.length) <= min(most, self.most_rows):
                return None
            return _counting(axes, samples), kind.plan_table(count, self.working, request)

        self.run_rows = row_each(1, len(_COUNT))
        self.few_rows = {samples: row_each(samples, _FEW_TOKENS) for samples in {1, axes.samples}}


_plan = dispatch.remembered(_Plan)


def _run(
    plan: _Plan, operation: Operation, argument: float, out: Array, x: Array, tokens: Tokens
) -> None:
    needed: Any
    needed, real = tokens
    if type(needed) is range:
        known = plan.run_rows
    elif known := real is None and plan.few_rows.get(len(needed)):
        needed = needed.astype(float, "C").ravel()
    if known:
        rows, table_plan = known
    else:
        count = len(needed) if type(needed) is range else needed.size
        if count <= _MOST_TOKENS:
            needed, rows = table_rows(plan.axes, *tokens)
        if count > _MOST_TOKENS or len(needed) > plan.most_rows:
            _run_in_stretches(plan, operation, argument, out, x, tokens)
            return
        table_plan = operation.kind.plan_table(len(needed), plan.working, plan.request)
    table = operation.make_table(table_plan, needed, plan.working)
    if order := plan.order:
        out, x, rows = out.transpose(*order, -1), x.transpose(*order, -1), rows.transpose(order)
    plan.sweep(out, x, table, rows, argument, plan.code)


def _run_in_stretches(
    plan: _Plan, operation: Operation, argument: float, out: Array, x: Array, tokens: Tokens
) -> None:
    axes, positions = plan.axes, tokens[0]
    samples = 1 if isinstance(positions, range) else len(positions)
    alone, default = Request(plan.request.backend, threads=1), dispatch.default_backend()

    def run_stretch(out: Array, x: Array, positions: range | Array, real: Array | None) -> None:
        part = _plan(
            operation.kind, memory.form(x), memory.form(out), 1, alone, False, default, plan.nbytes
        )
        _run(part, operation, argument, out, x, (positions, real))

    if x.ndim == 2:
        out, x = out[None], x[None]
    else:  # lead with the axes of the positions
        out, x = (np.moveaxis(a, (axes.batch, axes.sequence), (0, 1)) for a in (out, x))
    executor.job(run_stretch, (samples, axes.length), (0, 1, 2, 3), *plan.stretches)(
        out, x, *tokens
    )


def apply(
    operation: Operation,
    argument: float,
    source: Any,
    x: Array,
    positions: Any,
    start: Any,
    axis: Any,
    mask: Any,
    out: Any,
    request: Request,
) -> Any:
    """Run an operation on `x`, the array behind the caller's `source`.

    `argument` is the scale of `add`, or the pairing of `rotate`.
    """
    result = None if out is None else memory.writable(out)
    is_tensor = source is not x and tensors.is_tensor(source)
    plan = _plan(
        operation.kind,
        (x.shape, x.strides, x.dtype, x.flags.aligned),  # its form, without the cost of a call
        None if result is None else memory.form(result),
        axis if type(axis) is int else checks.integer("axis", axis),
        request,
        is_tensor or (out is not result and tensors.is_tensor(out)),
        dispatch.default_backend(),
    )
    tokens = plan.axes.locate(positions, start, mask, operation.limits)
    if result is None:
        result = plan.allocate()
    else:
        x = memory.apart_from(x, result, unless_same=True)
        if type(tokens[0]) is not range:
            tokens = memory.apart_from(tokens[0], result), memory.apart_from(tokens[1], result)
    if plan.values:
        _run(plan, operation, argument, result, x, tokens)
    if out is None:
        return tensors.wrap(result) if is_tensor else result
    return arrays.like(source, result, out)
