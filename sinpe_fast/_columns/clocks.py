"""Look up a time zone's offsets from UTC for many instants at once.

A tzinfo can only be asked about one instant at a time. So each day that occurs is asked about
once, and its rule is kept for later calls. No zone has changed its clocks twice within a day.
"""

import dataclasses
import datetime
import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .._backends.contract import Array
from .._caches import cached
from .._inputs.dtypes import DType
from .._inputs.positions import bounds
from . import zones
from .times import tick_seconds
from .values import Column

#: From UTC to the wall clock, in ticks: each value's own, or a function of the values' ticks.
Offsets: TypeAlias = Array | Callable[[Array], Array]

_DAY = 86400
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_FIRST, _LAST = -62135596800, 253402300799  # the seconds of the years 1 to 9999

# A page holds the rules of 179 years in 512 KiB. The first starts in 1900, so most data needs one.
_PAGE_DAYS, _FIRST_PAGE_DAY = 1 << 16, -25567
# A rule packs three fields: the second of the day at which the clocks change, the offset before,
# and the offset after. Being one word, it needs no lock. 0 stands for a day not yet asked about.
_FIELD_BITS = 18
_CHANGING = 1 << 2 * _FIELD_BITS  # the least rule of a day on which the clocks change


def _offset(zone: datetime.tzinfo, second: int) -> int:
    # A step past either end of Python's years would overflow, and no clock changes there.
    moment = _EPOCH + datetime.timedelta(0, min(max(second, _FIRST + 2 * _DAY), _LAST - 2 * _DAY))
    # Where summer time is negative, as in Dublin, dateutil's clock is right but not its utcoffset.
    offset = moment.astimezone(zone).replace(tzinfo=datetime.UTC) - moment
    if offset.microseconds:
        raise ValueError(f"the time zone {zone} has an offset of {offset}; use whole seconds")
    return offset.days * _DAY + offset.seconds


def _rule(zone: datetime.tzinfo, day: int) -> int:
    midnight, low, change = day * _DAY, 0, _DAY - 1
    before, after = _offset(zone, midnight), _offset(zone, midnight + change)
    while before != after and change - low > 1:
        middle = (low + change) // 2
        low, change = (
            (low, middle) if _offset(zone, midnight + middle) == after else (middle, change)
        )
    change = 0 if before == after else change
    return (change << _FIELD_BITS | before + _DAY) << _FIELD_BITS | after + _DAY


@cached
def _page(clock: "_Clock", number: int) -> Array:
    return np.zeros(_PAGE_DAYS, np.int64)


@dataclasses.dataclass(frozen=True, slots=True)
class _Clock:
    """A zone's wall clock. It is cached by the zone's identity, since dateutil's have no hash."""

    zone: datetime.tzinfo = dataclasses.field(compare=False)
    identity: int

    def _rules(self, days: Array) -> Array:
        """Return each day's rule, or only one if no clock changes between these days."""
        low, high = bounds(days)
        number = (low - _FIRST_PAGE_DAY) // _PAGE_DAYS
        start = _FIRST_PAGE_DAY + number * _PAGE_DAYS
        if high >= start + _PAGE_DAYS:
            joined, is_early = np.empty_like(days), days < start + _PAGE_DAYS
            for part in (is_early, ~is_early):
                joined[part] = self._rules(days[part])
            return joined
        page = _page(self, number)
        span = page[low - start : high - start + 1]
        if 0 < span[0] < _CHANGING and (span == span[0]).all():
            return span[:1]
        rules: Array = page.take(places := days - start)
        if not rules.all():
            new = np.unique(places[rules == 0])
            page[new] = [_rule(self.zone, start + place) for place in new.tolist()]
            rules = page.take(places)
        return rules

    def offsets(self, ticks: Array, per_second: int) -> Array:
        """Return the offsets in ticks, as a vector that broadcasts against the instants."""
        if isinstance(self.zone, datetime.timezone):
            return np.array([per_second * _offset(self.zone, 0)], np.int64)
        days = ticks // (per_second * _DAY)
        rules = self._rules(days)
        if (at := np.flatnonzero(rules >= _CHANGING)).size:
            is_before = ticks[at] // per_second % _DAY < rules[at] // _CHANGING
            rules[at[is_before]] >>= _FIELD_BITS
        offsets: Array = ((rules & (1 << _FIELD_BITS) - 1) - _DAY) * per_second
        return offsets


def in_whole_seconds(name: str, column: Column, ends: tuple[int, ...]) -> Column:
    """Return dates in ticks that can count a zone's offset, as hours or days cannot."""
    dates = column.values
    tick = tick_seconds(dates.dtype)
    if tick.denominator > 10**12 or any(abs(end) * tick.numerator >= 2**63 for end in ends):
        raise ValueError(f"{name} cannot count an offset in {dates.dtype}; use datetime64[us]")
    if (finer := np.promote_types(dates.dtype, "M8[s]")) == dates.dtype:
        return column
    # An infinity would overflow, and come back as a date.
    ticks = np.where(absent := column.missing(), 0, dates.view(np.int64))
    return column._replace(values=ticks.view(dates.dtype).astype(finer), nulls=absent)


def offsets(name: str, zone: zones.Zone, dtype: DType, ends: tuple[int, ...]) -> Offsets:
    """Return the offsets for a column that lies between `ends`, once it is `in_whole_seconds`."""
    if isinstance(zone, zones.OwnOffsets):
        return zone.ticks
    zone, tick = zones.parse(f"the zone of {name}", zone), tick_seconds(dtype)
    is_known = all(_FIRST <= end * tick.numerator // tick.denominator <= _LAST for end in ends)
    if not (is_known or isinstance(zone, datetime.timezone)):
        raise ValueError(f"{name} has a time zone, and a date outside the years 1 to 9999; fix it")
    return functools.partial(_Clock(zone, id(zone)).offsets, per_second=tick.denominator)
