"""Run an operation on real tensors: by the kernels, or with a table kept on x's device."""

from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._backends.contract import Array
from .._encodings import sinusoid
from .._engine import apply, plans, tensor_plans
from .._inputs import dtypes
from .._inputs.placement import TokenAxes
from .._inputs.positions import as_numbers
from .._interop import tensors
from .._interop.float_mode import in_standard_mode, is_standard
from . import arguments as _arguments
from . import formulas as _formulas
from .specs import RopeSpec, SinusoidSpec, Spec

#: A sweep, and the table and the rows to run it with.
Bound: TypeAlias = tuple[tensor_plans.Sweep, Array, Array]


def on_cpu(name: str, value: Any) -> Any:
    if not isinstance(value, Tensor) or value.is_cpu:
        return value
    _arguments.refuse_meta(name, value)
    return value.cpu()


def _placing(name: str, value: Any) -> Any:
    """Ready positions for `locate`. The route has seen to their derivatives and to tracers."""
    return (
        tensors.share(name, value)
        if type(value) is Tensor and value.is_cpu
        else on_cpu(name, value)
    )


def _read(name: str, x: Tensor, dim: int) -> Array:
    array = tensors.share(name, x)
    if array.ndim < 2 or array.shape[-1] != dim:
        _arguments.check_x(name, x, dim)
    return array


def _bind(
    spec: Spec,
    operation: plans.Operation,
    xs: tuple[Tensor, ...],
    positions: Any,
    start: Any,
    axis: int,
    mask: Any,
) -> Bound | None:
    """Build the table, if these tensors have a plan of their own and one table serves them."""
    if not (found := tensor_plans.find(operation.kind, spec.dim, xs, axis, spec.request)):
        return None
    (plan, sweep), limits = found, operation.limits
    axes = plan.axes
    if positions is not None:
        # A model's ids mostly say no more than a start does, which is far quicker to check.
        alone = mask is None and type(start) is int and not start and not axes.placer.point
        find_run = tensors.exchange().first_of_run
        first = find_run(positions, axes.samples, axes.length) if alone else None
        if first is not None and abs(first) + axes.length <= limits.reach:
            positions, start = None, first
        else:
            positions = _placing(axes.placer.name, positions)
    whole = apply.whole_table(operation, plan, axes.locate(positions, start, mask, limits))
    return whole and (sweep, *whole)


def _run(
    spec: Spec,
    operation: plans.Operation,
    argument: float,
    x: Tensor,
    positions: Any,
    start: Any,
    axis: int,
    mask: Any,
) -> Tensor:
    if not is_standard():
        return in_standard_mode(_run)(spec, operation, argument, x, positions, start, axis, mask)
    if mask is not None or type(start) is not int:
        start, mask = on_cpu("start", start), on_cpu("mask", mask)
    if bound := _bind(spec, operation, (x,), positions, start, axis, mask):
        sweep, table, rows = bound
        if results := sweep((x,), table, rows, argument):
            return results[0]
    places = _placing(operation.kind.placer.name, positions)
    if x.is_cpu:
        array = _read("x", x, spec.dim)
        result: Tensor = apply.apply(
            operation, argument, x, array, places, start, axis, mask, None, spec.request
        )
        return result
    _arguments.check_x("x", x, spec.dim)
    axes = TokenAxes(tuple(x.shape), axis, operation.kind.placer)
    tokens = axes.locate(places, start, mask, operation.limits)
    kept, indices = spec.tables.lookup(operation, spec.request, x, axes, tokens)
    if operation.kind.kernel == "add":
        return _formulas.added_rows(x, kept, indices, argument).contiguous()
    entries, pairs = torch.nn.functional.embedding(indices, kept), kept.shape[1] // 2
    cos, sin = entries[..., :pairs], entries[..., pairs:]
    return _formulas.turned(x, cos, sin, pairs, int(argument), 2 * pairs < x.shape[-1])


def add(
    x: Tensor, spec: SinusoidSpec, positions: Any, start: Any, axis: int, mask: Any, x_scale: float
) -> Tensor:
    if x.is_cpu:
        x_scale = apply.check_x_scale(x_scale, x)
    return _run(spec, spec.operation, x_scale, x, positions, start, axis, mask)


def turn(
    x: Tensor,
    spec: RopeSpec,
    by: str,
    positions: Any,
    start: Any,
    axis: int,
    backward: bool,
    divide: bool,
) -> Tensor:
    operation = spec.rotation.operation(by, backward, divide)
    return _run(spec, operation, spec.pairing, x, positions, start, axis, None)


def turn_pair(
    q: Tensor,
    k: Tensor,
    spec: RopeSpec,
    by: str,
    positions: Any,
    start: Any,
    axis: int,
    kept: dict[int, Bound] | None = None,
) -> tuple[Tensor, Tensor]:
    """`kept` takes what a later call with these positions and this axis could use again."""
    if not is_standard():
        return in_standard_mode(turn_pair)(q, k, spec, by, positions, start, axis)
    operation, pairing = spec.rotation.operation(by), spec.pairing
    if type(start) is not int:
        start = on_cpu("start", start)
    if bound := _bind(spec, operation, (q, k), positions, start, axis, None):
        sweep, table, rows = bound
        if turned := sweep((q, k), table, rows, pairing):
            if kept is not None:
                kept[axis] = bound
            return turned[0], turned[1]
    if not (q.is_cpu and k.is_cpu):
        _arguments.check_heads({"q": q, "k": k}, spec.dim, axis)
        rest = spec, by, on_cpu(by, positions), start, axis, False, False
        return turn(q, *rest), turn(k, *rest)
    arrays = _read("q", q, spec.dim), _read("k", k, spec.dim)
    q_turned, k_turned = apply.apply_to_pair(
        operation, pairing, *arrays, _placing(by, positions), start, axis, None, spec.request
    )
    return tensors.wrap(q_turned), tensors.wrap(k_turned)


@in_standard_mode
def encode(positions: Tensor, spec: SinusoidSpec, dtype: torch.dtype) -> Tensor:
    array = as_numbers("positions", tensors.share("positions", on_cpu("positions", positions)))
    options = spec.options._replace(element=dtypes.parse(dtype), request=spec.request)
    result: Tensor = tensors.wrap(sinusoid.encode_array(array, spec.dim, options))
    return result if positions.is_cpu else result.to(positions.device)
