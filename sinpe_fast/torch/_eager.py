"""Run an operation on real tensors: by the kernels, or with a table kept on x's device."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._backends.contract import Array
from .._backends.float_mode import in_standard_mode, is_standard
from .._encodings import sinusoid
from .._engine import apply, plans
from .._inputs import dtypes, tensors
from .._inputs.positions import as_numbers
from .._inputs.tokens import TokenAxes
from . import _arguments, _formulas
from ._specs import RopeSpec, SinusoidSpec, Spec


def on_cpu(value: Any) -> Any:
    return value.cpu() if isinstance(value, Tensor) and not value.is_cpu else value


def _placing(name: str, value: Any) -> Any:
    """Ready positions for `locate`. The route has seen to their derivatives and to tracers."""
    return tensors.borrow(name, value) if type(value) is Tensor and value.is_cpu else on_cpu(value)


def _read(name: str, x: Tensor, dim: int) -> Array:
    array = tensors.borrow(name, x)
    if array.ndim < 2 or array.shape[-1] != dim:
        _arguments.check_x(name, x, dim)
    return array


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
    places = None if positions is None else _placing(operation.kind.placer.name, positions)
    if mask is not None or type(start) is not int:
        start, mask = on_cpu(start), on_cpu(mask)
    if x.is_cpu:
        array = _read("x", x, spec.dim)
        apply.check_x_scale(argument, array)
        result: Tensor = apply.apply(
            operation, argument, x, array, places, start, axis, mask, None, spec.request
        )
        return result
    _arguments.check_x("x", x, spec.dim)
    axes = TokenAxes(tuple(x.shape), axis, operation.kind.placer)
    tokens = axes.locate(places, start, mask, operation.limits)
    table, rows = spec.tables.lookup(operation, spec.request, x, axes, tokens)
    if operation.kind.kernel == "add":
        return _formulas.added_rows(x, table, rows, argument).contiguous()
    entries, pairs = torch.nn.functional.embedding(rows, table), table.shape[1] // 2
    cos, sin = entries[..., :pairs], entries[..., pairs:]
    return _formulas.turned(x, cos, sin, pairs, int(argument), 2 * pairs < x.shape[-1])


def add(
    x: Tensor, spec: SinusoidSpec, positions: Any, start: Any, axis: int, mask: Any, x_scale: float
) -> Tensor:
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
    q: Tensor, k: Tensor, spec: RopeSpec, by: str, positions: Any, start: Any, axis: int
) -> tuple[Tensor, Tensor]:
    if not (q.is_cpu and k.is_cpu):
        _arguments.check_heads({"q": q, "k": k}, spec.dim, axis)
        rest = spec, by, on_cpu(positions), on_cpu(start), axis, False, False
        return turn(q, *rest), turn(k, *rest)
    if not is_standard():
        return in_standard_mode(turn_pair)(q, k, spec, by, positions, start, axis)
    q_turned, k_turned = apply.apply_to_pair(
        spec.rotation.operation(by),
        spec.pairing,
        _read("q", q, spec.dim),
        _read("k", k, spec.dim),
        None if positions is None else _placing(by, positions),
        start if type(start) is int else on_cpu(start),
        axis,
        None,
        spec.request,
    )
    return tensors.wrap(q_turned), tensors.wrap(k_turned)


@in_standard_mode
def bind_pair(
    q: Tensor, k: Tensor, spec: RopeSpec, by: str, positions: Tensor, axis: int
) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] | None:
    """Do as `apply.bind_pair`, for CPU tensors. The result needs the standard mode."""
    arrays = _read("q", q, spec.dim), _read("k", k, spec.dim)
    operation, places = spec.rotation.operation(by), _placing(by, positions)
    if not (bound := apply.bind_pair(operation, spec.pairing, *arrays, places, axis, spec.request)):
        return None
    (turn_q, turn_k), (read_q, read_k), wrap = bound, map(tensors.borrower, arrays), tensors.wrap
    return lambda q, k: (wrap(turn_q(read_q(q))), wrap(turn_k(read_k(k))))


@in_standard_mode
def encode(positions: Tensor, spec: SinusoidSpec, dtype: torch.dtype) -> Tensor:
    array = as_numbers("positions", tensors.share("positions", on_cpu(positions)))
    options = spec.options._replace(element=dtypes.parse(dtype), request=spec.request)
    result: Tensor = tensors.wrap(sinusoid.encode_array(array, spec.dim, options))
    return result if positions.is_cpu else result.to(positions.device)
