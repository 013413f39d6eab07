"""Sines and cosines of where a number or a time lies within its periods."""

import dataclasses
import datetime
import functools
from collections.abc import Hashable
from fractions import Fraction
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from .. import _caches
from .._backends.contract import Array
from .._columns import clocks, epochs, gaps, reading, times, zones
from .._columns.values import Column
from .._compute.machine import memory
from .._compute.running import lazy
from .._encodings.public import public
from .._inputs import arrays, checks, dtypes
from .._inputs.arrays import AnyArray
from .._inputs.execution import Execution
from .._interop.float_mode import in_standard_mode
from . import fill, stored
from . import periods as spec
from .spellings import parsed_once


class Plan(NamedTuple):
    """All that follows from some settings and a type of column, which has passed their checks."""

    groups: tuple[fill.Group, ...]
    is_on_wall_clock: bool
    clock: clocks.Clock | None  # None too if each value brings its own offset
    zones: tuple[object, ...]  # whose addresses may be in its key


@dataclasses.dataclass(frozen=True, slots=True)
class PeriodicSettings:
    periods: tuple[spec.Period, ...]
    origin: times.Time | Fraction | None
    missing: gaps.Missing
    tz: datetime.tzinfo | None = dataclasses.field(hash=False)  # dateutil's have no hash
    assume_utc: bool
    epoch: str | None
    # These follow from the rest. Each batch reads them.
    width: int = dataclasses.field(init=False, compare=False)
    _key: Hashable = dataclasses.field(init=False, compare=False)  # of a plan; quick to hash

    def __post_init__(self) -> None:
        origin = self.origin
        key = (
            tuple(
                (label, length.as_integer_ratio(), *rest) for label, length, *rest in self.periods
            ),
            origin.as_integer_ratio() if isinstance(origin, Fraction) else repr(origin),
            zones.identity(self.tz),
        )
        object.__setattr__(self, "width", 2 * sum(period.harmonics for period in self.periods))
        object.__setattr__(self, "_key", key)

    @classmethod
    def parse(
        cls,
        missing: gaps.Missing,
        periods: Any,
        harmonics: Any,
        origin: Any,
        tz: Any,
        utc: Any,
        epoch: Any = None,
    ) -> "PeriodicSettings":
        parsed, utc = spec.parse(periods, harmonics), checks.flag("assume_utc", utc)
        zone = None if tz is None else zones.parse("tz", tz)
        epoch = epochs.parse(epoch)
        if epoch and (numbers := [period.label for period in parsed if not period.is_time]):
            raise TypeError(
                f"epoch is {epoch!r}, so the values are dates, which the period {numbers[0]} does "
                "not fit; pass a duration or a name, such as '24h' or 'day', or leave epoch out"
            )
        return cls(parsed, spec.parse_origin(origin, parsed, utc), missing, zone, utc, epoch)

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(
            f"{period.label}_{function}{harmonic}"
            for period in self.periods
            for harmonic in range(1, period.harmonics + 1)
            for function in ("sin", "cos")
        )

    @property
    def follows_wall_clock(self) -> bool:
        return any(period.is_named and period.harmonics for period in self.periods)

    @property
    def follows_own_zone(self) -> bool:
        """Whether the features follow the wall clock of the zone that the values carry."""
        return self.follows_wall_clock and self.tz is None and self.epoch is None

    def check_distinct(self) -> None:
        """Refuse periods that would give two features one name."""
        labels = [period.label for period in self.periods if period.harmonics]
        if len(set(labels)) < len(labels):
            raise ValueError(f"periods is {checks.brief(labels)}; name each only once")

    def check_tz_is_used(self) -> None:
        """Refuse a `tz` that a period seems to follow, but does not. Stored settings skip this.

        Harmonics do not count, so that a grid search can switch a named period off.
        """
        if self.tz is None:
            return
        given = f"tz is {zones.name(self.tz)!r}, but the period"
        elapsed = [period for period in self.periods if period.is_time and not period.is_named]
        if any(period.length == times.SECONDS["D"] for period in elapsed):
            raise ValueError(
                f"{given} 1D counts 24 hours of elapsed time and ignores it. To follow the wall "
                "clock, pass 'day' in its place; for elapsed time, encode it apart, without tz"
            )
        if not any(period.is_named for period in self.periods):
            raise ValueError(
                f"{given} {self.periods[0].label} follows no wall clock and ignores it. To follow "
                "one, pass a name such as 'hour', 'day' or 'week'; otherwise leave tz out"
            )

    def prepare(self, name: str, column: Column) -> fill.PeriodicColumn:
        column = epochs.as_instants(name, column, self.epoch)
        ends, has_missing = gaps.survey(name, column, self.missing)
        column = column.as_nulls() if has_missing and not ends else column
        column = column.in_utc() if self.assume_utc else column
        key = Plan, self._key, column.kind, column.values.dtype, zones.identity(column.zone)
        plan: Plan = _caches.find(key) or _caches.keep(key, self._plan(name, column))
        offsets: clocks.Offsets = 0
        if plan.is_on_wall_clock:
            offsets = (
                plan.clock.offsets(name, ends)
                if plan.clock
                else cast(zones.OwnOffsets, column.zone).ticks
            )
            column = clocks.in_whole_seconds(name, column, ends)
        filler = self.missing.filler if has_missing else None
        return fill.PeriodicColumn(column, offsets, filler, plan.groups)

    def _plan(self, name: str, column: Column) -> Plan:
        """Check a column's type, and plan for it. This reads no value."""
        for period in self.periods:
            spec.check(period, self.origin, name, column)
        if self.tz is not None:
            _check_tz(name, column, self.tz)
        dtype, clock, is_on_wall_clock = column.values.dtype, None, False
        if column.zone is not None and self.follows_wall_clock:
            zone = column.zone if self.tz is None else self.tz
            if not isinstance(zone, zones.OwnOffsets):
                clock = clocks.Clock.of(name, zone, dtype)
            dtype, is_on_wall_clock = clocks.in_seconds(dtype), True
        groups = fill.groups(self.periods, self.origin, column.kind, dtype)
        own = None if isinstance(column.zone, zones.OwnOffsets) else column.zone
        return Plan(groups, is_on_wall_clock, clock, (self.tz, own))


def _check_tz(name: str, column: Column, tz: datetime.tzinfo) -> None:
    if column.kind not in (times.DATES, None):
        raise TypeError(
            f"tz is {zones.name(tz)!r}, but {name} holds {column.kind}, which lie in no time "
            "zone; leave tz out, or pass dates"
        )
    if column.kind and column.zone is None:
        raise ValueError(
            f"tz is {zones.name(tz)!r}, but the dates of {name} have no time zone, so they may be "
            "UTC or local. If they are local, leave tz out; if they are UTC, pass assume_utc=True"
        )


def _read(name: str, values: Any) -> Column:
    try:
        return reading.read(name, values)
    except TypeError:  # a batch of nulls has whatever dtype it was given
        items = np.asarray(values, object) if reading.is_foreign_array(values) else None
        if items is None or not all(map(times.is_missing, items.flat)):
            raise
    return Column(None, items).as_nulls()


def _features(
    values: Any, settings: PeriodicSettings, out: Any, element: dtypes.Element, execution: Execution
) -> AnyArray:
    table = reading.split(values)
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
    prepared = [settings.prepare(name, column) for name, column in zip(parts, read, strict=True)]
    result = memory.encodings_result(out, (*shape, settings.width), element)
    for i, column in enumerate(prepared):
        column.fill(result if table is None else result[:, i], execution.on(values, out))
    return arrays.like(values, result, out)


@in_standard_mode
def _of_chunk(
    chunk: Array,
    *,
    periods: Any,
    harmonics: Any,
    origin: Any,
    missing: str,
    dtype: Any,
    backend: str | None,
    threads: int | None,
    tz: Any = None,
    assume_utc: bool = False,
    epoch: str | None = None,
) -> AnyArray:
    """Do as `periodic` for a Dask graph, whose settings the release that made it has accepted.

    Pickled graphs name this function, so its arguments are a stored format.
    """
    gap, origin = gaps.Missing.parse(missing), stored.origin(origin)
    settings = PeriodicSettings.parse(gap, periods, harmonics, origin, tz, assume_utc, epoch)
    element, execution = dtypes.parse(dtype), Execution.parse(backend, threads)
    try:
        return _features(chunk, settings, None, element, execution)
    except (TypeError, ValueError) as error:
        if not chunk.size:  # the sample, which finds every fault but those of single values
            raise
        raise type(error)(f"{error} (an index counts within one Dask chunk)") from None


@parsed_once
def _settings(missing: Any, *others: Any) -> PeriodicSettings:
    settings = PeriodicSettings.parse(gaps.Missing.parse(missing), *others)
    settings.check_tz_is_used()
    return settings


@public
def periodic(
    values: Any,
    periods: Any,
    *,
    harmonics: Any = 1,
    origin: Any = None,
    tz: Any = None,
    assume_utc: bool = False,
    epoch: epochs.Epoch | None = None,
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
        A count of 0 leaves its period out. The week's seventh harmonic repeats the day's first.
    origin
        Where the phase is zero: 0, or 1970-01-01, by default. Named periods ignore it.
    tz
        The wall clock for named periods, in place of the values' own: a zone's name, an offset or
        a tzinfo. Dates without a zone are then refused, since they may be UTC or local. Durations
        ignore it, so it is refused without a named period, and beside a duration of one day.
    assume_utc
        Read dates without a zone as instants in UTC, so that `tz` can apply to them.
    epoch
        Read numbers as Unix times, which count "D", "s", "ms", "us" or "ns" from 1970-01-01 in UTC.
        They then give what those instants give. A real is rounded to the microsecond.
    missing
        For NaN, NaT, None, nulls and infinite times: "raise", or fill with "nan" or "zero".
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
    settings = _settings(missing, periods, harmonics, origin, tz, assume_utc, epoch)
    if arrays.is_dask(values):
        keywords = {"periods": periods, "harmonics": harmonics, "origin": origin, "dtype": dtype}
        keywords |= {"missing": missing, "backend": backend, "threads": threads}
        keywords |= {} if epoch is None else {"epoch": epoch}  # other graphs keep their names
        call = functools.partial(_of_chunk, tz=tz, assume_utc=assume_utc, **keywords)
        return lazy.map_rows(call, "values", values, out)
    return _features(values, settings, out, element, execution)
