"""Subclasses that change one module's forward, and survive copying, pickling and compiling."""

import inspect
import types
from collections.abc import Callable
from typing import Any

import torch

from . import stand_ins
from .stand_ins import APPLY, ROPES, Ropes

_MARK = "_sinpe_fast_original"
_patched: dict[type, type[torch.nn.Module]] = {}


def _body(kind: type[torch.nn.Module]) -> Any:
    return inspect.unwrap(kind.forward)


def applies(module: torch.nn.Module) -> bool:
    body = _body(type(module))
    names = body.__code__.co_names if isinstance(body, types.FunctionType) else ()
    return APPLY in names and APPLY in body.__globals__


def scope(kind: type[torch.nn.Module]) -> Any:
    """Return the globals in which a class's forward finds APPLY."""
    return _body(kind).__globals__


def _calling(function: Any, apply: Callable[..., object]) -> Any:
    """Copy a function, through its decorators, so that the copy finds `apply` under APPLY."""
    scope, cells = function.__globals__, function.__closure__
    attributes = dict(vars(function))
    if inner := attributes.get("__wrapped__"):
        attributes["__wrapped__"] = changed = _calling(inner, apply)
        cells = cells and tuple(
            types.CellType(changed) if c.cell_contents is inner else c for c in cells
        )
    else:
        # Drop `__name__`, or torch.compile would look globals up in the original module.
        scope = {name: value for name, value in scope.items() if name != "__name__"}
        scope[APPLY] = apply
    # The compiler files its work under the code object, so the copy has one of its own.
    code = function.__code__.replace()
    copy = types.FunctionType(code, scope, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__, copy.__doc__ = function.__kwdefaults__, function.__doc__
    vars(copy).update(attributes)
    return copy


def new_patched(original: type[torch.nn.Module]) -> object:
    """Return an empty patched module. Pickles name this, so its argument is a stored format."""
    return object.__new__(patched(original))


def _reduce(module: torch.nn.Module, protocol: int) -> tuple[object, ...]:
    return new_patched, (getattr(module, _MARK),), module.__getstate__()  # type: ignore[no-untyped-call]


def subclass(
    kind: type[torch.nn.Module], apply: Callable[..., object] | None
) -> type[torch.nn.Module]:
    """Subclass an attention module to call `apply`, or if that is None, a rotary module."""
    forward = _calling(kind.forward, apply) if apply else stand_ins.forward_like(kind.forward)
    members = {"forward": forward, "__reduce_ex__": _reduce, _MARK: kind}
    return type(kind.__name__, (kind,), members)  # transformers knows some layers by name


def patched(kind: type[torch.nn.Module]) -> type[torch.nn.Module]:
    if kind not in _patched:
        apply = None if stand_ins.is_rotary(kind) else stand_ins.apply_like(scope(kind)[APPLY])
        _patched[kind] = subclass(kind, apply)
    return _patched[kind]


def is_swapped(module: torch.nn.Module) -> bool:
    return _MARK in vars(type(module))


def swap(module: torch.nn.Module, kind: type[torch.nn.Module], portable: bool = False) -> None:
    if stand_ins.is_rotary(kind):
        setattr(module, ROPES, Ropes.of(module, portable))
    module.__class__ = kind


def restore(module: torch.nn.Module) -> None:
    vars(module).pop(ROPES, None)
    if is_swapped(module):
        module.__class__ = getattr(module, _MARK)
