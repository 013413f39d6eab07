"""Borrow torch's own threads for a sweep over tensors.

They spin for a while after each of torch's operations. So they start within microseconds, where a
helper of ours would have to wake, and then to compete with them for a core.
"""

import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from .._backends.contract import Team
from . import torch_internals

_FORKED_WITHOUT_EXEC = 0x40  # among the flags of a Linux process
_SOFT_PAUSE = 1
_IMPORTER = os.getpid()
_Mode = ctypes.c_uint64 * 16  # larger than any platform's fenv_t
_Index = ctypes.c_int64
_Body = ctypes.CFUNCTYPE(None, _Index, _Index, ctypes.c_void_p)
_Loop = ctypes.CFUNCTYPE(ctypes.c_int32, _Index, _Index, _Index, _Body, ctypes.c_void_p)


class _OwnTeam(threading.local):
    """OpenMP gives each thread a team of its own."""

    was_borrowed = False
    modes: dict[int, object] | None = None  # each member's floating-point mode, during a fork


_team = _OwnTeam()
#: Call this before each use of the calling thread's team.
note_borrowing = functools.partial(setattr, _team, "was_borrowed", True)


def _was_forked() -> bool:
    """Return whether this process is a fork, even one made before this module was imported."""
    flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
    return bool(int(flags) & _FORKED_WITHOUT_EXEC)


def _on_each_member(library: ctypes.CDLL, function: Callable[[int], object]) -> None:
    """Have each thread of the team call a function on its own number.

    That is not the loop's index, since a team that is short of threads deals several to each.
    """
    body = _Body(lambda *_: function(library.omp_get_thread_num()))
    was_dynamic = library.omp_get_dynamic()
    library.omp_set_dynamic(0)  # or OpenMP could leave members out
    try:
        _Loop(_find_loop())(0, sys.modules["torch"].get_num_threads(), 1, body, None)
    finally:
        library.omp_set_dynamic(was_dynamic)


def _stop_team(library: ctypes.CDLL) -> None:
    """End OpenMP's threads before a fork. If we started them, the child would hang through us."""
    modes: dict[int, object] = {}

    def save(member: int) -> None:
        library.fegetenv(mode := _Mode())
        modes[member] = mode

    _team.modes = modes
    if _team.was_borrowed and parallel_for():
        _on_each_member(library, save)
        library.omp_pause_resource_all(_SOFT_PAUSE)


def _restart_team(library: ctypes.CDLL) -> None:
    """Start the threads again after a fork, each in the floating-point mode that it had."""
    if modes := _team.modes:
        _on_each_member(library, lambda member: member in modes and library.fesetenv(modes[member]))


@functools.cache
def _find_loop() -> int:
    try:
        if _was_forked():
            return 0
        library = ctypes.CDLL(torch_internals.library_path())
        loop, *_ = library.torch_parallel_for, library.omp_pause_resource_all, library.fegetenv
    except (OSError, AttributeError, IndexError, ValueError):  # not Linux, or torch 2.9
        return 0
    os.register_at_fork(
        before=lambda: _stop_team(library), after_in_parent=lambda: _restart_team(library)
    )
    return ctypes.cast(loop, ctypes.c_void_p).value or 0


def parallel_for() -> int:
    """Return the address of the parallel loop in torch's stable C interface, or 0.

    A forked child gets none: GNU OpenMP hangs there if the parent had threads.
    """
    return _find_loop() if os.getpid() == _IMPORTER else 0


def borrow(count: int) -> Team | None:
    """Return so many threads for the kernels, if they can be had now."""
    if count <= 1 or not (loop := parallel_for()) or count > sys.modules["torch"].get_num_threads():
        return None
    note_borrowing()
    return Team(loop, count)
