"""Keep the memory of a few large results after they are freed, and reuse it for new ones.

The system zeroes each new page, which takes a third to a half of a large call's time.
"""

import contextlib
import ctypes
import functools
import os
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._backends.contract import Array

_HUGE_PAGE = 2 << 20
_MADV_FREE = {"linux": 8, "darwin": 5}.get(sys.platform)
_MOST_BLOCKS, _DEFAULT_MIB = 4, 512

if _MADV_FREE:
    import resource

# A lease may end in any thread at any moment, so this has no lock. A block belongs to whoever
# pops it.
_idle: deque[Array] = deque(maxlen=_MOST_BLOCKS)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # a child would copy each page it wrote


def _is_limited() -> bool:
    """Return whether the process has a memory limit, which idle blocks would use up."""
    kinds = resource.RLIMIT_AS, resource.RLIMIT_DATA
    return any(resource.getrlimit(kind)[0] != resource.RLIM_INFINITY for kind in kinds)


def _most_bytes() -> int:
    text = os.environ.get("SINPE_KEEP_MIB", "").strip() or str(_DEFAULT_MIB)
    if not (text.isascii() and text.isdigit()):
        raise ValueError(f"SINPE_KEEP_MIB is {text!r}; unset it, or use 0 or a positive integer")
    return int(text) << 20 if _MADV_FREE and not _is_limited() else 0


@functools.cache
def _madvise() -> Any:
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    return prototype(("madvise", ctypes.CDLL(None)))


def _trim(most: int) -> None:
    with contextlib.suppress(IndexError, RuntimeError):  # another thread is changing `_idle`
        while sum(block.nbytes for block in _idle.copy()) > most:
            _idle.popleft()


class _Lease:
    """The base of a result. Every view and tensor of it holds this, so it outlives them all."""

    is_recycled = True  # `tensors.wrap` asks this

    def __init__(self, block: Array, nbytes: int) -> None:
        self.__array_interface__ = block[:nbytes].__array_interface__
        self._block = block

    def __reduce__(self) -> Any:
        raise TypeError("a result's memory has one owner; copy the array instead")

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if is_exiting():  # then this module's globals may be gone
            return
        with contextlib.suppress(Exception):  # `take` reports a bad setting
            block, address = self._block, self.__array_interface__["data"][0]
            most = _most_bytes()
            # The system may take marked pages back whenever it needs them, until the next write.
            if block.nbytes <= most and not _madvise()(address, block.nbytes, _MADV_FREE):
                _idle.append(block)
                _trim(most)


def _new_block(nbytes: int) -> Array:
    """Return whole huge pages. The slack around them is never touched, so costs nothing.

    NumPy asks for huge pages, but the ragged ends of its block get small ones, and those
    512 faults take as long as the whole rest of a 32 MiB table.
    """
    size = nbytes + -nbytes % _HUGE_PAGE
    try:
        memory = np.empty(size + _HUGE_PAGE, np.uint8)
    except MemoryError:  # a system that does not overcommit counts idle blocks too
        _idle.clear()
        memory = np.empty(size + _HUGE_PAGE, np.uint8)
    return memory[-memory.ctypes.data % _HUGE_PAGE :][:size]


def _idle_block(nbytes: int) -> Array | None:
    with contextlib.suppress(IndexError):
        for _ in range(len(_idle)):
            if nbytes <= (block := _idle.pop()).nbytes <= 2 * nbytes:
                return block
            _idle.appendleft(block)
    return None


def take(nbytes: int) -> Array:
    """Return bytes that start on a huge page, and that nothing else refers to."""
    _trim(_most_bytes())
    block = _idle_block(nbytes)
    return np.asarray(_Lease(_new_block(nbytes) if block is None else block, nbytes))
