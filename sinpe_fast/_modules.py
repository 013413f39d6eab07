"""Make a public module pickle by its name."""

import importlib
import sys
import types
from typing import Any


class _Module(types.ModuleType):
    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)


def pickle_by_name(name: str) -> None:
    """dill copies a module from outside site-packages, such as an editable install, whole.

    Hugging Face datasets ships and hashes functions with dill. One that mentions this
    package would take the thread pool along, and fail or miss its cache.
    """
    sys.modules[name].__class__ = _Module
