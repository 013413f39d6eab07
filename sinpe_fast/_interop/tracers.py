"""Recognise JAX's tracers, without importing JAX."""

import sys
from collections.abc import Mapping


def _holds(value: object, kind: type) -> bool:
    waiting, seen = [value], set()  # a bad argument may be nested deeply, or hold itself
    while waiting:
        if isinstance(item := waiting.pop(), kind):
            return True
        if isinstance(item, list | tuple) and id(item) not in seen:
            seen.add(id(item))
            waiting += item
    return False


def refuse(arguments: Mapping[str, object]) -> None:
    """Raise for the first of a call's arguments that is a tracer, or a list with one."""
    if (tracer := getattr(sys.modules.get("jax.core"), "Tracer", None)) is None:
        return
    for name, value in arguments.items():
        if _holds(value, tracer):
            raise TypeError(
                f"{name} is traced by JAX, as under jax.jit, jax.grad or jax.vmap, and has no "
                "values to read; make a table from concrete values and use it as a constant, mark "
                "a size or a setting as static, or make this call through jax.pure_callback"
            ) from None
