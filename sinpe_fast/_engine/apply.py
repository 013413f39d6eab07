"""Apply a table to x, building only as much of the table as stays in the cache."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._backends import contract
from .._backends.contract import Array, Positions
from .._inputs import arrays, checks, dtypes, tensors
from .._inputs.positions import Limits, bounds
from .._inputs.tokens import BY_POSITIONS, Placer, TokenAxes, Tokens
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
    """Return the axes of x but the last, in the order of its memory, or None if they are in it.

    A thread's piece of a transposed x is then one stretch. The kernel blocks its writes to suit.
    """
    shape, strides = x[:2]
    long = [axis for axis, length in enumerate(shape[:-1]) if length > 1]
    if not all(strides[axis] for axis in long):  # x is broadcast, so the writes matter more
        strides = out[1] if out else (0,) * len(shape)
    order = sorted(long, key=lambda axis: -abs(strides[axis]))
    return None if order == long else [a for a in range(len(shape) - 1) if a not in long] + order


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
        route = dispatch.route(kind.kernel, self.code, self.values, request.backend or default)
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
        self.stretches = min(stretch, _MOST_TOKENS), *threads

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


_plan = dispatch.remembered(_Plan)

#: A plan, an array to fill, and its x.
_Sweep: TypeAlias = tuple[_Plan, Array, Array]


def _run(operation: Operation, argument: float, tokens: Tokens, *sweeps: _Sweep) -> None:
    """Build a table by the first plan, and apply it in each sweep."""
    needed: Any
    plan, (needed, real) = sweeps[0][0], tokens
    if type(needed) is range:
        known = plan.run_rows
    elif known := real is None and plan.few_rows.get(needed.shape):
        needed = needed.astype(float, "C")
        needed = needed.ravel() if needed.ndim == 2 else needed.reshape(-1, needed.shape[2])
    if known:
        rows, table_plan = known
    else:
        count = len(needed) if type(needed) is range else needed.size
        if count <= _MOST_TOKENS * math.prod(plan.axes.placer.point):
            needed, rows = table_rows(plan.axes, *tokens)
            count = len(needed)
        if count > min(plan.most_rows, _MOST_TOKENS):
            _run_in_stretches(operation, argument, tokens, sweeps)
            return
        table_plan = operation.kind.plan_table(count, plan.working, plan.request)
    table = operation.make_table(table_plan, needed, plan.working)
    for plan, out, x in sweeps:
        if order := plan.order:
            out, x = out.transpose(*order, -1), x.transpose(*order, -1)
        plan.sweep(out, x, table, rows.transpose(order) if order else rows, argument, plan.code)


def _run_in_stretches(
    operation: Operation, argument: float, tokens: Tokens, sweeps: tuple[_Sweep, ...]
) -> None:
    plan, positions = sweeps[0][0], tokens[0]
    axes, alone = plan.axes, Request(plan.request.backend, threads=1)
    settings = 1, alone, False, dispatch.default_backend(), "x"

    def run_stretch(positions: range | Array, real: Array | None, *operands: Array) -> None:
        parts = (
            (
                _plan(operation.kind, memory.form(x), memory.form(out), *settings, whole.nbytes),
                out,
                x,
            )
            for (whole, _, _), out, x in zip(sweeps, operands[::2], operands[1::2], strict=True)
        )
        _run(operation, argument, (positions, real), *parts)

    if isinstance(positions, range):
        shape: tuple[int, ...] = 1, axes.length
    else:
        shape = positions.shape[: positions.ndim - len(axes.placer.point)]
    operands = [array for sweep in sweeps for array in sweep[1:]]
    if len(axes.shape) == 2:
        operands = [array[None] for array in operands]
    elif len(shape) == 2:  # lead with the axes of the positions
        operands = [np.moveaxis(a, (axes.batch, axes.sequence), (0, 1)) for a in operands]
    cut = tuple(range(2 + len(operands)))
    executor.job(run_stretch, shape, cut, *plan.stretches)(*tokens, *operands)


def _apart_from(tokens: Tokens, out: Array) -> Tokens:
    if type(tokens[0]) is range:
        return tokens
    return memory.apart_from(tokens[0], out), memory.apart_from(tokens[1], out)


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
        x, tokens = memory.apart_from(x, result, unless_same=True), _apart_from(tokens, result)
    if plan.values:
        _run(operation, argument, tokens, (plan, result, x))
    if out is None:
        return tensors.wrap(result) if is_tensor else result
    return arrays.like(source, result, out)


@dispatch.remembered
def _pair_plan(
    kind: Kind, q: Form, k: Form, outs: Any, *settings: Any
) -> tuple[_Plan, _Plan, bool]:
    """Return the plans of q and k, and whether one table and one set of rows serves both."""
    q_plan, k_plan = (
        _plan(kind, q, outs[0], *settings, "q"),
        _plan(kind, k, outs[1], *settings, "k"),
    )
    q_plan.axes.check_same_length(k_plan.axes)
    fits = [(len(p.axes.shape), p.axes.samples, p.working, p.values > 0) for p in (q_plan, k_plan)]
    return q_plan, k_plan, fits[0] == fits[1] and q_plan.values > 0


def apply_to_pair(
    operation: Operation,
    argument: float,
    q: Array,
    k: Array,
    positions: Any,
    start: Any,
    axis: Any,
    outs: tuple[Array, Array] | None,
    request: Request,
) -> tuple[Array, Array]:
    """Do as `apply` on two arrays, with one table. `outs` are writable and do not overlap."""
    q_plan, k_plan, shared = _pair_plan(
        operation.kind,
        (q.shape, q.strides, q.dtype, q.flags.aligned),
        (k.shape, k.strides, k.dtype, k.flags.aligned),
        (None, None) if outs is None else tuple(map(memory.form, outs)),
        axis if type(axis) is int else checks.integer("axis", axis),
        request,
        request.on_tensors,
        dispatch.default_backend(),
    )
    q_tokens = k_tokens = q_plan.axes.locate(positions, start, None, operation.limits)
    if not shared or (positions is not None and q_tokens[0].ndim > 2):
        k_tokens = k_plan.axes.locate(positions, start, None, operation.limits)
    if outs is None:
        outs = q_plan.allocate(), k_plan.allocate()
    else:
        q, k = memory.apart_from_both(q, *outs), memory.apart_from_both(k, *outs[::-1])
        for out in outs:
            q_tokens, k_tokens = _apart_from(q_tokens, out), _apart_from(k_tokens, out)
    q_sweep, k_sweep = (q_plan, outs[0], q), (k_plan, outs[1], k)
    if shared:
        _run(operation, argument, q_tokens, q_sweep, k_sweep)
    else:
        for tokens, sweep in ((q_tokens, q_sweep), (k_tokens, k_sweep)):
            if sweep[0].values:
                _run(operation, argument, tokens, sweep)
    return outs
