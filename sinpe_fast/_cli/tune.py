"""`sinpe-fast tune`"""

import argparse
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _costs, _dispatch, _profile, _threads, _timing
from .._add import add
from .._costs import Cost
from .._rope import Rope
from .._sinusoid import table

SUMMARY = "measure this machine, and save a profile for the dispatcher to follow"

_WIDTH = 256
_SMALL, _LARGE = 1 << 14, 1 << 20  # values, for the cost of a call and of a value
_THREAD_SIZES = [1 << power for power in range(23, 15, -1)]
_GAIN = 0.95  # threads must beat one thread by more than the noise
_SECONDS = 0.04


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reset", action="store_true", help="delete the profile instead")


def _job(backend: str, kernel: str, values: int) -> Callable[..., object]:
    rows = values // _WIDTH
    options: dict[str, Any] = {"backend": backend}
    if kernel in _costs.METHODS:
        options["method"] = kernel
        return functools.partial(table, rows, _WIDTH, **options)
    x = np.ones((rows // 16, 16, _WIDTH), np.float32)
    return functools.partial(add if kernel == "add" else Rope(_WIDTH), x, **options)


def _thread_values(backend: str, kernel: str) -> int:
    """Return half the size of the smallest job from which on two threads pay."""
    found = 0
    for values in _THREAD_SIZES:
        job = _job(backend, kernel, values)
        seconds = _timing.race({n: functools.partial(job, threads=n) for n in (1, 2)}, _SECONDS)
        if seconds[2] < _GAIN * seconds[1]:
            found = values // 2
        elif found:
            break
    return found or _THREAD_SIZES[0]  # larger jobs are too long for a thread to cost them much


def _measure(backend: str, kernel: str) -> Cost:
    jobs = {n: functools.partial(_job(backend, kernel, n), threads=1) for n in (_SMALL, _LARGE)}
    seconds = _timing.race(jobs, 4 * _SECONDS)
    per_value = max(seconds[_LARGE] - seconds[_SMALL], 0) / (_LARGE - _SMALL)
    per_call = max(seconds[_SMALL] - per_value * _SMALL, 0)
    share = _costs.BUILT_IN[backend][kernel].thread_values
    if share and _threads.cpu_count() > 1:
        share = _thread_values(backend, kernel)
    return Cost(round(per_call * 1e6, 2), round(per_value * 1e9, 4), share)


def run(arguments: argparse.Namespace) -> None:
    path = _profile.path()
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
    costs = {backend: dict(kernels) for backend, kernels in _costs.BUILT_IN.items()}
    print(f"{'':20}{'us per call':>12}{'ns per value':>14}  values that repay two threads")
    with _dispatch.following(_costs.always_threaded()):
        for backend in _dispatch.backends():
            for kernel in _costs.KERNELS:
                call, value, share = costs[backend][kernel] = _measure(backend, kernel)
                print(f"{backend:8}{kernel:12}{call:12.1f}{value:14.3f}  {2 * share or 'none'}")
    _profile.save(costs)
    print(f"saved {path}")
