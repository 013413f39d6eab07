"""Compute in IEEE's default mode, whatever mode the calling thread is in.

Each thread has a rounding direction, and may flush subnormals to zero, as after
`torch.set_flush_denormal(True)`. Either changes the bits of every backend, and of Python's floats.
Tracing by torch.compile would change them too, so the same wrapper hides a call from it.
"""

import contextlib
import ctypes
import functools
import sys
from collections.abc import Callable, Iterator
from typing import TypeVar, cast

from .torch_internals import DYNAMO, hidden_from_dynamo, is_dynamo_watching

Function = TypeVar("Function", bound=Callable[..., object])

# These are variables so that Python cannot fold the test below. All are exact in any mode.
_ONE, _TINY = 1.0, sys.float_info.epsilon / 8
_LEAST, _ABOVE_LEAST = sys.float_info.min, sys.float_info.min * 1.5


def has_default_floats() -> bool:
    """Return whether this thread rounds to nearest and keeps subnormals."""
    return _ONE + _TINY == _ONE - _TINY and _ABOVE_LEAST - _LEAST != 0.0


def is_standard() -> bool:
    return (DYNAMO not in sys.modules or not is_dynamo_watching()) and has_default_floats()


@functools.cache
def _c_library() -> tuple[ctypes.PyDLL, Callable[[], object], Callable[[], object]]:
    """Return the library, a function that sets the default mode, and the type of a saved mode."""
    saved = ctypes.c_uint64 * 16  # larger than any platform's fenv_t
    if sys.platform == "win32":
        library = ctypes.PyDLL("ucrtbase")
        return library, lambda: library._controlfp(0, 0x03000300), saved  # _MCW_DN | _MCW_RC
    library = ctypes.PyDLL(None)
    default = library._FE_DFL_ENV if sys.platform == "darwin" else ctypes.c_void_p(-1)
    return library, lambda: library.fesetenv(default), saved


@contextlib.contextmanager
def default_floats() -> Iterator[None]:
    """Switch the thread to the default mode for a while, if it is in another."""
    if has_default_floats():
        yield
        return
    library, set_default, saved = _c_library()
    library.fegetenv(callers := saved())
    try:
        set_default()
        if not has_default_floats():
            raise RuntimeError(
                "this thread flushes subnormals or does not round to nearest, and sinpe_fast "
                "cannot undo that on this platform; restore the default mode before the call"
            )
        yield
    finally:
        library.fesetenv(callers)


def _switch_and_call(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> object:
    with default_floats():
        return function(*args, **kwargs)


def in_standard_mode(function: Function) -> Function:
    """Make a function run in the default mode, and leave the caller's as it was."""

    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> object:
        if is_standard():
            return function(*args, **kwargs)
        if DYNAMO in sys.modules and is_dynamo_watching():  # it would turn NumPy into torch
            return hidden_from_dynamo(_switch_and_call)(function, args, kwargs)
        return _switch_and_call(function, args, kwargs)

    return cast(Function, call)
