"""Sines and cosines of where a number or a time lies within its periods."""

import dataclasses
import datetime
import functools
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import numpy as np

from .._backends.contract import Array
from .._encodings.public import public
from .._engine import lazy, memory
from .._inputs import arrays, checks, dtypes
from .._inputs.arrays import AnyArray
from .._inputs.execution import Execution
from . import clocks, columns, fill, gaps, times, zones
from . import periods as spec
from .values import Column


@dataclasses.dataclass(frozen=True, slots=True)
class Settings:
    periods: tuple[spec.Period, ...]
    origin: times.Time | Fraction | None
    missing: str
    tz: datetime.tzinfo | None = dataclasses.field(hash=False)  # dateutil's have no hash

    @classmethod
    def parse(
        cls, periods: Any, harmonics: Any, origin: Any, missing: Any, tz: Any = None
    ) -> "Settings":
        parsed = spec.parse(periods, harmonics)
        choice = checks.choice("missing", missing, gaps.FILLERS)
        zone = None if tz is None else zones.parse("tz", tz)
        return cls(parsed, spec.parse_origin(origin, parsed), choice, zone)

    @property
    def width(self) -> int:
        return 2 * sum([period.harmonics for period in self.periods])

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The end of each feature's name, such as "day_sin1"."""
        return tuple(
            f"{period.label}_{function}{harmonic}"
            for period in self.periods
            for harmonic in range(1, period.harmonics + 1)
            for function in ("sin", "cos")
        )

    @property
    def follows_wall_clock(self) -> bool:
        return any(period.is_named and period.harmonics for period in self.periods)


class Prepared(NamedTuple):
    """A column that has passed every check, with the plan for its features."""

    source: fill.Source
    groups: tuple[fill.Group, ...]

    @property
    def has_missing(self) -> bool:
        return self.source.filler is not None

    def fill(self, out: Array, execution: Execution) -> None:
        """Write the features into an array of shape `values.shape + (width,)`, of any strides."""
        if out.size:
            fill.fill(out, self.source, self.groups, execution)


def _check_tz(name: str, column: Column, tz: datetime.tzinfo) -> None:
    if column.kind not in (times.DATES, None):
        raise TypeError(
            f"tz is {zones.name(tz)!r}, but {name} holds {column.kind}, which lie in no time "
            "zone; leave tz out, or pass dates"
        )
    if column.kind and column.zone is None:
        raise ValueError(
            f"tz is {zones.name(tz)!r}, but the dates of {name} have no time zone, so they may be "
            "UTC or local. If they are local, leave tz out; if they are UTC, mark them so, as with "
            ".dt.tz_localize('UTC') in pandas or .dt.replace_time_zone('UTC') in Polars"
        )


def prepare(name: str, column: Column, settings: Settings) -> Prepared:
    """Check a column against the settings. An empty one is checked by its kind and its zone."""
    ends, has_missing = gaps.survey(name, column, settings.missing)
    column = column.as_nulls() if has_missing and not ends else column
    for period in settings.periods:
        spec.check(period, settings.origin, name, column)
    if settings.tz is not None:
        _check_tz(name, column, settings.tz)
    offsets = None
    if column.zone is not None and settings.follows_wall_clock:
        zone = column.zone if settings.tz is None else settings.tz
        offsets = clocks.offsets(name, zone, column.values.dtype, ends)
    filler = gaps.FILLERS[settings.missing] if has_missing else None
    groups = fill.plan(settings.periods, settings.origin, column.kind, column.values.dtype)
    return Prepared(fill.Source(column, offsets, filler), groups)


def _read(name: str, values: Any) -> Column:
    try:
        return columns.read(name, values)
    except TypeError:  # a batch of nulls has whatever dtype it was given
        items = np.asarray(values, object) if columns.is_foreign_array(values) else None
        if items is None or not all(map(times.is_missing, items.flat)):
            raise
    return Column(None, items).as_nulls()


def _of_chunk(chunk: Array, **keywords: Any) -> AnyArray:
    """Do as `periodic` for a Dask graph. Pickled graphs name this function."""
    try:
        return periodic(chunk, **keywords)
    except (TypeError, ValueError) as error:
        if not str(error).startswith("values["):
            raise
        raise type(error)(f"{error} (the index counts within one Dask chunk)") from None


@public
def periodic(
    values: Any,
    periods: Any,
    *,
    harmonics: Any = 1,
    origin: Any = None,
    tz: Any = None,
    missing: Literal["raise", "nan", "zero"] = "raise",
    out: Any = None,
    dtype: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Return sines and cosines of each value's phase in each period, along a new last axis.

    They run period by period, then harmonic by harmonic, sine before cosine. Whole periods
    change no bit, and quarter turns give exactly 0, 1 and -1.

    Parameters
    ----------
    values
        Numbers, dates, durations or times of day: an array, a list, or a pandas, Polars or
        Arrow column or table.
    periods
        One period, or a list. For numbers, these are numbers. For times, they are durations, such
        as "15min", or "minute", "hour", "day", "week", "month", "quarter" and "year", which follow
        the wall clock.
    harmonics
        How many multiples of each period's frequency to use: a count, or one for each period.
        A count of 0 leaves its period out.
    origin
        Where the phase is zero: 0, or 1970-01-01, by default. Named periods ignore it.
    tz
        The wall clock for named periods, in place of the values' own: a zone's name, an offset or
        a tzinfo. Dates without a zone are then refused, since they may be UTC or local.
    missing
        For NaN, NaT, None and nulls: "raise", or fill the features with "nan" or "zero".
    out
        An array of the result's shape and dtype to fill and return.
    dtype
        float32 (the default), float64, float16 or bfloat16.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.

    Examples
    --------
    >>> periodic([0, 6, 30], 24)
    array([[0., 1.],
           [1., 0.],
           [1., 0.]], dtype=float32)
    >>> periodic(np.datetime64("2024-01-01T18:00"), ["day", "year"]).round(2)
    array([-1.  ,  0.  ,  0.01,  1.  ], dtype=float32)
    """
    element, execution = dtypes.parse(dtype), Execution.parse(backend, threads)
    settings = Settings.parse(periods, harmonics, origin, missing, tz)
    if arrays.is_dask(values):
        call = functools.partial(
            _of_chunk,
            periods=periods,
            harmonics=harmonics,
            origin=origin,
            tz=tz,
            missing=missing,
            dtype=dtype,
            backend=backend,
            threads=threads,
        )
        return lazy.map_rows(call, "values", values, out)
    table = columns.split(values)
    parts = (
        {"values": values} if table is None else {f"values[:, {i}]": c for i, c in enumerate(table)}
    )
    read = [_read(name, part) for name, part in parts.items()]
    shape = read[0].values.shape if table is None else (len(values), len(table))
    if out is None:  # before the values are surveyed, since they may be broadcast
        memory.check_fits((*shape, settings.width), element.dtype)
    else:
        target = memory.result(out, (*shape, settings.width), element)
        read = [c._replace(values=memory.apart_from(c.values, target)) for c in read]
    prepared = [prepare(name, column, settings) for name, column in zip(parts, read, strict=True)]
    result = memory.encodings_result(out, (*shape, settings.width), element)
    for i, column in enumerate(prepared):
        column.fill(result if table is None else result[:, i], execution.on(values, out))
    return arrays.like(values, result, out)
