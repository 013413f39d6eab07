"""How many threads a call may use."""

import os
import sys
from typing import NamedTuple

from ..._inputs.execution import Execution
from . import cores

_UNSET = Execution("auto", None)
_held_to: int | None = None  # by threadpoolctl


class Limit(NamedTuple):
    most: int
    source: str  # what set that number


def _in_worker() -> bool:
    # DataLoader workers are multiprocessing's; datasets uses its fork, multiprocess.
    for name in ("multiprocessing.process", "multiprocess.process"):
        parent_process = getattr(sys.modules.get(name), "parent_process", None)
        if parent_process is not None and parent_process() is not None:
            return True
    return False


def _surroundings() -> Limit:
    if _in_worker():
        return Limit(1, "being in a worker process")
    text = os.environ.get("OMP_NUM_THREADS")
    if text and (outermost := cores.positive_integer(text.split(",")[0])):
        return _within_cores(outermost, "OMP_NUM_THREADS")
    return _within_cores(cores.cgroup_quota() or sys.maxsize, "the cgroup's CPU quota")


def _within_cores(count: int, source: str) -> Limit:
    cpus = cores.count()
    return Limit(count, source) if count <= cpus else Limit(cpus, "the CPUs available")


def hold_to(count: int) -> None:
    """Lower the default limit. threadpoolctl lifts that again by passing the former limit."""
    global _held_to
    _held_to = max(count, 1) if count < _surroundings().most else None


def held_to() -> int | None:
    return _held_to


def default_limit() -> Limit:
    found, held = _surroundings(), _held_to
    return Limit(held, "threadpoolctl") if held is not None and held < found.most else found


def limit(execution: Execution = _UNSET) -> Limit:
    """Return the most threads to use right now."""
    if execution.threads is not None:
        return _within_cores(execution.threads, f"threads={execution.threads}")
    if text := os.environ.get("SINPE_NUM_THREADS", "").strip():
        if not (count := cores.positive_integer(text)):
            raise ValueError(f"SINPE_NUM_THREADS is {text!r}; unset it or use a positive integer")
        return _within_cores(count, "SINPE_NUM_THREADS")
    if execution.on_tensors:
        return min(default_limit(), Limit(sys.modules["torch"].get_num_threads(), "torch"))
    return default_limit()
