"""What every public function and module needs."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TypeVar, cast

from .._inputs import checks
from .._interop import tracers
from .._interop.float_mode import in_standard_mode, is_standard

Function = TypeVar("Function", bound=Callable[..., object])


def public(function: Function) -> Function:
    """Run a function in the standard floating-point mode. Explain a wrong keyword or a tracer."""
    switching = in_standard_mode(function)
    parameters = list(inspect.signature(function).parameters)
    keywords = [name for name in parameters if name not in ("self", "cls")]
    title = function.__qualname__.removesuffix(".__init__").removesuffix(".__call__")

    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> object:
        try:
            return function(*args, **kwargs) if is_standard() else switching(*args, **kwargs)
        except (TypeError, ValueError):
            if not (unknown := [key for key in kwargs if key not in keywords]):
                # A JAX tracer always makes the call fail, so we look for one only now.
                tracers.refuse(dict(zip(parameters, args, strict=False)) | kwargs)
                raise
        hint = checks.alternatives(unknown[0], keywords)
        raise TypeError(f"{title}() got an unknown keyword {unknown[0]!r}{hint}")

    call.__module__ = call.__module__.partition("._")[0]  # so pickles name no private file
    return cast(Function, call)


def public_constructor(function: Function) -> Function:
    """Do as `public`, for a function under `@classmethod`.

    dill and cloudpickle copy a function's code unless its qualified name leads back to it.
    """
    call = public(function)
    call.__qualname__ += ".__func__"
    return call


class _PublicModule(ModuleType):
    def __dir__(self) -> list[str]:
        return list(self.__all__)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the module by name. dill would copy an editable install whole.

        Hugging Face datasets pickles and hashes functions with dill. A function that mentions
        this package would take the thread pool along, and fail or miss its cache.
        """
        return importlib.import_module, (self.__name__,)


def public_module(name: str) -> None:
    """Make a module show only its `__all__`, and be pickled by its name."""
    sys.modules[name].__class__ = _PublicModule
