"""The keywords that many calls share, declared and checked once. `public` has their meanings."""

import functools
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from .._engine.dispatch import BACKEND_CHOICES
from .._engine.threads import Request
from .._inputs import checks, dtypes
from .._inputs.dtypes import Element
from .._spec import conventions, presets
from .._spec.conventions import Convention

_IMMUTABLE = (str, int, float, type, type(None), np.dtype)


class ExecutionOptions(TypedDict, total=False):
    """Who does the work. These never change a result."""

    backend: str | None
    threads: int | None


class ConventionOptions(TypedDict, total=False):
    """Which encoding is meant. None stands for a keyword left out."""

    preset: str | None
    base: float | None
    layout: Literal["interleaved", "sin_cos", "cos_sin"] | None
    freq_shift: float | None
    odd: Literal["natural", "zero", "round_up"] | None
    scale: float | None
    frequencies: ArrayLike | None


class DtypeOptions(ExecutionOptions, total=False):
    """For calls that make a result in any dtype."""

    dtype: Any


class AddOptions(ConventionOptions, ExecutionOptions, total=False):
    """For calls that encode in the dtype of their input."""


class TableOptions(ConventionOptions, DtypeOptions, total=False):
    """For calls that make an encoding in any dtype."""


class Options(NamedTuple):
    element: Element
    convention: Convention
    request: Request
    preset: str


class Parser:
    """Checks the shared keywords of one call, and remembers the sets that it has seen."""

    def __init__(self, call: str, keywords: type, *, on_grid: bool = False) -> None:
        self._call = call
        self._known = tuple(keywords.__annotations__)
        self._on_grid = on_grid
        self._remembered = functools.lru_cache(maxsize=64, typed=True)(self._parse)
        self._defaults = self._parse()

    def parse(self, keywords: Any) -> Options:
        if not keywords:
            return self._defaults
        for value in keywords.values():
            # Anything else may be mutable, and then its hash says nothing of its value.
            if not isinstance(value, _IMMUTABLE):
                return self._parse(**keywords)
        return self._remembered(**keywords)

    def _parse(self, /, **keywords: Any) -> Options:
        for key in keywords:
            if key not in self._known:
                raise TypeError(
                    f"{self._call}() got an unknown keyword {key!r}"
                    + checks.alternatives(key, self._known)
                )
        given = {key: value for key, value in keywords.items() if value is not None}
        name = given.get("preset", "vaswani")
        backend, threads = given.get("backend"), given.get("threads")
        return Options(
            dtypes.parse(given.get("dtype", "float32")),
            conventions.override(presets.find(name, on_grid=self._on_grid).convention, given),
            Request(
                None if backend is None else checks.choice("backend", backend, BACKEND_CHOICES),
                None if threads is None else checks.size("threads", threads, least=1),
            ),
            name,
        )
