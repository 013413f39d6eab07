"""Let threadpoolctl limit our threads, without importing it: that would double our start-up."""

from types import ModuleType

from ..._interop.imports import after_import
from ..._version import __version__
from . import threads


def _register(threadpoolctl: ModuleType) -> None:
    if not hasattr(threadpoolctl, "register"):  # before version 3.2
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc,name-defined]
        user_api = internal_api = "sinpe_fast"
        # threadpoolctl looks for a loaded library. Ours loads late or never, so name NumPy's.
        filename_prefixes = ("_multiarray_umath",)

        def get_num_threads(self) -> int:
            return threads.default_limit().most

        def set_num_threads(self, num_threads: int) -> None:
            threads.hold_to(num_threads)

        def get_version(self) -> str:
            return __version__

    threadpoolctl.register(Controller)


def install() -> None:
    after_import("threadpoolctl", _register)
