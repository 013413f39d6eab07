"""Recognise JAX's tracers, without importing JAX."""

import sys
from collections.abc import Mapping


def holds(value: object) -> bool:
    """Return whether a value is a tracer or a symbolic length, or a list with one."""
    if (kind := getattr(sys.modules.get("jax.core"), "Tracer", None)) is None:
        return False
    is_symbolic = getattr(sys.modules.get("jax.export"), "is_symbolic_dim", lambda _: False)
    waiting, seen = [value], set()  # a bad argument may be nested deeply, or hold itself
    while waiting:
        if isinstance(item := waiting.pop(), kind) or is_symbolic(item):
            return True
        if isinstance(item, list | tuple) and id(item) not in seen:
            seen.add(id(item))
            waiting += item
    return False


def refuse(arguments: Mapping[str, object]) -> None:
    """Raise for the first of a call's arguments that holds a tracer."""
    for name, value in arguments.items():
        if holds(value):
            raise TypeError(
                f"{name} is traced by JAX, as under jax.jit, jax.grad or jax.vmap, and has no "
                "values to read; use the functions of sinpe_fast.portable, mark a size or a "
                "setting as static, or make this call through jax.pure_callback"
            ) from None
