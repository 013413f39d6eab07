"""Turn one batch's column into feature columns, whichever engine it came from."""

import copy
import functools
import numbers
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._backends.contract import Array
from .._engine import memory
from .._inputs import checks
from .._inputs.dtypes import Element
from .._inputs.execution import Execution
from .._interop.float_mode import in_standard_mode
from .._periodic import columns, counting, features
from .._periodic.columns import Column

#: What each choice of `missing` is called where the result is an array, which has no nulls.
MISSING = {"null": "nan", "zero": "zero", "raise": "raise"}


Prepared: TypeAlias = features.Prepared | counting.Prepared


class Feature:
    """An immutable description of some columns to add."""

    __slots__ = ("_arguments", "_names", "_settings")

    def __init__(
        self, arguments: dict[str, Any], settings: object, suffixes: Sequence[str]
    ) -> None:
        """`arguments` are the subclass's own, and `settings` is their checked form."""
        column, prefix = arguments["column"], arguments["prefix"]
        if isinstance(column, numbers.Integral) and not isinstance(column, bool):
            column = arguments["column"] = int(column)
        elif not isinstance(column, str):
            raise TypeError(f"column must be a column's name, got {checks.brief(column)}")
        if not isinstance(prefix, str | None):
            raise TypeError(f"prefix must be text, got {checks.brief(prefix)}")
        self._arguments, self._settings = copy.deepcopy(arguments), settings
        self._names = tuple(f"{column if prefix is None else prefix}_{end}" for end in suffixes)

    @property
    def column(self) -> str | int:
        """The column that is read."""
        name: str | int = self._arguments["column"]
        return name

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that are added, in order."""
        return self._names

    @property
    def _label(self) -> str:
        return f"column {self.column!r}"

    def _prepare(self, column: Column) -> Prepared:
        raise NotImplementedError

    def _needs_own_zone(self) -> bool:
        """Return whether the features follow the wall clock of the zone that the values carry."""
        return False

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Feature):
            return NotImplemented
        mine, its = ((type(f), f.column, f.names, f._settings) for f in (self, other))
        return mine == its

    def __hash__(self) -> int:
        return hash(self._names)

    def __reduce__(self) -> tuple[object, ...]:
        return functools.partial(type(self), **self._arguments), ()

    def __repr__(self) -> str:
        given = (f"{key}={value!r}" for key, value in self._arguments.items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"


class Block(NamedTuple):
    """One feature's columns for one batch."""

    values: Array  # with a row for each column, so that a frame can adopt each without a copy
    nulls: Array | None  # marks the rows that are null in every column, if there are any


class Request(NamedTuple):
    """A checked call of `with_features`."""

    features: tuple[Feature, ...]
    element: Element
    execution: Execution
    #: The same call, for a worker to make on each batch. It pickles by public names only.
    again: Callable[[Any], Any]

    @property
    def names(self) -> list[str]:
        return [name for feature in self.features for name in feature.names]

    def check_free(self, taken: Sequence[Hashable], *, ignoring_case: bool = False) -> None:
        """Refuse a new name that the frame or another feature has."""
        fold: Callable[[str], str] = str.lower if ignoring_case else str
        seen = {fold(name) for name in taken if isinstance(name, str)}
        for name in self.names:
            if fold(name) in seen:
                raise ValueError(
                    f"the name {name!r} is taken; give the feature another prefix=, "
                    "or drop that column first"
                )
            seen.add(fold(name))

    def require_native_dtype(self, engine: str) -> None:
        if self.element.dtype.itemsize == 2:
            raise ValueError(f"{engine} has no dtype {self.element.dtype}; use float32 or float64")

    @in_standard_mode
    def compute(self, feature: Feature, values: object) -> Block:
        """With no values, this checks a column's type and does nothing more."""
        column = columns.read(feature._label, values)
        prepared = feature._prepare(column)
        block = memory.allocate((len(feature.names), len(column.values)), self.element.dtype)
        prepared.fill(block.T, self.execution)
        has_nulls = prepared.has_missing and feature._arguments["missing"] == "null"
        return Block(block, column.missing() if has_nulls else None)


def index_of(feature: Feature, names: Sequence[Hashable]) -> int:
    """Return the place of a feature's column. Adapters use places, so a name is never parsed."""
    places = [i for i, name in enumerate(names) if name == feature.column]
    if len(places) > 1:
        raise ValueError(
            f"the frame has {len(places)} columns named {feature.column!r}; rename one"
        )
    if not places:
        known = [name if isinstance(name, str) else repr(name) for name in names]
        hint = checks.alternatives(feature.column, known)
        raise ValueError(f"the frame has no column {feature.column!r}{hint}")
    return places[0]


def require_zone(feature: Feature, engine: str) -> None:
    """For a column of instants in an engine where the zone is only a setting of the session."""
    if feature._needs_own_zone():
        raise ValueError(
            f"{feature._label} holds instants, which have no time zone of their own in "
            f"{engine}; name the wall clock to follow, as in tz='Europe/Berlin' or tz='UTC'"
        )
