"""Keep pickles loading: those that name a private module of format 1, and those of modules."""

import importlib
import sys
import types
from typing import Any

#: Where format 1 says that the public functions, `Plan` and the tasks of Dask graphs live.
_FORMER = "_add", "_alibi", "_dask", "_dispatch", "_grid", "_rope", "_save", "_sinusoid", "_tokens"


class _Former(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        home = "sinpe_fast._inputs.tokens" if name == "check_mask" else "sinpe_fast"
        return getattr(importlib.import_module(home), name)


def keep_former_paths() -> None:
    sys.modules.update({f"sinpe_fast.{name}": _Former(f"sinpe_fast.{name}") for name in _FORMER})


class _ByName(types.ModuleType):
    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)


def pickle_by_name(name: str) -> None:
    """dill copies a module from outside site-packages, such as an editable install, whole.

    Hugging Face datasets ships and hashes functions with dill. One that mentions this
    package would take the thread pool along, and fail or miss its cache.
    """
    sys.modules[name].__class__ = _ByName
