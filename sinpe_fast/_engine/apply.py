"""Apply a table to x, building only as much of the table as stays in the cache."""

import math
from typing import Any, TypeAlias

import numpy as np

from .._backends.contract import Array
from .._inputs import arrays, checks, dtypes
from .._inputs.placement import Tokens
from .._interop import tensors
from . import dispatch, executor, memory, plans
from .plans import MOST_TOKENS, Operation, Plan, table_rows
from .threads import Request


def check_x_scale(x_scale: Any, x: Any) -> float:
    scale = checks.real("x_scale", x_scale)
    if abs(scale) > dtypes.FLOAT32_MAX and x.dtype.itemsize < 8:
        raise ValueError(f"x_scale is {scale}, beyond float32's range; use a smaller one")
    return scale


#: A plan, an array to fill, and its x.
_Sweep: TypeAlias = tuple[Plan, Array, Array]


def whole_table(operation: Operation, plan: Plan, tokens: Tokens) -> tuple[Array, Array] | None:
    """Return one table for all the tokens, and each one's row; or None if it is too large."""
    needed: Any
    needed, real = tokens
    if type(needed) is range:
        known = plan.run_rows
    elif known := real is None and plan.few_rows.get(needed.shape):
        needed = needed.astype(float, "C")
        needed = needed.ravel() if needed.ndim == 2 else needed.reshape(-1, needed.shape[2])
    if known:
        rows, table_plan = known
    else:
        count = len(needed) if type(needed) is range else needed.size
        if count <= MOST_TOKENS * math.prod(plan.axes.placer.point):
            needed, rows = table_rows(plan.axes, *tokens)
            count = len(needed)
        if count > min(plan.most_rows, MOST_TOKENS):
            return None
        table_plan = operation.kind.plan_table(count, plan.working, plan.request)
    return operation.make_table(table_plan, needed, plan.working), rows


def _run(operation: Operation, argument: float, tokens: Tokens, *sweeps: _Sweep) -> None:
    """Build a table by the first plan, and apply it in each sweep."""
    if not (whole := whole_table(operation, sweeps[0][0], tokens)):
        _run_in_stretches(operation, argument, tokens, sweeps)
        return
    table, rows = whole
    for plan, out, x in sweeps:
        if order := plan.order:
            out, x = out.transpose(*order, -1), x.transpose(*order, -1)
        plan.sweep(out, x, table, rows.transpose(order) if order else rows, argument, plan.code)


def _run_in_stretches(
    operation: Operation, argument: float, tokens: Tokens, sweeps: tuple[_Sweep, ...]
) -> None:
    plan, positions = sweeps[0][0], tokens[0]
    axes, alone = plan.axes, Request(plan.request.backend, threads=1)
    default = dispatch.default_backend()

    def part_of(whole: _Sweep, out: Array, x: Array) -> _Sweep:
        forms, nbytes = (memory.form(x), memory.form(out)), whole[0].nbytes
        return plans.of_one(operation.kind, *forms, 1, alone, False, default, "x", nbytes), out, x

    def run_stretch(positions: range | Array, real: Array | None, *operands: Array) -> None:
        parts = map(part_of, sweeps, operands[::2], operands[1::2])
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
    plan = plans.of_one(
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
    q_plan, k_plan, shared = plans.of_pair(
        operation.kind,
        (q.shape, q.strides, q.dtype, q.flags.aligned),
        (k.shape, k.strides, k.dtype, k.flags.aligned),
        (None, None) if outs is None else tuple(map(memory.form, outs)),
        axis if type(axis) is int else checks.integer("axis", axis),
        request,
        dispatch.default_backend(),
    )
    q_tokens = k_tokens = q_plan.axes.locate(positions, start, None, operation.limits)
    if not shared or getattr(q_tokens[0], "ndim", 0) > 2:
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
