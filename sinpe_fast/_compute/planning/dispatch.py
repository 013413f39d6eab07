"""Choose who runs a job: the backend, the kernel and the number of threads.

Every choice gives the same bits, so only the estimated time counts.
"""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias, get_args

from ... import _caches
from ..._backends import contract, registry
from ..._inputs import checks
from ..._inputs.execution import BACKEND_CHOICES
from ..machine import cores
from . import costs, profile
from .costs import Costs

Method: TypeAlias = Literal["auto", "direct", "recurrence"]
METHOD_CHOICES = get_args(Method)

STREAM_BYTES = 32 << 20  # a smaller result may stay in the cache for whoever reads it next


class Kernel(NamedTuple):
    """The kernel of one backend that was chosen for a job."""

    backend: str
    build: registry.Build
    name: str
    run: Callable[..., None]
    most_threads: int  # more would not make a job of this size faster
    reason: str

    def streams(self, nbytes: int) -> bool:
        """Return whether a result of this size is written past the cache."""
        return self.backend == "cython" and nbytes >= STREAM_BYTES

    def writing(self, nbytes: int) -> Callable[..., None]:
        """Return the kernel for pieces of a result of this size."""
        if self.streams(nbytes):
            return lambda *arguments: self.run(*arguments, True)
        return self.run


_warned = False
_rule: tuple[Costs, str] | None = None  # the costs in force, and their source


def rule() -> tuple[Costs, str]:
    global _rule
    if _rule is None:
        _rule = profile.load()
    return _rule


@contextlib.contextmanager
def following(figures: Costs) -> Iterator[None]:
    """Dispatch by other costs for a while, in the whole process. This is for measurement."""
    global _rule
    before, _rule = _rule, (figures, "a rule set for measurement")
    _caches.clear()
    try:
        yield
    finally:
        _rule = before
        _caches.clear()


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


def _warm_up(run: Callable[..., None], *arguments: object) -> None:
    """Run a kernel for the first time, and drop the plans that still expect it to compile."""
    run(*arguments)
    _caches.clear()


@_caches.cached
def _choose(task: str, element: int, size_class: int, backend: str) -> Kernel:
    """Choose for a job of 2^(size_class - 1) values or a little more."""
    figures, source = rule()
    values = (1 << min(size_class, 64)) >> 1

    def cost_of(name: str, kernel: str) -> costs.Cost:
        return figures[name][
            kernel if kernel in costs.KERNELS else "direct"
        ]  # the others cost alike

    def most_threads(name: str, kernel: str) -> int:
        share = cost_of(name, kernel).thread_values
        return max(1, values // share) if share else 1

    def microseconds(candidate: tuple[str, str]) -> float:
        name, kernel = candidate
        cost = cost_of(name, kernel)
        count = min(most_threads(name, kernel), cores.count())
        cold = registry.is_cold(name, kernel, element)
        return cost.call_us + values * cost.value_ns / 1e3 / count + cold * costs.NUMBA_START_US

    if backend not in BACKEND_CHOICES:
        checks.choice("SINPE_BACKEND", backend, BACKEND_CHOICES)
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
        if registry.is_cold(name, kernel, element):
            run = functools.partial(_warm_up, run)
        return Kernel(name, outcome, kernel, run, most_threads(name, kernel), reason)
    raise ImportError(missing[backend])


def choose(task: str, element: int, values: int, backend: str) -> Kernel:
    """Choose for a job. `task` is a kernel, or "auto" for either method."""
    return _choose(task, element, values.bit_length(), backend)


def copy_values() -> int:
    """Return how many values repay a thread in a copy, or 0. It is priced as the `add` kernel."""
    return rule()[0]["cython"]["add"].thread_values


def copy_threads(values: int) -> int:
    return values // share if (share := copy_values()) else 1


def kernels_for_runner(backend: str) -> object:
    """Return the kernels that may repeat a call which needs no backend in Python, or None."""
    build = registry.probe("cython") if backend in ("auto", "cython") else None
    return build.for_runner if isinstance(build, registry.Build) else None
