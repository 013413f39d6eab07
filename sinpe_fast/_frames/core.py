"""Turn one batch's column into features, whichever engine it came from."""

import copy
import functools
import numbers
import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Self

from .._backends import contract
from .._backends.contract import Array
from .._columns import reading
from .._compute.machine import memory
from .._features.kinds import FeatureSettings
from .._inputs import checks, dtypes
from .._inputs.execution import Execution
from .._interop.float_mode import in_standard_mode
from . import unpickling


class Feature:
    """An immutable description of some columns to add."""

    __slots__ = ("_arguments", "_column", "_is_stored", "_is_vector", "_names", "_settings")
    _is_stored: bool  # by a release that accepted more, whose rules then still hold for it

    def __new__(cls, *args: Any, **keywords: Any) -> Self:
        feature = super().__new__(cls)
        feature._is_stored = not args and unpickling.is_stored(cls, keywords)
        return feature

    @classmethod
    def as_stored(cls, *args: Any, **keywords: Any) -> Self:
        """Make the feature of a stored DuckDB view, if its arguments are now refused.

        It gives the view's old values. A pickle of such a feature calls this by itself.
        """
        feature = cls.__new__(cls)
        feature._is_stored = True
        cls.__init__(feature, *args, **keywords)
        return feature

    def __init__(
        self, column: Any, prefix: Any, into: Any, settings: FeatureSettings, **own: object
    ) -> None:
        """`own` holds the subclass's other arguments, and `settings` is their checked form."""
        if isinstance(column, numbers.Integral) and not isinstance(column, bool):
            column = int(column)
        elif not isinstance(column, str):
            raise TypeError(f"column must be a column's name, got {checks.brief(column)}")
        for name, text in (("prefix", prefix), ("into", into)):
            if not isinstance(text, str | None):
                raise TypeError(f"{name} must be text, got {checks.brief(text)}")
        if into is not None and (prefix is not None or not into):
            raise ValueError(f"into is {into!r}; pass the new column's whole name, and no prefix")
        start, ends = column if prefix is None else prefix, settings.suffixes
        self._names = (into,) if into else tuple(f"{start}_{end}" for end in ends)
        self._column: str | int = column
        self._settings, self._is_vector = settings, into is not None
        # Only pickles and the repr read these. Without those that are unset, a new keyword changes
        # neither.
        given = copy.deepcopy({"column": column, **own, "prefix": prefix, "into": into})
        self._arguments = {k: v for k, v in given.items() if v is not None and v is not False}

    @property
    def column(self) -> str | int:
        """The column that is read."""
        return self._column

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that are added, in order."""
        return self._names

    @property
    def _label(self) -> str:
        return f"column {self.column!r}"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Feature):
            return NotImplemented
        mine, its = ((type(f), f.column, f.names, f._is_vector, f._settings) for f in (self, other))
        return mine == its

    def __hash__(self) -> int:
        return hash(self._names)

    def __reduce__(self) -> tuple[object, ...]:
        if self._is_stored:
            return operator.methodcaller("as_stored", **self._arguments), (type(self),)
        # Passing the column by place tells this pickle from a stored one.
        others = {key: value for key, value in self._arguments.items() if key != "column"}
        return functools.partial(type(self), **others), (self.column,)

    def __repr__(self) -> str:
        given = (f"{key}={value!r}" for key, value in self._arguments.items())
        return f"{type(self).__name__}({', '.join(given)})"


class Block(NamedTuple):
    """One feature's values for one batch."""

    values: Array  # a row for each row, in the memory order that a frame adopts without a copy
    nulls: Array | None  # marks the rows that are null, if there are any


class Request(NamedTuple):
    """A checked call of `with_features`. Stored pickles name this class; see `_compat`."""

    features: tuple[Feature, ...]
    element: dtypes.Element
    execution: Execution
    keywords: dict[str, Any]  # for `parse` on a worker, whose own environment then counts
    connection: Any = None

    @classmethod
    def parse(
        cls, features: Iterable[Feature], dtype: Any, backend: Any, threads: Any
    ) -> "Request":
        element = dtypes.parse(dtype)
        if element.code == contract.BFLOAT16:
            raise ValueError("no data frame has the dtype bfloat16; use float32 or float16")
        keywords = {"dtype": element.dtype.name, "backend": backend, "threads": threads}
        return cls(tuple(features), element, Execution.parse(backend, threads), keywords)

    @property
    def names(self) -> list[str]:
        return [name for feature in self.features for name in feature.names]

    def places(self, labels: Sequence[Hashable]) -> list[tuple[Feature, int]]:
        """Return each feature with the place of its column, once its new names prove free."""
        found: dict[Hashable, list[int]] = {}
        for place, label in enumerate(labels):
            found.setdefault(label, []).append(place)
        for column in (feature.column for feature in self.features):
            if column not in found:
                known = [label if isinstance(label, str) else repr(label) for label in labels]
                hint = checks.alternatives(column, known)
                raise ValueError(f"the frame has no column {column!r}{hint}")
            if (count := len(found[column])) > 1:
                raise ValueError(f"the frame has {count} columns named {column!r}; rename one")
        _check_free(self.names, labels)
        return [(feature, found[feature.column][0]) for feature in self.features]

    def check_for_sql(self, engine: str, names: Sequence[str]) -> None:
        """Refuse what DuckDB and Spark lack: float16, and names that differ only in case."""
        if self.element.dtype.itemsize == 2:
            raise ValueError(f"{engine} has no dtype {self.element.dtype}; use float32 or float64")
        _check_free(map(str.lower, self.names), map(str.lower, names))

    def spare_names(self, taken: Iterable[str]) -> list[str]:
        """Return a name for each feature that is longer than any column's, and so is free."""
        stem = "_" * max(map(len, [*taken, *self.names]))
        return [f"{stem}{i}" for i in range(len(self.features))]

    @in_standard_mode
    def compute(self, feature: Feature, values: object, is_typed: bool = True) -> Block:
        """Compute a feature of one batch. With no values, this only checks the column's type.

        `is_typed` is false in pandas, where a column of nulls has whatever dtype it was left with.
        """
        name, settings = feature._label, feature._settings
        prepared = settings.prepare(name, column := reading.read(name, values))
        nulls = prepared.absent
        if is_typed and nulls is not None and nulls.all():  # check the type, as a lazy frame does
            settings.prepare(name, column._replace(values=column.values[:0], nulls=None))
        shape, dtype = (len(column.values), settings.width), self.element.dtype
        block = memory.allocate(shape, dtype)
        block = block if feature._is_vector else block.reshape(shape[::-1]).T
        prepared.fill(block, self.execution)
        return Block(block, nulls if settings.missing.filler != 0 else None)


def _check_free(names: Iterable[str], taken: Iterable[Hashable]) -> None:
    seen = set(taken)
    for name in names:
        if name in seen:
            raise ValueError(
                f"the name {name!r} is taken; give the feature another prefix= or into=, "
                "or drop that column first"
            )
        seen.add(name)


def require_zone(feature: Feature, engine: str) -> None:
    """Refuse to follow the zone of instants, where that is only a setting of the session."""
    if feature._settings.follows_own_zone:
        raise ValueError(
            f"{feature._label} holds instants, which have no time zone of their own in "
            f"{engine}; name the wall clock to follow, as in tz='Europe/Berlin' or tz='UTC'"
        )
