"""Check a module's arguments, and convert them to the tensors that a graph takes."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import array_api_compat.torch  # noqa: F401 (a fork during a later import would hang the child)
import numpy as np
import torch
from torch import Tensor

from .._inputs.placement import Placement, TokenAxes, axes_of, check_channels, names_of, read
from .._inputs.positions import as_reals
from .._interop import tensors, torch_internals
from .._portable.formulas import joined

_INTEGERS = int, torch.SymInt
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def quiet(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Silence `torch.jit.trace`'s warnings in a function, whose checks freeze no input."""

    @functools.wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if not torch_internals.is_jit_tracing():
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
    """Refuse a meta tensor as an argument. Call this only if x is not one."""
    if isinstance(value, Tensor) and value.is_meta:
        raise ValueError(
            f"{name} is on the meta device and the input is not; give {name} real values"
        )


def cpu_value(name: str, value: Any) -> Any:
    if not isinstance(value, Tensor) or value.is_cpu:
        return value
    refuse_meta(name, value)
    return value.cpu()


def on_cpu(placement: Placement) -> Placement:
    """Return the placement with its tensors where our checks can read them."""
    is_alone = placement.mask is None and type(placement.start) is int
    if is_alone and getattr(placement.positions, "is_cpu", True):
        return placement
    return placement.converted(cpu_value)


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in _leaves(item)]
    return [value]


def holds_tensors(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and any(isinstance(v, Tensor) for v in _leaves(value))


def _doubles(name: str, value: Any) -> Tensor:
    """Make a float64 tensor by addition. `torch.tensor` would recompile for each new value."""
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


def tensor(name: str, value: Any) -> Any:
    """Return positions, starts or a mask as a tensor. One start stays an integer."""
    if holds_tensors(value):
        value = joined(torch.stack, [torch.as_tensor(tensor(name, item)) for item in value], 0)
    if isinstance(value, Tensor):
        tensors.refuse_special(name, value)
        if name in ("mask", "start") and value.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                f"{name} requires gradients, and none flow to it; pass {name}.detach()"
            )
        is_flag = value.dtype == torch.bool and not value.ndim  # the kernels take it for an integer
        return value.long() if name == "start" and is_flag else value
    is_symbolic = torch.compiler.is_dynamo_compiling() or _holds_symbols(value)
    if is_symbolic and name == "start" and type(value) in _INTEGERS:
        return value
    if is_symbolic and value is not None:
        return _compiled(name, value)
    found = read(name, value)  # through NumPy, since torch would round reals to float32
    return found if isinstance(found, int) else torch.from_numpy(np.array(found, order="C"))


def factor(name: str, value: Any) -> Any:
    """Do as `tensor`, but leave a constant in NumPy, so that a graph need hold no float64."""
    is_constant = not (isinstance(value, Tensor) or holds_tensors(value) or _holds_symbols(value))
    if is_constant and not torch.compiler.is_dynamo_compiling():
        return read(name, as_reals(name, value))
    return tensor(name, value)


def placed(result: Tensor, given: Any) -> Tensor:
    """Move the encoding of a list or an array to torch's default device, as its factories do."""
    is_placed = isinstance(given, Tensor) or holds_tensors(given)
    return result if is_placed else result.to(torch.empty(0).device)


def _holds_symbols(value: Any) -> bool:
    return any(isinstance(leaf, (torch.SymInt, torch.SymFloat)) for leaf in _leaves(value))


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
