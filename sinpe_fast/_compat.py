"""Keep pickles loading: those that name a private module of format 1, and those of modules."""

import importlib
import sys
import types
from typing import Any

#: The private modules that format 1 names. What it looks for there is now at the top...
_FORMER = "_add _alibi _dask _dispatch _grid _rope _rope_config _save _sinusoid _tokens"
#: ... but for these: a task of Dask graphs, and what dill's copy of `Rope.from_config` imports.
_PRIVATE = {"check_mask": "._inputs.placement", "read": "._configs"}


class _Former(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(importlib.import_module(f"sinpe_fast{_PRIVATE.get(name, '')}"), name)


def keep_former_paths() -> None:
    for name in _FORMER.split():
        sys.modules[f"sinpe_fast.{name}"] = _Former(f"sinpe_fast.{name}")


class _ByName(types.ModuleType):
    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)


def pickle_by_name(name: str) -> None:
    """dill copies a module from outside site-packages, such as an editable install, whole.

    Hugging Face datasets ships and hashes functions with dill. One that mentions this
    package would take the thread pool along, and fail or miss its cache.
    """
    sys.modules[name].__class__ = _ByName
