"""Load each backend on first use, and remember why one is missing."""

import importlib
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from . import numpy_backend
from .contract import Backend
from .loading_lock import LOADING

#: The Cython builds, in the order of the levels that `cpu_level` reports.
INSTRUCTION_SETS = ("baseline", "avx2", "avx512")


class Loaded(NamedTuple):
    kernels: Backend
    isa: str


def _import(name: str) -> Any:
    return importlib.import_module(f"{__package__}.{name}")


def _load_cython() -> Loaded:
    baseline = _import("native.baseline")
    level = min(baseline.cpu_level(), _highest_level_allowed())
    for isa in reversed(INSTRUCTION_SETS[1 : level + 1]):
        try:
            return Loaded(_import(f"native.{isa}"), isa)
        except ImportError:
            continue  # the compiler could not build this one; a narrower build gives the same bits
    return Loaded(baseline, "baseline")


def _highest_level_allowed() -> int:
    name = os.environ.get("SINPE_ISA") or INSTRUCTION_SETS[-1]
    if name not in INSTRUCTION_SETS:
        raise ValueError(f"SINPE_ISA is {name!r}; unset it or use {', '.join(INSTRUCTION_SETS)}")
    return INSTRUCTION_SETS.index(name)


class _Source(NamedTuple):
    load: Callable[[], Loaded]
    failures: type[Exception]  # what marks it unusable
    cure: str


_SOURCES = {
    "cython": _Source(
        _load_cython,
        ImportError,
        "install a C compiler and reinstall sinpe_fast; in a checkout, run `pip install -e .`",
    ),
    # A broken Numba or llvmlite raises OSError, AttributeError and more while it is imported.
    "numba": _Source(
        lambda: Loaded(_import("numba_backend"), "host"),
        Exception,
        "remove that cause, or run `pip install --upgrade numba`",
    ),
    "numpy": _Source(lambda: Loaded(numpy_backend, "generic"), ImportError, "reinstall NumPy"),
}
NAMES = tuple(_SOURCES)

_outcomes: dict[str, Loaded | str] = {}


def probe(name: str) -> Loaded | str:
    """Return a backend, or the cause of its absence and the cure."""
    if name not in _outcomes:
        source = _SOURCES[name]
        with LOADING:
            try:
                _outcomes[name] = source.load()
            except source.failures as error:
                cause = " ".join(f"{type(error).__name__}: {error}".split())
                _outcomes[name] = f"the {name} backend is unusable ({cause}); {source.cure}"
    return _outcomes[name]


def load(name: str) -> Loaded:
    outcome = probe(name)
    if isinstance(outcome, str):
        raise ImportError(outcome)
    return outcome
