"""Subclasses that change one module's forward, and survive copying, pickling and compiling."""

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

import torch

from ..._interop.torch_internals import MOVES_TENSORS
from . import stand_ins
from .edits import WATCH, Watch, record_of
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
    state = module.__getstate__()  # type: ignore[no-untyped-call]
    if WATCH in state:
        state[WATCH] = state[WATCH].record
    return new_patched, (getattr(module, _MARK),), state


def _rotary_members(kind: type[torch.nn.Module]) -> dict[str, Callable[..., object]]:
    def set_state(self: Any, state: dict[str, Any]) -> None:
        kind.__setstate__(self, state)  # type: ignore[no-untyped-call]
        setattr(self, WATCH, Watch(self, state.get(WATCH) or record_of(self)))  # format 4 had none

    def followed(name: str) -> Callable[..., object]:
        @functools.wraps(original := getattr(kind, name))
        def method(self: Any, *args: Any, **kwargs: Any) -> object:
            result = original(self, *args, **kwargs)
            # A new instance of this class has no watch, and runs the stock code.
            if not torch.compiler.is_compiling() and (watch := getattr(self, WATCH, None)):
                watch.follow(self)
            return result

        return method

    replacing = [name for name in ("register_buffer", MOVES_TENSORS) if hasattr(kind, name)]
    members = {"forward": stand_ins.forward_like(kind.forward), "__setstate__": set_state}
    return members | {name: followed(name) for name in replacing}


def subclass(
    kind: type[torch.nn.Module], apply: Callable[..., object] | None
) -> type[torch.nn.Module]:
    """Subclass an attention module to call `apply`, or if that is None, a rotary module."""
    own = {"forward": _calling(kind.forward, apply)} if apply else _rotary_members(kind)
    members = {**own, "__reduce_ex__": _reduce, _MARK: kind}
    return type(kind.__name__, (kind,), members)  # transformers knows some layers by name


def patched(kind: type[torch.nn.Module]) -> type[torch.nn.Module]:
    if kind not in _patched:
        apply = None if stand_ins.is_rotary(kind) else stand_ins.apply_like(scope(kind)[APPLY])
        _patched[kind] = subclass(kind, apply)
    return _patched[kind]


def is_swapped(module: torch.nn.Module) -> bool:
    return _MARK in vars(type(module))


def swap(
    module: torch.nn.Module, kind: type[torch.nn.Module], portable: bool | None = None
) -> None:
    if stand_ins.is_rotary(kind):
        setattr(module, ROPES, Ropes.of(module, portable))
        setattr(module, WATCH, Watch(module, record_of(module)))
    module.__class__ = kind


def restore(module: torch.nn.Module) -> None:
    for name in (ROPES, WATCH):
        vars(module).pop(name, None)
    if is_swapped(module):
        module.__class__ = getattr(module, _MARK)
