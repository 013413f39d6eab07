"""The custom operators. They are opaque to torch.compile, which so cannot change their bits.

Programs saved in format 1 name `add`, `rotate` and `learned_rows`, so those schemas stay.
"""

import functools
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from .._engine import memory
from .._inputs import dtypes
from .._inputs.placement import TokenAxes
from .._inputs.positions import TableLimits, as_numbers
from .._interop import tensors
from .._interop.float_mode import in_standard_mode
from . import arguments as _arguments
from . import eager as _eager
from . import specs as _specs
from . import state as _state
from . import traceable as _traceable
from .device import own_rows
from .eager import on_cpu

_PLACEMENT = "Tensor? positions, Tensor? starts, SymInt start, SymInt axis"
_library: Any = torch.library.Library("sinpe_fast", "DEF")  # type: ignore[no-untyped-call]


def _define(
    schema: str, kernel: Callable[..., Tensor], fake: Callable[..., Tensor]
) -> Callable[..., Tensor]:
    name = _library.define(f"{schema} -> Tensor", tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    operator: Any = getattr(torch.ops.sinpe_fast, name).default
    names = [argument.name.replace("starts", "start") for argument in operator._schema.arguments]

    def shape_only(first: Tensor, *rest: Any) -> Tensor:
        """One argument on the meta device leads here, and must not yield an unwritten result."""
        if not first.is_meta:
            for argument, value in zip(names[1:], rest, strict=True):
                _arguments.refuse_meta(argument, value)
        return fake(first, *rest)

    torch.library.register_fake(f"sinpe_fast::{name}", shape_only, lib=_library)
    return cast(Callable[..., Tensor], operator)


def _differentiable(
    schema: str,
    kernel: Callable[..., Tensor],
    fake: Callable[..., Tensor],
    function: Any,
    traceable: Callable[..., Tensor],
    positions_at: int,
) -> Callable[..., Tensor]:
    """Define an operator with derivatives, and return a function that does as it does.

    `function` has the one that training needs: in reverse mode, to x. For any other, the operator
    dissolves into torch's own. Deciding that here holds in compiled and stored graphs too.
    """
    operator = _define(schema, kernel, fake)

    def choose(plainly: Callable[..., Tensor], *inputs: Any) -> Any:
        x, positions, recording = inputs[0], inputs[positions_at], torch.is_grad_enabled()
        if _state.is_transforming() or (recording and getattr(positions, "requires_grad", False)):
            return traceable(*inputs)
        if recording and x.requires_grad:
            return function.apply(plainly, *inputs)
        return plainly(*inputs)

    def below_autograd(*inputs: Any) -> Tensor:
        with torch._C._AutoDispatchBelowAutograd():
            return operator(*inputs)

    def call(*inputs: Any) -> Any:
        # Each trip through the dispatcher takes as long as a hundred tokens do.
        if _state.is_eager() and tensors.are_plain(inputs):
            return choose(kernel, *inputs)
        return operator(*inputs)

    _library.impl(operator, functools.partial(choose, below_autograd), "Autograd")
    _library.impl(operator, traceable, "FuncTorchBatchedDecomposition")
    return call


def _like_x(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(x.shape)


def _add(x: Tensor, spec: str, positions: Any, starts: Any, start: int, *rest: Any) -> Tensor:
    return _eager.add(x, _specs.load(spec), positions, start if starts is None else starts, *rest)


def _add_traceably(x: Tensor, spec: str, *rest: Any) -> Tensor:
    return _traceable.add(x, _specs.load(spec).constants, *rest)


class _Add(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plainly: Any, *inputs: Any) -> Any:
        ctx.x_scale = inputs[-1]
        return plainly(*inputs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return None, grad if ctx.x_scale == 1 else grad * ctx.x_scale, *[None] * 7


_ADD = f"add(Tensor x, str spec, {_PLACEMENT}, Tensor? mask, float x_scale)"
add = _differentiable(_ADD, _add, _like_x, _Add, _add_traceably, positions_at=2)


def _turn(x: Tensor, spec: str, by: str, places: Any, starts: Any, start: int, *rest: Any) -> Any:
    return _eager.turn(x, _specs.load(spec), by, places, start if starts is None else starts, *rest)


def _turn_traceably(x: Tensor, spec: str, *rest: Any) -> Tensor:
    return _traceable.turn((x,), _specs.load(spec).constants, *rest)[0]


class _Turn(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plainly: Any, *inputs: Any) -> Any:
        _, ctx.spec, ctx.by, positions, starts, *ctx.scalars = inputs
        # Autograd cannot keep a tensor that was made in inference mode.
        kept = (t if t is None or not t.is_inference() else t.clone() for t in (positions, starts))
        ctx.save_for_backward(*kept)
        return plainly(*inputs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        """A rotation's transpose turns the other way, with the same gain."""
        start, axis, backward, divide = ctx.scalars
        placement = *ctx.saved_tensors, start, axis
        return None, turn(grad, ctx.spec, ctx.by, *placement, not backward, divide), *[None] * 8


_DIRECTION = "bool backward, bool divide"
_TURN = f"turn(Tensor x, str spec, str by, {_PLACEMENT}, {_DIRECTION})"
turn = _differentiable(_TURN, _turn, _like_x, _Turn, _turn_traceably, positions_at=3)


def as_turn(result: Tensor, x: Tensor, *rest: Any) -> Tensor:
    """Let autograd take `result` for that of `turn(x, *rest)`.

    q and k so share a table, but not a node: a backward pass through one must leave the other be.
    """
    if not x.requires_grad:
        return result
    recorded: Tensor = _Turn.apply(lambda *_: result, x, *rest)  # type: ignore[no-untyped-call]
    return recorded


def _rotate(x: Tensor, spec: str, *rest: Any) -> Any:
    return turn(x, spec, "positions", *rest)


_library.define(f"rotate(Tensor x, str spec, {_PLACEMENT}, {_DIRECTION}) -> Tensor")
for _key in ("CompositeImplicitAutograd", "FuncTorchBatchedDecomposition"):
    _library.impl("rotate", _rotate, _key)


def _encode_traceably(positions: Tensor, spec: str, dtype: torch.dtype) -> Tensor:
    return _traceable.encode(_specs.load(spec).constants, positions, dtype)


encode = _differentiable(
    "encode(Tensor positions, str spec, ScalarType dtype)",
    lambda positions, spec, dtype: _eager.encode(positions, _specs.load(spec), dtype),
    lambda positions, spec, dtype: positions.new_empty(
        (*positions.shape, _specs.load(spec).dim), dtype=dtype
    ),
    None,
    _encode_traceably,
    positions_at=0,
)


def _rows_shape(x: Tensor, positions: Tensor | None, axis: int) -> list[int]:
    axes, per_head = TokenAxes(tuple(x.shape), axis), positions is not None and positions.ndim > 2
    kept = range(x.ndim) if per_head else (axes.sequence, axes.batch)
    return [n if a in kept else 1 for a, n in enumerate(x.shape[:-1])]


def _learned_rows(
    x: Tensor, length: int, positions: Any, starts: Any, start: int, axis: int, mask: Any
) -> Tensor:
    """Return each token's checked row in a learned table, or PAD."""
    axes, first = (
        TokenAxes(tuple(x.shape), axis),
        on_cpu("start", start if starts is None else starts),
    )
    tokens = axes.locate(
        on_cpu("positions", positions), first, on_cpu("mask", mask), TableLimits(length)
    )
    rows = np.broadcast_to(own_rows(axes, tokens), _rows_shape(x, positions, axis))
    return torch.from_numpy(rows.astype(np.int64, order="C")).to(x.device)


learned_rows = _define(
    f"learned_rows(Tensor x, SymInt length, {_PLACEMENT}, Tensor? mask)",
    _learned_rows,
    lambda x, length, positions, starts, start, axis, mask: x.new_empty(
        _rows_shape(x, positions, axis), dtype=torch.int64
    ),
)


def _table_shape(places: Tensor, spec: str, by: str) -> tuple[int, ...]:
    return *places.shape[: places.ndim - (by == "points")], 2 * len(
        _specs.load(spec).constants.high
    )


@in_standard_mode
def _table(places: Tensor, spec: str, by: str, divide: bool, dtype: torch.dtype) -> Tensor:
    """Return the cosines, then the sines, at checked places."""
    encoding = _specs.load(spec)
    operation = encoding.pairs(by, divide)
    name, point = operation.kind.placer
    array = as_numbers(name, tensors.share(name, places.cpu()))
    operation.limits.check(name, array)
    flat = memory.as_doubles(array).reshape(-1, *point)
    values = operation.table(flat, dtypes.parse(dtype).dtype, encoding.request)
    return torch.from_numpy(values.reshape(_table_shape(places, spec, by))).to(places.device)


table = _define(
    "table(Tensor places, str spec, str by, bool divide, ScalarType dtype)",
    _table,
    lambda places, spec, by, divide, dtype: places.new_empty(
        _table_shape(places, spec, by), dtype=dtype
    ),
)


@functools.partial(torch.library.register_vmap, "sinpe_fast::table", lib=_library)
def _table_of_batch(_: Any, axes: Any, places: Tensor, *rest: Any) -> tuple[Tensor, int]:
    return table(places.movedim(axes[0], 0), *rest), 0
