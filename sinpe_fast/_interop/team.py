"""Borrow torch's own threads for a module's sweep.

They spin for a while after each of torch's operations. So they start within microseconds, where a
helper of ours would have to wake, and then to compete with them for a core.
"""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path

from .._engine import dispatch, threads

_THREAD_VALUES = 1 << 16  # fewer do not repay passing the table to another core
_FORKED_WITHOUT_EXEC = 0x40  # among the flags of a Linux process
_SOFT_PAUSE = 1
_IMPORTER = os.getpid()


def _was_forked() -> bool:
    """See a fork that came before this module was imported."""
    flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
    return bool(int(flags) & _FORKED_WITHOUT_EXEC)


@functools.cache
def _find_loop() -> int:
    try:
        if _was_forked():
            return 0
        library = ctypes.CDLL(sys.modules["torch"]._C.__file__)
        loop, pause = library.torch_parallel_for, library.omp_pause_resource_all
    except (OSError, AttributeError, IndexError, ValueError):
        return 0
    # We may be the first to start the threads, and must not be why a child hangs in torch.
    os.register_at_fork(
        before=lambda: parallel_for() and pause(_SOFT_PAUSE), after_in_child=dispatch.forget
    )
    return ctypes.cast(loop, ctypes.c_void_p).value or 0


def parallel_for() -> int:
    """Return the address of the parallel loop in torch's stable C interface, or 0.

    A forked child gets none: GNU OpenMP hangs there if the parent had threads.
    """
    return _find_loop() if os.getpid() == _IMPORTER else 0


def counter(values: int, request: threads.Request, repays_pool: bool) -> Callable[[], int] | None:
    """Return None for a job that takes one thread, or else a function that counts its threads.

    The count is 0 where torch's threads cannot be had, and ours are worth waking.
    """
    most = min(values // _THREAD_VALUES, request.threads or values)
    torchs_count = sys.modules["torch"].get_num_threads

    def count() -> int:
        wanted = min(most, threads.limit(request)[0])
        if wanted == 1 or (parallel_for() and wanted <= torchs_count()):
            return wanted
        return 0 if repays_pool else 1

    return count if most > 1 else None
