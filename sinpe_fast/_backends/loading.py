"""Import and compile backends one at a time, where neither a fork nor Ctrl-C can cut in."""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

_LOADING = threading.RLock()

if hasattr(os, "register_at_fork"):
    # A child forked in the middle would inherit Numba's own locks, held for ever.
    os.register_at_fork(
        before=_LOADING.acquire, after_in_parent=_LOADING.release, after_in_child=_LOADING.release
    )


def locked(load: Callable[[], None]) -> None:
    with _LOADING:
        load()


def uninterrupted(load: Callable[[], None]) -> None:
    """Load on another thread, so that Ctrl-C ends only the wait.

    A half-imported Numba stays broken for the life of the process.
    """
    outcome: SimpleQueue[Any] = SimpleQueue()

    def work() -> None:
        try:
            locked(load)
            outcome.put(None)
        except BaseException as error:
            outcome.put(error)

    try:
        threading.Thread(target=work, name="sinpe_fast loader", daemon=False).start()
    except RuntimeError:  # out of threads, or the interpreter is exiting
        work()
    if (error := outcome.get()) is not None:
        raise error
