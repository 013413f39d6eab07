"""Run a callback when the program imports a library, without importing it ourselves."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType

Callback = Callable[[ModuleType], None]


class _Watcher:
    """An import hook that wraps one module's loader, so that the callback runs after it."""

    def __init__(self, name: str, callback: Callback) -> None:
        self._name, self._callback, self._asking = name, callback, False

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != self._name or self._asking:
            return None
        self._asking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._asking = False
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self._callback)
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, callback: Callback) -> None:
        super().__init__(name, path)
        self._callback = callback

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._callback(module)


def after_import(name: str, callback: Callback) -> None:
    """Pass a module to `callback` now if it is loaded, and otherwise as soon as it is."""
    if sys.modules.get(name):
        callback(importlib.import_module(name))  # which waits if another thread is importing it
    else:
        sys.meta_path.insert(0, _Watcher(name, callback))
