"""Each operation on tensors, with its form on every route, and the function that runs one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._engine import apply
from .._engine.operations import Add, Rotate, check_x_scale
from .._engine.tables import SinusoidTable
from .._inputs.placement import SHIFT, Placement, Role, TokenAxes
from .._inputs.positions import TableLimits
from .._interop.float_mode import in_standard_mode
from . import arguments, device, formulas, routes, traceable
from .device import Entries
from .routes import Route
from .specs import RopeSpec, SinusoidSpec


@dataclass(slots=True)
class AddCall:
    spec: SinusoidSpec
    scale: float

    def operation(self, x: Tensor, role: Role) -> Add:
        return Add(self.spec.table, check_x_scale(self.scale, x))

    def with_rows(self, x: Tensor, entries: Entries) -> Tensor:
        return formulas.added(x, *entries, self.scale).contiguous()

    def as_operator(self, xs: Sequence[Tensor], placement: Placement) -> Sequence[Tensor]:
        placing = *arguments.flattened(placement), placement.mask
        return [torch.ops.sinpe_fast.add.default(xs[0], self.spec.text, *placing, self.scale)]

    def as_formulas(self, xs: Sequence[Tensor], placement: Placement) -> list[Tensor]:
        return [traceable.add(x, self.spec.constants, placement, self.scale) for x in xs]

    def recorded(self, x: Tensor, placement: Placement, result: Tensor) -> Tensor:
        node: Tensor = _AddNode.apply(x, lambda: result, self)  # type: ignore[no-untyped-call]
        return node


@dataclass(slots=True)
class RotateCall:
    spec: RopeSpec
    backward: bool = False
    divide: bool = False

    def operation(self, x: Tensor, role: Role) -> Rotate:
        return self.spec.rotary.operation(role, self.backward, self.divide)

    def with_rows(self, x: Tensor, entries: Entries) -> Tensor:
        cos, sin = entries.values.chunk(2, -1)
        return formulas.turned(x, cos, sin, self.spec.constants)

    def as_operator(self, xs: Sequence[Tensor], placement: Placement) -> Sequence[Tensor]:
        placing = placement.role.name, *arguments.flattened(placement)
        rest = self.spec.text, *placing, self.backward, self.divide
        if len(xs) == 1:
            return [torch.ops.sinpe_fast.turn.default(*xs, *rest)]
        return list(torch.ops.sinpe_fast.turn_qk.default(*xs, *rest))

    def as_formulas(self, xs: Sequence[Tensor], placement: Placement) -> list[Tensor]:
        return traceable.turn(xs, self.spec.constants, placement, self.backward, self.divide)

    def recorded(self, x: Tensor, placement: Placement, result: Tensor) -> Tensor:
        node: Tensor = _RotateNode.apply(x, lambda: result, self, placement)  # type: ignore[no-untyped-call]
        return node

    def transposed(self) -> "RotateCall":
        """A rotation's transpose turns the other way, with the same gain."""
        return RotateCall(self.spec, not self.backward, self.divide)


Call: TypeAlias = AddCall | RotateCall

# A node adopts a result that is already computed, so q and k can share a table but not a node.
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
    route = routes.choose(xs, placement, is_gradient)
    if route is Route.KERNELS:
        return on_kernels(call, xs, placement)
    if route is Route.DEVICE:
        return on_device(call, xs, placement)
    if route is Route.AUTOGRAD:
        placement = arguments.as_tensors(placement)  # copies, or tensors whose changes it sees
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
    placement = arguments.as_tensors(placement)
    if route is Route.OPERATOR:
        return call.as_operator(xs, placement)
    if route is Route.FORMULAS:
        return call.as_formulas(xs, placement)
    raise AssertionError(f"{route} makes no graph")


@in_standard_mode
def on_kernels(call: Call, xs: tuple[Tensor, ...], placement: Placement) -> Sequence[Tensor]:
    operation = call.operation(xs[0], placement.role)
    return apply.apply(operation, xs, arguments.on_cpu(placement), call.spec.execution())


@in_standard_mode
def on_device(call: Call, xs: tuple[Tensor, ...], placement: Placement) -> list[Tensor]:
    arguments.check_each(xs, call.spec.dim, placement, isinstance(call, RotateCall))
    results, placement, spec = [], arguments.on_cpu(placement), call.spec
    for x in xs:
        table = call.operation(x, placement.role).table
        assert isinstance(table, SinusoidTable)
        axes = TokenAxes(tuple(x.shape), placement.axis, placement.role)
        tokens = axes.locate(placement, table.limits)
        results.append(call.with_rows(x, device.look_up(table, x, axes, tokens, spec.execution())))
    return results


@arguments.quiet
def shift(spec: RopeSpec, x: Tensor, by: Any, axis: int) -> Tensor:
    arguments.check_each((x,), spec.dim, Placement(axis=axis), are_heads=True)
    if (distances := arguments.tensor("by", by)) is None:
        raise TypeError("by is None; pass a number, or one for each token")
    if not distances.ndim:
        distances = distances.expand(TokenAxes(tuple(x.shape), axis).length)
    return run(RotateCall(spec), (x,), Placement(distances, 0, None, axis, SHIFT))[0]


def add_learned(x: Tensor, weight: Tensor, placement: Placement, scale: float) -> Tensor:
    """The table is trained, so torch does the arithmetic on every route. We only find the rows."""
    route, (length, dim) = routes.choose((x,), placement), weight.shape
    if route in (Route.OPERATOR, Route.FORMULAS):
        entries = _learned_in_graph(x, weight, placement, route)
    else:
        (axes,) = arguments.check_each((x,), dim, placement, are_heads=False)
        tokens = axes.locate(arguments.on_cpu(placement), TableLimits(length))
        entries = device.at_positions(weight, axes, tokens)
    return formulas.added(x, *entries, scale)


@arguments.quiet
def _learned_in_graph(x: Tensor, weight: Tensor, placement: Placement, route: Route) -> Entries:
    length, dim = weight.shape
    arguments.check_each((x,), dim, placement, are_heads=False)
    placement = arguments.as_tensors(placement)
    if route is Route.FORMULAS:
        rows = traceable.learned_rows(x.detach(), length, placement)
    else:
        placing = *arguments.flattened(placement), placement.mask
        rows = torch.ops.sinpe_fast.learned_rows.default(x.detach(), length, *placing)
    return device.at_rows(weight, rows, placement.mask is not None)
