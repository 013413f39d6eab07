"""How many threads a call may use."""

import sys
from typing import Any, NamedTuple

from .._inputs import environment
from .._interop import tensors
from . import cores

_held_to: int | None = None  # by threadpoolctl
_ours, _openmps = map(environment.reader, ("SINPE_NUM_THREADS", "OMP_NUM_THREADS"))


class Request(NamedTuple):
    """The caller's execution keywords; None leaves one to the environment."""

    backend: str | None = None
    threads: int | None = None
    on_tensors: bool = False

    def on(self, source: Any, out: Any = None) -> "Request":
        """Return the request for a call with this input and this `out`."""
        has_tensor = tensors.is_tensor(source) or tensors.is_tensor(out)
        return Request(self.backend, self.threads, True) if has_tensor else self


def _in_worker() -> bool:
    # DataLoader workers are multiprocessing's; datasets uses its fork, multiprocess.
    for name in ("multiprocessing.process", "multiprocess.process"):
        parent_process = getattr(sys.modules.get(name), "parent_process", None)
        if parent_process is not None and parent_process() is not None:
            return True
    return False


def _surroundings() -> tuple[int, str]:
    if _in_worker():
        return 1, "being in a worker process"
    if (text := _openmps()) and (outermost := cores.positive_integer(text.split(",")[0])):
        return _within_cores(outermost, "OMP_NUM_THREADS")
    return _within_cores(cores.cgroup_quota() or sys.maxsize, "the cgroup's CPU quota")


def _within_cores(count: int, source: str) -> tuple[int, str]:
    cpus = cores.count()
    return (count, source) if count <= cpus else (cpus, "the CPUs available")


def hold_to(count: int) -> None:
    """Lower the default limit. threadpoolctl lifts that again by passing the former limit."""
    global _held_to
    _held_to = max(count, 1) if count < _surroundings()[0] else None


def default_limit() -> tuple[int, str]:
    found, held = _surroundings(), _held_to
    return (held, "threadpoolctl") if held is not None and held < found[0] else found


def limit(request: Request = Request()) -> tuple[int, str]:  # noqa: B008
    """Return the most threads to use right now, and what set that number."""
    if request.threads is not None:
        return _within_cores(request.threads, f"threads={request.threads}")
    if text := _ours().strip():
        if not (count := cores.positive_integer(text)):
            raise ValueError(f"SINPE_NUM_THREADS is {text!r}; unset it or use a positive integer")
        return _within_cores(count, "SINPE_NUM_THREADS")
    if request.on_tensors:
        return min(default_limit(), (sys.modules["torch"].get_num_threads(), "torch"))
    return default_limit()
