"""Import and compile backends one at a time, so that no fork or Ctrl-C leaves one half loaded."""

import functools
import importlib
import os
from _thread import RLock  # type: ignore[attr-defined, unused-ignore]
from collections.abc import Callable
from types import ModuleType

_LOADING = RLock()

if hasattr(os, "register_at_fork"):
    # A child forked in the middle would inherit Numba's own locks, held for ever.
    os.register_at_fork(
        before=_LOADING.acquire, after_in_parent=_LOADING.release, after_in_child=_LOADING.release
    )


def locked(load: Callable[[], None]) -> None:
    with _LOADING:
        load()


@functools.cache
def module(name: str) -> ModuleType:
    """Import on first use, to spare start-up. A fork in mid-import would hang the child."""
    with _LOADING:
        return importlib.import_module(name)


def uninterrupted(load: Callable[[], None]) -> None:
    """Load on another thread, so that Ctrl-C ends only the wait.

    A half-imported Numba stays broken for the life of the process.
    """
    outcome = module("queue").SimpleQueue()

    def work() -> None:
        try:
            locked(load)
            outcome.put(None)
        except BaseException as error:
            outcome.put(error)

    try:
        module("threading").Thread(target=work, name="sinpe_fast loader", daemon=False).start()
    except RuntimeError:  # out of threads, or the interpreter is exiting
        work()
    if (error := outcome.get()) is not None:
        raise error
