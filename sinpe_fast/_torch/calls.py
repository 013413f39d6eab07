"""Each operation on tensors, with its form on every route, and the function that runs one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._compute import apply
from .._compute.native import Repeat
from .._compute.operations import Add, Rotate, check_x_scale
from .._compute.tables import SinusoidTable
from .._inputs.placement import SHIFT, Placement, Role
from .._interop.float_mode import in_standard_mode
from .._portable import digits, formulas
from .._portable.formulas import Evaluate
from .._portable.specs import RopeSpec, SinusoidSpec
from . import arguments, device, routes, traceable
from .device import Entries
from .routes import Route


def evaluator(portable: bool) -> Evaluate:
    return digits.cos_sin if portable else traceable.cos_sin


@dataclass(slots=True)
class AddCall:
    spec: SinusoidSpec
    scale: float
    portable: bool = False

    def operation(self, x: Tensor, role: Role) -> Add:
        return Add(self.spec.table, check_x_scale(self.scale, x))

    def with_rows(self, x: Tensor, entries: Entries) -> Any:
        return formulas.added(x, *entries, self.scale).contiguous()

    def as_operator(self, xs: Sequence[Tensor], placement: Placement) -> Sequence[Tensor]:
        placing = *arguments.flattened(placement), placement.mask
        return [torch.ops.sinpe_fast.add.default(xs[0], self.spec.text, *placing, self.scale)]

    def as_formulas(self, xs: Sequence[Tensor], placement: Placement) -> list[Tensor]:
        scale, evaluate = check_x_scale(self.scale, xs[0]), evaluator(self.portable)
        return [formulas.add(self.spec.constants, xs[0], placement, scale, evaluate).contiguous()]

    def recorded(self, x: Tensor, placement: Placement, result: Tensor) -> Tensor:
        node: Tensor = _AddNode.apply(x, lambda: result, self)  # type: ignore[no-untyped-call]
        return node


@dataclass(slots=True)
class RotateCall:
    spec: RopeSpec
    backward: bool = False
    divide: bool = False
    portable: bool = False

    def operation(self, x: Tensor, role: Role) -> Rotate:
        return self.spec.rotary.operation(role, self.backward, self.divide)

    def with_rows(self, x: Tensor, entries: Entries) -> Any:
        rows, pairs = entries.values, len(self.spec.constants.high)
        cos_sin = rows[..., :pairs], rows[..., pairs:]
        return formulas.turned(x, cos_sin, self.spec.constants).contiguous()

    def as_operator(self, xs: Sequence[Tensor], placement: Placement) -> Sequence[Tensor]:
        placing = placement.role.name, *arguments.flattened(placement)
        rest = self.spec.text, *placing, self.backward, self.divide
        if len(xs) == 2 and xs[0].device == xs[1].device:
            return list(torch.ops.sinpe_fast.turn_qk.default(*xs, *rest))
        return [torch.ops.sinpe_fast.turn.default(x, *rest) for x in xs]

    def as_formulas(self, xs: Sequence[Tensor], placement: Placement) -> list[Tensor]:
        direction, evaluate = (self.backward, self.divide), evaluator(self.portable)
        turned = formulas.turn(self.spec.constants, xs, placement, direction, evaluate)
        return [x.contiguous() for x in turned]

    def recorded(self, x: Tensor, placement: Placement, result: Tensor) -> Tensor:
        node: Tensor = _RotateNode.apply(x, lambda: result, self, placement)  # type: ignore[no-untyped-call]
        return node

    def transposed(self) -> "RotateCall":
        """Return the call that gives the gradient: it turns the other way, with the same gain."""
        return RotateCall(self.spec, not self.backward, self.divide)


Call: TypeAlias = AddCall | RotateCall

# An autograd node takes a finished result, so q and k can share a table and have a node each.
# It gets the result from a function, since autograd would take a tensor for one more input.


class _AddNode(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, result: Callable[[], Tensor], call: AddCall) -> Tensor:
        ctx.scale = call.scale
        return result()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return grad if ctx.scale == 1 else grad * ctx.scale, None, None


class _RotateNode(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, result: Callable[[], Tensor], call: RotateCall, placement: Placement
    ) -> Tensor:
        positions, starts, ctx.start, ctx.axis = arguments.flattened(placement)
        ctx.call, ctx.role = call, placement.role
        # Autograd cannot keep a tensor that was made in inference mode.
        kept = (t if t is None or not t.is_inference() else t.clone() for t in (positions, starts))
        ctx.save_for_backward(*kept)
        return result()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        positions, starts = ctx.saved_tensors
        start = ctx.start if starts is None else starts
        placement = Placement(positions, start, None, ctx.axis, ctx.role)
        return run(ctx.call.transposed(), (grad,), placement, is_gradient=True)[0], None, None, None


def run(
    call: Call, xs: tuple[Tensor, ...], placement: Placement, is_gradient: bool = False
) -> Sequence[Tensor]:
    """Return the result for x, or those for q and k."""
    route = Route.FORMULAS if call.portable else routes.choose(xs, placement, is_gradient)
    if route is Route.KERNELS:
        return on_kernels(call, xs, placement)
    if route is Route.DEVICE:
        return on_device(call, xs, placement)
    if route is Route.AUTOGRAD:
        placement = placement.converted(arguments.tensor)  # autograd can save only tensors
        return recorded(call, xs, placement, on_kernels(call, xs, placement))
    return _in_graph(call, xs, placement, route)


def recorded(
    call: Call, xs: Sequence[Tensor], placement: Placement, results: Sequence[Tensor]
) -> list[Tensor]:
    """Give a node to each result whose x needs a gradient."""
    pairs = zip(xs, results, strict=True)
    return [call.recorded(x, placement, y) if x.requires_grad else y for x, y in pairs]


@arguments.quiet
def _in_graph(
    call: Call, xs: tuple[Tensor, ...], placement: Placement, route: Route
) -> Sequence[Tensor]:
    arguments.check_each(xs, call.spec.dim, placement, isinstance(call, RotateCall))
    in_graph = call.as_operator if route is Route.OPERATOR else call.as_formulas
    return in_graph(xs, placement.converted(arguments.tensor))


@in_standard_mode
def on_kernels(call: Call, xs: tuple[Tensor, ...], placement: Placement) -> Sequence[Tensor]:
    operation = call.operation(xs[0], placement.role)
    return apply.apply(operation, xs, arguments.on_cpu(placement), call.spec.execution())


@in_standard_mode
def repeater(call: Call, xs: tuple[Tensor, ...], placement: Placement) -> Repeat | None:
    operation = call.operation(xs[0], placement.role)
    return apply.repeater(operation, xs, arguments.on_cpu(placement), call.spec.execution())


@in_standard_mode
def on_device(call: Call, xs: tuple[Tensor, ...], placement: Placement) -> list[Tensor]:
    each = arguments.check_each(xs, call.spec.dim, placement, isinstance(call, RotateCall))
    results, placement, shared = [], arguments.on_cpu(placement), {}
    for x, axes in zip(xs, each, strict=True):
        table = call.operation(x, placement.role).table
        assert isinstance(table, SinusoidTable)
        tokens = axes.locate(placement, table.limits)
        if (key := (x.ndim, axes.samples, x.dtype, x.device)) not in shared:
            shared[key] = device.look_up(call.spec, table, x, axes, tokens)
        results.append(call.with_rows(x, shared[key]))
    return results


@arguments.quiet
def shift(call: RotateCall, x: Tensor, by: Any, axis: int) -> Tensor:
    (axes,) = arguments.check_each((x,), call.spec.dim, Placement(axis=axis), are_heads=True)
    if isinstance(by, int) and call.portable:  # this makes the tensor without an upload
        by = torch.full((), by if abs(by) < 2**62 else 2**62, device=x.device)
    distances = arguments.tensor("by", by)
    if not distances.ndim:
        distances = distances.expand(axes.length)
    return run(call, (x,), Placement(distances, 0, None, axis, SHIFT))[0]
