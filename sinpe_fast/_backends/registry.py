"""Load each backend on first use, and remember why one is missing."""

import importlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

from . import loading, numpy
from .contract import Backend

#: The Cython builds, in the order of the levels that `cpu_level` reports.
INSTRUCTION_SETS = ("baseline", "avx2", "avx512")


class Build(NamedTuple):
    """A backend's kernels for one instruction set."""

    kernels: Backend
    isa: str
    #: Only in Cython: the capsule through which the runner calls the kernels.
    for_runner: object = None
    #: Whether a kernel runs on an element type without being compiled first.
    is_compiled: Callable[[str, int], bool] = lambda kernel, element: True


def _import(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")


def _load_cython() -> Build:
    baseline = _import("native.baseline")
    level = min(baseline.cpu_level(), _highest_level_allowed())
    _import("runner.compiled")  # if it failed to compile, the whole backend is unusable
    for isa in reversed(INSTRUCTION_SETS[1 : level + 1]):
        try:
            kernels = _import(f"native.{isa}")
        except ImportError:
            continue  # the compiler could not build this one; a narrower build gives the same bits
        return Build(kernels, isa, kernels.for_runner)
    return Build(baseline, "baseline", baseline.for_runner)


def _load_numba() -> Build:
    backend = _import("numba.kernels")
    return Build(backend, "host", is_compiled=backend.is_compiled)


def _highest_level_allowed() -> int:
    name = os.environ.get("SINPE_ISA") or INSTRUCTION_SETS[-1]
    if name not in INSTRUCTION_SETS:
        raise ValueError(f"SINPE_ISA is {name!r}; unset it or use {', '.join(INSTRUCTION_SETS)}")
    return INSTRUCTION_SETS.index(name)


class _Source(NamedTuple):
    load: Callable[[], Build]
    failures: type[Exception]  # an error of this type from `load` marks the backend unusable
    cure: str
    slow_start: bool = False  # it takes seconds to import and compile


_SOURCES = {
    "cython": _Source(
        _load_cython,
        ImportError,
        "install a C compiler and reinstall sinpe_fast; in a checkout, run `pip install -e .`",
    ),
    # A broken Numba or llvmlite raises OSError, AttributeError and more while it is imported.
    "numba": _Source(
        _load_numba,
        Exception,
        "remove that cause and restart Python, or run `pip install --upgrade numba`",
        slow_start=True,
    ),
    "numpy": _Source(lambda: Build(numpy, "generic"), ImportError, "reinstall NumPy"),
}
NAMES = tuple(_SOURCES)

_outcomes: dict[str, Build | str] = {}


def _try_to_load(name: str) -> None:
    source = _SOURCES[name]
    try:
        _outcomes[name] = source.load()
    except source.failures as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        _outcomes[name] = f"the {name} backend is unusable ({cause}); {source.cure}"


def is_cold(name: str, kernel: str, element: int) -> bool:
    """Return whether a backend would have to import or compile before this kernel ran."""
    if isinstance(outcome := _outcomes.get(name), Build):
        return not outcome.is_compiled(kernel, element)
    return _SOURCES[name].slow_start


def probe(name: str) -> Build | str:
    """Return a backend, or the cause of its absence and the cure."""
    if name not in _outcomes:
        run = loading.uninterrupted if _SOURCES[name].slow_start else loading.locked
        run(lambda: _try_to_load(name))
    return _outcomes[name]


def ready() -> Backend:
    """Return the Cython kernels if they are already loaded, and otherwise NumPy's."""
    outcome = _outcomes.get("cython")
    return outcome.kernels if isinstance(outcome, Build) else numpy
