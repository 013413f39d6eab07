"""Borrow torch's own threads for a sweep over tensors.

They spin for a while after each of torch's operations. So they start within microseconds, where a
helper of ours would have to wake, and then to compete with them for a core.
"""

import ctypes
import functools
import os
from pathlib import Path

from . import torch_internals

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
        library = ctypes.CDLL(torch_internals.library_path())
        loop, pause = library.torch_parallel_for, library.omp_pause_resource_all
    except (OSError, AttributeError, IndexError, ValueError):  # not Linux, or torch 2.9
        return 0
    # We may be the first to start the threads, and must not be why a child hangs in torch.
    os.register_at_fork(before=lambda: parallel_for() and pause(_SOFT_PAUSE))
    return ctypes.cast(loop, ctypes.c_void_p).value or 0


def parallel_for() -> int:
    """Return the address of the parallel loop in torch's stable C interface, or 0.

    A forked child gets none: GNU OpenMP hangs there if the parent had threads.
    """
    return _find_loop() if os.getpid() == _IMPORTER else 0
