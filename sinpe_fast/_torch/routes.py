"""Choose how a call runs. Every route gives the same bits.

`_eager` goes straight to the kernels, `_ops` serves autograd, transforms and the compiler, and
`_traceable` leaves an exported graph free of this package.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from .._inputs.placement import TokenAxes
from .._interop import tensors
from . import arguments as _arguments
from . import eager as _eager
from . import formulas as _formulas
from . import ops as _ops
from . import specs as _specs
from . import traceable as _traceable
from .specs import Constants, RopeSpec, SinusoidSpec
from .state import is_eager, is_exporting

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _is_plain(x: Any, positions: Any) -> bool:
    """Return whether an eager call needs no operator. Off the CPU, autograd sees the work."""
    if type(x) is not Tensor:
        return False
    if not torch.is_grad_enabled():
        return not x.is_meta
    if x.is_meta or (x.requires_grad and x.is_cpu):
        return False
    return not (getattr(positions, "requires_grad", False) or _arguments.holds_tensors(positions))


def _is_plain_training(q: Any, k: Any, places: Any, start: Any) -> bool:
    """Return whether an eager call needs only the gradients to q and k, on the CPU."""
    is_placed = places is None or (type(places) is Tensor and not places.requires_grad)
    is_pair = type(q) is Tensor and type(k) is Tensor
    return is_pair and is_placed and type(start) is int and tensors.are_plain((q, k, places))


def _quiet(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`torch.jit.trace` warns of every constant and check of a shape. Ours freeze no input."""

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if not torch.jit.is_tracing():  # type: ignore[attr-defined,no-untyped-call]
            return function(*args, **kwargs)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
            return function(*args, **kwargs)

    return call


def add(
    x: Tensor, spec: SinusoidSpec, positions: Any, start: Any, axis: int, mask: Any, x_scale: float
) -> Tensor:
    if is_eager() and _is_plain(x, positions):
        return _eager.add(x, spec, positions, start, axis, mask, x_scale)
    return _add_in_graph(x, spec, positions, start, axis, mask, x_scale)


@_quiet
def _add_in_graph(
    x: Tensor, spec: SinusoidSpec, positions: Any, start: Any, axis: int, mask: Any, x_scale: float
) -> Tensor:
    _arguments.check_x("x", x, spec.dim)
    rest = *_arguments.placement(positions, start), axis, _arguments.tensor("mask", mask), x_scale
    if is_exporting():
        return _traceable.add(x, spec.constants, *rest)
    return _ops.add(x, spec.text, *rest)


def turn(
    x: Tensor, spec: RopeSpec, by: str, places: Any, start: Any, axis: int, inverse: bool
) -> Tensor:
    """`by` names the argument that `places` came as."""
    if is_eager() and _is_plain(x, places):
        return _eager.turn(x, spec, by, places, start, axis, inverse, inverse)
    return _turn_in_graph({"x": x}, spec, by, places, start, axis, inverse)[0]


def turn_pair(
    q: Tensor,
    k: Tensor,
    spec: RopeSpec,
    by: str,
    places: Any,
    start: Any,
    axis: int,
    kept: dict[int, _eager.Bound] | None = None,
) -> tuple[Tensor, Tensor]:
    """`kept` is for `_eager.turn_pair`."""
    if is_eager():
        if _is_plain(q, places) and _is_plain(k, None):
            return _eager.turn_pair(q, k, spec, by, places, start, axis, kept)
        if _is_plain_training(q, k, places, start):
            q_turned, k_turned = _eager.turn_pair(q, k, spec, by, places, start, axis)
            rest = spec.text, by, places, None, start, axis, False, False
            return _ops.as_turn(q_turned, q, *rest), _ops.as_turn(k_turned, k, *rest)
    q, k = _turn_in_graph({"q": q, "k": k}, spec, by, places, start, axis, False)
    return q, k


@_quiet
def _turn_in_graph(
    xs: dict[str, Tensor], spec: RopeSpec, by: str, places: Any, start: Any, axis: int, undo: bool
) -> list[Tensor]:
    _arguments.check_heads(xs, spec.dim, axis)
    rest = by, *_arguments.placement(places, start, by), axis, undo, undo
    if is_exporting():
        return _traceable.turn(tuple(xs.values()), spec.constants, *rest)
    return [_ops.turn(x, spec.text, *rest) for x in xs.values()]


@_quiet
def shift(x: Tensor, spec: RopeSpec, by: Any, axis: int) -> Tensor:
    _arguments.check_x("x", x, spec.dim)
    if (distances := _arguments.tensor("by", by)) is None:
        raise TypeError("by is None; pass a number, or one for each token")
    if not distances.ndim:
        distances = distances.expand(TokenAxes(tuple(x.shape), axis).length)
    return turn(x, spec, "by", distances, 0, axis, False)


@_quiet
def add_learned(
    x: Tensor, weight: Tensor, positions: Any, start: Any, axis: int, mask: Any, x_scale: float
) -> Tensor:
    length, dim = weight.shape
    _arguments.check_x("x", x, dim)
    placed, starts, first = _arguments.placement(positions, start)
    rows = (_traceable if is_exporting() else _ops).learned_rows(
        x.detach(), length, placed, starts, first, axis, _arguments.tensor("mask", mask)
    )
    return _formulas.added_rows(x, weight, rows, x_scale)


def encode(positions: Any, dim: int, keywords: dict[str, Any]) -> Tensor:
    if is_eager() and _is_plain(positions, positions):
        return _eager.encode(positions, *_specs.of_keywords(dim, keywords))
    return _encode_in_graph(positions, dim, keywords)


def _as_constants(dim: int, keywords: dict[str, Any]) -> tuple[Any, ...]:
    spec, dtype = _specs.of_keywords(dim, keywords)
    return tuple(spec.constants), dtype


# This is `torch.compiler.assume_constant_result`, less the second that its imports take.
_as_constants._dynamo_marked_constant = True  # type: ignore[attr-defined]


@_quiet
def _encode_in_graph(positions: Any, dim: int, keywords: dict[str, Any]) -> Tensor:
    if (given := _arguments.tensor("positions", positions)) is None:
        raise TypeError("positions is None; pass a tensor of integers or real numbers")
    settled = {name: _arguments.settled(value) for name, value in keywords.items()}
    fields, dtype = _as_constants(_arguments.settled(dim), settled)
    constants = Constants(*fields)
    if is_exporting():
        return _traceable.encode(constants, given, dtype)
    return _ops.encode(given, constants.text, dtype)
