"""Choose who runs a job: the backend, the kernel and the number of threads.

Every choice gives the same bits, so only the estimated time counts.
"""

import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

from . import _checks, _costs, _profile, _threads
from ._backends import contract, registry

BACKEND_CHOICES = ("auto", *registry.NAMES)
METHOD_CHOICES = ("auto", *_costs.METHODS)

Function = TypeVar("Function", bound=Callable[..., Any])


class Request(NamedTuple):
    """The caller's execution keywords; None leaves one to the environment."""

    backend: str | None = None
    threads: int | None = None


class Plan(NamedTuple):
    """How a table would be computed, and why."""

    backend: str
    method: str
    isa: str
    threads: int
    reason: str


class Route(NamedTuple):
    backend: str
    kernel: str
    run: Callable[..., None]
    most_threads: int  # that the job's size repays
    reason: str

    def threads(self, request: Request) -> int:
        if self.most_threads == 1:
            return 1
        return min(self.most_threads, _threads.limit(request.threads)[0])


# The (kernel, element) jobs that Numba has compiled. The two methods are one compile.
_warm: set[tuple[str, int]] = set()
_warned = False
_caches: list[Any] = []
_rule: tuple[_costs.Costs, str] | None = None  # the costs in force, and their source


def remembered(function: Function) -> Function:
    """Cache a function of the dispatcher's choices until those may have changed."""
    _caches.append(functools.lru_cache(maxsize=1024)(function))
    return cast(Function, _caches[-1])


def forget() -> None:
    for cache in _caches:
        cache.cache_clear()


def backends() -> tuple[str, ...]:
    """Return the names of the usable backends. To find out, this imports Numba."""
    return tuple(name for name in registry.NAMES if not isinstance(registry.probe(name), str))


def rule() -> tuple[_costs.Costs, str]:
    global _rule
    if _rule is None:
        _rule = _profile.load()
    return _rule


@contextlib.contextmanager
def following(costs: _costs.Costs) -> Iterator[None]:
    """Dispatch by other costs for a while, in the whole process. This is for measurement."""
    global _rule
    before, _rule = _rule, (costs, "a rule set for measurement")
    forget()
    try:
        yield
    finally:
        _rule = before
        forget()


def _warn_once(message: str) -> None:
    global _warned
    if not _warned:
        _warned = True
        warnings.warn(f"sinpe_fast is running slower: {message}", RuntimeWarning, stacklevel=2)


def _kernels_for(task: str, element: int) -> tuple[str, ...]:
    if task != "auto":
        return (task,)
    # In float64 the recurrence has other bits, so it must be asked for.
    return ("direct",) if element == contract.FLOAT64 else ("recurrence", "direct")


@remembered
def _route(task: str, element: int, size_class: int, backend: str) -> Route:
    """Route a job of 2^(size_class - 1) values or a little more."""
    costs, source = rule()
    values = (1 << min(size_class, 64)) >> 1

    def most_threads(name: str, kernel: str) -> int:
        share = costs[name][kernel].thread_values
        return max(1, values // share) if share else 1

    def microseconds(candidate: tuple[str, str]) -> float:
        name, kernel = candidate
        cost = costs[name][kernel]
        threads = min(most_threads(name, kernel), _threads.cpu_count())
        cold = name == "numba" and (kernel, element) not in _warm
        return cost.call_us + values * cost.value_ns / 1e3 / threads + cold * _costs.NUMBA_START_US

    if backend not in BACKEND_CHOICES:
        _checks.choice("SINPE_BACKEND", backend, BACKEND_CHOICES)
    names = registry.NAMES if backend == "auto" else (backend,)
    candidates = [(name, kernel) for name in names for kernel in _kernels_for(task, element)]
    missing: dict[str, str] = {}
    for name, kernel in sorted(candidates, key=microseconds):
        if isinstance(outcome := registry.probe(name), str):
            missing[name] = outcome
            continue
        if "cython" in missing:
            _warn_once(missing["cython"])
        if backend == "auto":
            reason = f"{source} expects {name} to finish first, start-up included"
            reason += "".join(f"; {other} is unusable" for other in missing)
        else:
            reason = f"{name} was asked for, and {source} sets the rest"
        run = getattr(outcome.kernels, kernel)
        return Route(name, kernel, run, most_threads(name, kernel), reason)
    raise ImportError(missing[backend])


# Asking os.environ for an unset name raises and catches twice, which takes a fifth of a small
# call. Where the dict behind it can be seen, look there first.
_ENVIRON = os.environ
_RAW_ENVIRON = getattr(_ENVIRON, "_data", _ENVIRON)
_RAW_NAME = getattr(_ENVIRON, "encodekey", str)("SINPE_BACKEND")


def default_backend() -> str:
    if _RAW_NAME not in _RAW_ENVIRON and os.environ is _ENVIRON:
        return "auto"
    return os.environ.get("SINPE_BACKEND") or "auto"


def route(task: str, element: int, values: int, request: Request) -> Route:
    """Route a job that is about to run. `task` is a kernel, or "auto" for either method."""
    chosen = _route(task, element, values.bit_length(), request.backend or default_backend())
    if chosen.backend == "numba" and (chosen.kernel, element) not in _warm:
        compiled = _costs.METHODS if chosen.kernel in _costs.METHODS else (chosen.kernel,)
        _warm.update((kernel, element) for kernel in compiled)
        forget()
    return chosen


def copy_threads(values: int, request: Request) -> int:
    """Return the threads for a NumPy copy, which moves memory as the `add` kernel does."""
    share = rule()[0]["cython"]["add"].thread_values
    most = values // share if share else 1
    return min(most, _threads.limit(request.threads)[0]) if most > 1 else 1


def plan(method: str, element: int, rows: int, dim: int, request: Request) -> Plan:
    """Describe the route of a table without taking it."""
    task = table_task(method, rows)
    size_class = (rows * dim).bit_length()
    chosen = _route(task, element, size_class, request.backend or default_backend())
    if method != "auto":
        why_method = f"{method} was asked for"
    elif chosen.kernel == "recurrence":
        why_method = "the guarded recurrence is the faster method for consecutive positions"
    elif element == contract.FLOAT64:
        why_method = "only direct evaluation is exact in float64"
    else:
        why_method = "the table is too small for the recurrence to pay"
    most, source = _threads.limit(request.threads)
    threads = max(1, min(chosen.most_threads, most, rows))
    why_threads = f"threads are limited by {source if threads == most else 'the size of the job'}"
    isa = registry.load(chosen.backend).isa
    reason = "; ".join((chosen.reason, why_method, why_threads))
    return Plan(chosen.backend, chosen.kernel, isa, threads, reason)


def check_method(method: Any) -> None:
    if method not in METHOD_CHOICES:
        _checks.choice("method", method, METHOD_CHOICES)


def table_task(method: str, rows: int) -> str:
    return "direct" if method == "auto" and rows <= 2 else method
