"""`sinpe-fast tune`"""

import argparse
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import Rope, add, backends, table
from .._compute.machine import cores
from .._compute.planning import costs, dispatch, profile
from .._compute.planning.costs import Cost
from . import report, timing

SUMMARY = "measure this machine, and save a profile for the dispatcher to follow"

_WIDTH = 256
_SMALL, _LARGE = 1 << 14, 1 << 20  # values, for the cost of a call and of a value
_THREAD_SIZES = [1 << power for power in range(23, 15, -1)]
_GAIN = 0.95  # threads must beat one thread by more than the noise
_SECONDS = 0.04
_IDLE_SHARE = 0.85


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reset", action="store_true", help="delete the profile instead")


def _cores() -> int:
    """Return how many cores the measurements use."""
    return min(2, cores.count(), cores.cgroup_quota() or 2)


def _check_idle() -> None:
    """Refuse a busy machine, where threads would seem useless and the profile would forbid them."""
    # One idle try in three is enough, since the measurements also take their best try.
    shares = (timing.share_of_cores(_cores(), 0.1) for _ in range(3))
    if all((share := found) < _IDLE_SHARE for found in shares):
        raise OSError(
            f"the machine is busy (this process got {share:.0%} of the CPU time it asked for), "
            "so no profile was saved; run tune again when it is idle"
        )


def _job(backend: str, kernel: str, values: int) -> Callable[..., object]:
    rows = values // _WIDTH
    options: dict[str, Any] = {"backend": backend}
    if kernel in costs.METHODS:
        options["method"] = kernel
        return functools.partial(table, rows, _WIDTH, **options)
    calls: dict[str, Callable[..., object]] = {"add": add, "rotate": Rope(_WIDTH)}
    x = np.ones((rows // 16, 16, _WIDTH), np.float32)
    return functools.partial(calls[kernel], x, **options)


def _thread_values(backend: str, kernel: str) -> int:
    """Return the values per thread in the smallest job that two threads make faster."""
    found = 0
    for values in _THREAD_SIZES:
        job = _job(backend, kernel, values)
        seconds = timing.race({n: functools.partial(job, threads=n) for n in (1, 2)}, _SECONDS)
        if seconds[2] < _GAIN * seconds[1]:
            found = values // 2
        elif found:
            break
    return found or _THREAD_SIZES[0]  # on a job larger than any tried, threads do little harm


def _measure(backend: str, kernel: str) -> Cost:
    jobs = {n: functools.partial(_job(backend, kernel, n), threads=1) for n in (_SMALL, _LARGE)}
    seconds = timing.race(jobs, 4 * _SECONDS)
    per_value = max(seconds[_LARGE] - seconds[_SMALL], 0) / (_LARGE - _SMALL)
    per_call = max(seconds[_SMALL] - per_value * _SMALL, 0)
    share = costs.BUILT_IN[backend][kernel].thread_values
    if share and _cores() > 1:
        share = _thread_values(backend, kernel)
    return Cost(round(per_call * 1e6, 2), round(per_value * 1e9, 4), share)


def run(arguments: argparse.Namespace) -> None:
    path = profile.path()
    if arguments.reset:
        path.unlink(missing_ok=True)
        print("the dispatcher now follows its built-in rule")
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OSError(
            f"cannot create {path.parent} ({error.strerror}), so the built-in rule stays; "
            "set SINPE_CACHE_DIR to a writable folder"
        ) from None
    found = {backend: dict(kernels) for backend, kernels in costs.BUILT_IN.items()}
    _check_idle()
    print(f"{'':20}{'us per call':>12}{'ns per value':>14}  values that repay two threads")
    with dispatch.following(costs.always_threaded()):
        for backend in backends():
            for kernel in costs.KERNELS:
                call, value, share = found[backend][kernel] = _measure(backend, kernel)
                _check_idle()
                print(f"{backend:8}{kernel:12}{call:12.1f}{value:14.3f}  {2 * share or 'none'}")
    profile.save(found)
    report.success(f"saved {path}")
