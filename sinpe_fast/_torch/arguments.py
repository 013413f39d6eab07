"""Check a module's arguments, and make of them the tensors that a graph takes."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch
from torch import Tensor

from .._inputs import arrays
from .._inputs.placement import Placement, TokenAxes, axes_of, check_channels, names_of
from .._inputs.positions import EXACT, as_numbers
from .._interop import tensors, torch_internals

_INTEGERS = int, torch.SymInt
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def quiet(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """`torch.jit.trace` warns of every constant and check of a shape. Ours freeze no input."""

    @functools.wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if not torch.jit.is_tracing():  # type: ignore[attr-defined,no-untyped-call]
            return function(*args, **kwargs)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
            return function(*args, **kwargs)

    return call


def check_each(
    xs: tuple[Any, ...], dim: int, placement: Placement, are_heads: bool
) -> list[TokenAxes]:
    """Check x, or q and k, and return the axes of each."""
    for name, x in zip(names_of(xs), xs, strict=True):
        if not isinstance(x, Tensor):
            kind = type(x).__name__
            raise TypeError(f"{name} must be a tensor, got {kind}; use torch.as_tensor({name})")
        tensors.refuse_special(name, x)
        check_channels(name, tuple(x.shape), dim, are_heads)
    return axes_of([tuple(x.shape) for x in xs], placement)


def refuse_meta(name: str, value: object) -> None:
    """Refuse an argument without values beside an x that has them."""
    if isinstance(value, Tensor) and value.is_meta:
        raise ValueError(f"{name} is on the meta device and x is not; give {name} real values")


def cpu_value(name: str, value: Any) -> Any:
    if not isinstance(value, Tensor) or value.is_cpu:
        return value
    refuse_meta(name, value)
    return value.cpu()


def on_cpu(placement: Placement) -> Placement:
    """Return the placement with its tensors where our checks can read them."""
    positions, start, mask = placement.positions, placement.start, placement.mask
    if mask is None and type(start) is int and getattr(positions, "is_cpu", True):
        return placement
    return Placement(
        cpu_value(placement.role.name, positions),
        cpu_value("start", start),
        cpu_value("mask", mask),
        placement.axis,
        placement.role,
    )


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in _leaves(item)]
    return [value]


def holds_tensors(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and any(isinstance(v, Tensor) for v in _leaves(value))


def _stacked(name: str, value: Any) -> Any:
    is_nested = holds_tensors(value)
    return (
        torch.stack([_stacked(name, item) for item in value]) if is_nested else tensor(name, value)
    )


def _doubles(name: str, value: Any) -> Tensor:
    """`torch.tensor` would tie a compiled graph to each real's value; arithmetic does not."""
    if isinstance(value, (list, tuple)):
        return torch.stack([_doubles(name, item) for item in value])
    if isinstance(value, int) and abs(value) > 2**53:
        raise ValueError(f"{name} holds an integer past 2**53; it must be at most that in size")
    return torch.add(torch.zeros((), dtype=torch.float64), value)


def _compiled(name: str, value: Any) -> Tensor:
    """Convert under the compiler, where Python's numbers may be symbols."""
    if isinstance(value, range):
        return torch.arange(value.start, value.stop, value.step)
    if isinstance(value, np.ndarray):
        return torch.as_tensor(value)
    if all(isinstance(leaf, _INTEGERS) for leaf in _leaves(value)):
        return torch.tensor(value)
    if all(isinstance(leaf, (*_INTEGERS, float, torch.SymFloat)) for leaf in _leaves(value)):
        return _doubles(name, value)
    return torch.as_tensor(np.array(value))


def tensor(name: str, value: Any) -> Tensor | None:
    if value is None:
        return None
    if holds_tensors(value):
        value = _stacked(name, value)
    if isinstance(value, Tensor):
        tensors.refuse_special(name, value)
        if name in ("mask", "start") and value.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                f"{name} requires gradients, and none flow to it; pass {name}.detach()"
            )
        return value
    if torch.compiler.is_compiling():
        return _compiled(name, value)
    # Through NumPy, since torch would round a list of reals to float32.
    array = (arrays.as_array if name == "mask" else as_numbers)(name, value)
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))


def required(name: str, value: Any) -> Tensor:
    if (given := tensor(name, value)) is None:
        raise TypeError(f"{name} is None; pass a tensor of integers or real numbers")
    return given


def as_tensors(placement: Placement) -> Placement:
    """Return the placement as a graph holds it: in tensors, but for a start that is an integer."""
    positions, start = tensor(placement.role.name, placement.positions), placement.start
    if not isinstance(start, _INTEGERS) or isinstance(start, bool):
        start = 0 if start is None else tensor("start", start)
    elif type(start) is int and not torch.compiler.is_compiling():  # the operators take 64 bits
        EXACT.check_run(start, 1)
    return Placement(
        positions, start, tensor("mask", placement.mask), placement.axis, placement.role
    )


def flattened(placement: Placement) -> tuple[Tensor | None, Tensor | None, int, int]:
    """Return the operators' `positions`, `starts`, `start` and `axis`."""
    if isinstance(placement.start, Tensor):
        return placement.positions, placement.start, 0, placement.axis
    return placement.positions, None, placement.start, placement.axis


def is_known(condition: Any) -> bool:
    """Return whether a condition on lengths holds whatever values their symbols take."""
    if isinstance(condition, Tensor):  # torch.jit.trace follows a length as a tensor
        return bool(condition)
    return condition is True or (
        torch.compiler.is_compiling() and torch_internals.is_statically_true(condition)
    )


def settled(value: Any) -> Any:
    """Tie a compiled graph to a setting's value, where the compiler has made a symbol of it."""
    if not torch.compiler.is_compiling() or isinstance(value, bool):
        return value
    if isinstance(value, (list, tuple)):
        return [settled(item) for item in value]
    if isinstance(value, dict):
        return {name: settled(item) for name, item in value.items()}
    if isinstance(value, (*_INTEGERS, float, torch.SymFloat)):
        return torch_internals.guard_scalar(value)
    is_symbolic = isinstance(value, np.ndarray) and torch.compiler.is_dynamo_compiling()
    if is_symbolic or isinstance(value, Tensor):
        raise TypeError("a setting is an array, which a graph would freeze; pass a list")
    return value
