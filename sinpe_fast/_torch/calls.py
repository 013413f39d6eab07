"""Each operation on tensors, with its form on every route, and the function that runs one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._compute.running import apply
from .._compute.running.entry import Entry, Outcome, Parameters, torch_entry
from .._compute.running.operations import Add, Rotate, check_x_scale
from .._compute.running.tables import SinusoidTable
from .._inputs.placement import Placement, Role
from .._interop.float_mode import in_standard_mode
from .._portable import digits, formulas
from .._portable.formulas import Evaluate
from .._portable.specs import GraphRope, GraphSinusoid
from . import arguments, device, routes, traceable
from .device import TokenRows
from .routes import Route

Results: TypeAlias = Sequence[Tensor]  # one for x, or those for q and k


def evaluator(portable: bool) -> Evaluate:
    return digits.cos_sin if portable else traceable.cos_sin


@dataclass(slots=True)
class TorchAdd:
    """`Add`, in its form for each route."""

    encoding: GraphSinusoid
    scale: float
    portable: bool = False

    def for_kernels(self, x: Tensor, role: Role) -> Add:
        return Add(self.encoding.table, check_x_scale(self.scale, x))

    def with_rows(self, x: Tensor, entries: TokenRows) -> Any:
        return formulas.added(x, *entries, self.scale).contiguous()

    def as_operator(self, xs: Sequence[Tensor], placement: Placement) -> Sequence[Tensor]:
        placing = *arguments.flattened(placement), placement.mask
        return [torch.ops.sinpe_fast.add.default(xs[0], self.encoding.spec, *placing, self.scale)]

    def as_formulas(self, xs: Sequence[Tensor], placement: Placement) -> list[Tensor]:
        scale, evaluate = check_x_scale(self.scale, xs[0]), evaluator(self.portable)
        return [
            formulas.add(self.encoding.constants, xs[0], placement, scale, evaluate).contiguous()
        ]

    def recorded(self, x: Tensor, placement: Placement, result: Tensor) -> Tensor:
        return add_node(x, (result,), self.scale)


@dataclass(slots=True)
class TorchRotate:
    """`Rotate`, in its form for each route."""

    encoding: GraphRope
    backward: bool = False
    divide: bool = False
    portable: bool = False

    def for_kernels(self, x: Tensor, role: Role) -> Rotate:
        return self.encoding.rope._rotation(role, self.backward, self.divide)

    def with_rows(self, x: Tensor, entries: TokenRows) -> Any:
        rows, pairs = entries.values, len(self.encoding.constants.high)
        cos_sin = rows[..., :pairs], rows[..., pairs:]
        return formulas.turned(x, cos_sin, self.encoding.constants).contiguous()

    def as_operator(self, xs: Sequence[Tensor], placement: Placement) -> Sequence[Tensor]:
        placing = placement.role.name, *arguments.flattened(placement)
        rest = self.encoding.spec, *placing, self.backward, self.divide
        if len(xs) == 2 and xs[0].device == xs[1].device:
            return list(torch.ops.sinpe_fast.turn_qk.default(*xs, *rest))
        return [torch.ops.sinpe_fast.turn.default(x, *rest) for x in xs]

    def as_formulas(self, xs: Sequence[Tensor], placement: Placement) -> list[Tensor]:
        direction, evaluate = (self.backward, self.divide), evaluator(self.portable)
        turned = formulas.turn(self.encoding.constants, xs, placement, direction, evaluate)
        return [x.contiguous() for x in turned]

    def recorded(self, x: Tensor, placement: Placement, result: Tensor) -> Tensor:
        return rotate_node(x, (result,), self, placement)


TorchOperation: TypeAlias = TorchAdd | TorchRotate

# An autograd node takes a finished result, so q and k can share a table and have a node each.
# The result comes in a tuple, since autograd would take a bare tensor for one more input.


class _AddNode(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, result: tuple[Tensor], scale: float) -> Tensor:
        ctx.scale = scale
        return result[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return grad if ctx.scale == 1 else grad * ctx.scale, None, None


class _RotateNode(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, result: tuple[Tensor], operation: TorchRotate, placement: Placement
    ) -> Tensor:
        positions, starts, ctx.start, ctx.axis = arguments.flattened(placement)
        ctx.operation, ctx.role = operation, placement.role.name
        # Autograd cannot keep a tensor that was made in inference mode.
        kept = (t if t is None or not t.is_inference() else t.clone() for t in (positions, starts))
        ctx.save_for_backward(*kept)
        return result[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        """Turn the other way, with the same gain."""
        (positions, starts), forward = ctx.saved_tensors, ctx.operation
        placing = positions, ctx.start if starts is None else starts, ctx.axis, ctx.role
        turning = not forward.backward, forward.divide
        (turned,) = quickest(_transposed)(forward.encoding, (grad,), *placing, *turning)
        return turned, None, None, None


add_node: Callable[[Tensor, tuple[Tensor], float], Tensor] = _AddNode.apply
rotate_node: Callable[[Tensor, tuple[Tensor], TorchRotate, Placement], Tensor] = _RotateNode.apply


def quickest(entry: Entry[Parameters]) -> Callable[Parameters, Any]:
    """Return an entry's `run`. The compiler cannot see into C, so it gets the Python."""
    return entry.in_python if torch.compiler.is_compiling() else entry.run


@torch_entry()
def _transposed(
    rope: GraphRope,
    xs: tuple[Tensor],
    positions: Any,
    start: Any,
    axis: int,
    role: str,
    backward: bool,
    divide: bool,
) -> Outcome:
    placement = Placement(positions, start, None, axis, rope.role(role))
    return run(TorchRotate(rope, backward, divide), xs, placement, is_gradient=True)


def run(
    operation: TorchOperation,
    xs: tuple[Tensor, ...],
    placement: Placement,
    is_gradient: bool = False,
) -> Outcome:
    """Make a call in Python, on the route that suits it. Its result has a tensor for each of xs."""
    route = Route.FORMULAS if operation.portable else routes.choose(xs, placement, is_gradient)
    if route is Route.KERNELS:
        return on_kernels(operation, xs, placement)
    if route is Route.DEVICE:
        return Outcome(on_device(operation, xs, placement))
    if route is Route.AUTOGRAD:
        placement = placement.converted(arguments.tensor)  # autograd can save only tensors
        results, describe = on_kernels(operation, xs, placement)
        return Outcome(recorded(operation, xs, placement, results), describe)
    return Outcome(_in_graph(operation, xs, placement, route))


def recorded(
    operation: TorchOperation, xs: Sequence[Tensor], placement: Placement, results: Sequence[Tensor]
) -> list[Tensor]:
    """Give a node to each result whose x needs a gradient."""
    pairs = zip(xs, results, strict=True)
    return [operation.recorded(x, placement, y) if x.requires_grad else y for x, y in pairs]


@arguments.quiet
def _in_graph(
    operation: TorchOperation, xs: tuple[Tensor, ...], placement: Placement, route: Route
) -> Sequence[Tensor]:
    arguments.check_each(xs, operation.encoding.dim, placement, isinstance(operation, TorchRotate))
    in_graph = operation.as_operator if route is Route.OPERATOR else operation.as_formulas
    return in_graph(xs, placement.converted(arguments.tensor))


@in_standard_mode
def on_kernels(operation: TorchOperation, xs: tuple[Tensor, ...], placement: Placement) -> Outcome:
    plain, execution = operation.for_kernels(xs[0], placement.role), operation.encoding.execution()
    return apply.apply(plain, xs, arguments.on_cpu(placement), execution)


@in_standard_mode
def on_device(
    operation: TorchOperation, xs: tuple[Tensor, ...], placement: Placement
) -> list[Tensor]:
    each = arguments.check_each(
        xs, operation.encoding.dim, placement, isinstance(operation, TorchRotate)
    )
    results, placement, shared = [], arguments.on_cpu(placement), {}
    for x, axes in zip(xs, each, strict=True):
        table = operation.for_kernels(x, placement.role).table
        assert isinstance(table, SinusoidTable)
        tokens = axes.locate(placement, table.limits)
        if (key := (x.ndim, axes.samples, x.dtype, x.device)) not in shared:
            shared[key] = device.look_up(operation.encoding, table, x, axes, tokens)
        results.append(operation.with_rows(x, shared[key]))
    return results
