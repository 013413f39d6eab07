"""Let threadpoolctl limit our threads, without importing it: that would double our start-up."""

import importlib.machinery
import importlib.util
import sys
from typing import Any

from .._version import __version__
from . import threads


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # before version 3.2
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "sinpe_fast"
        # threadpoolctl looks for a loaded library. Ours loads late or never, so name NumPy's.
        filename_prefixes = ("_multiarray_umath",)

        def get_num_threads(self) -> int:
            return threads.default_limit()[0]

        def set_num_threads(self, num_threads: int) -> None:
            threads.hold_to(num_threads)

        def get_version(self) -> str:
            return __version__

    threadpoolctl.register(Controller)


class _Watcher:
    """Finds nothing itself, but registers us once threadpoolctl has been imported."""

    def __init__(self) -> None:
        self._asking = False

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "threadpoolctl" or self._asking:
            return None
        self._asking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._asking = False
        if isinstance(getattr(spec, "loader", None), importlib.machinery.SourceFileLoader):
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: Any) -> None:
        super().exec_module(module)
        _register(module)


def install() -> None:
    if "threadpoolctl" in sys.modules:
        _register(sys.modules["threadpoolctl"])
    else:
        sys.meta_path.insert(0, _Watcher())
