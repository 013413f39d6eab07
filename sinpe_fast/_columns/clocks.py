"""Look up a time zone's offsets from UTC for many instants at once.

A tzinfo can only be asked about one instant at a time. So each day that occurs is asked about
once, and its rule is kept for later calls. No zone has changed its clocks twice within a day.
"""

import dataclasses
import datetime
from typing import NamedTuple, TypeAlias

import numpy as np

from .. import _caches
from .._backends.contract import RULE_BITS, Array
from .._inputs.dtypes import DType
from .._inputs.positions import bounds
from . import zones
from .times import NAT, tick_seconds
from .values import Column

_DAY = 86400
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_FIRST, _LAST = -62135596800, 253402300799  # the seconds of the years 1 to 9999
_FINE = frozenset(np.dtype(f"M8[{unit}]") for unit in ("s", "ms", "us", "ns"))

# A page holds the rules of 179 years in 512 KiB. The first starts in 1900, so most data needs one.
_PAGE_DAYS, _FIRST_PAGE_DAY = 1 << 16, -25567
# A rule packs three fields: the second of the day at which the clocks change, the offset before,
# and the offset after. Being one word, it needs no lock. 0 stands for a day not yet asked about.
_FIELD = (1 << RULE_BITS) - 1
_CHANGING = 1 << 2 * RULE_BITS  # the least rule of a day on which the clocks change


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
    return (change << RULE_BITS | before + _DAY) << RULE_BITS | after + _DAY


class Rules(NamedTuple):
    """A page of a zone's rules, as the compiled kernel reads it."""

    page: Array
    first_day: int
    per_second: int


@dataclasses.dataclass(frozen=True, slots=True)
class Clock:
    """A zone's wall clock, for dates of one dtype."""

    zone: datetime.tzinfo
    # So many ticks last so many seconds. Once dates are `in_whole_seconds`, they last one.
    seconds: int
    per_second: int
    fixed: int | None  # the offset in seconds, if it never changes

    @classmethod
    def of(cls, name: str, zone: datetime.tzinfo | str, dtype: DType) -> "Clock":
        zone = zones.parse(f"the zone of {name}", zone)
        is_fixed = isinstance(zone, datetime.timezone) and not zone.utcoffset(None).microseconds
        return cls(
            zone, *tick_seconds(dtype).as_integer_ratio(), _offset(zone, 0) if is_fixed else None
        )

    def _page(self, number: int) -> Array:
        key = Clock, id(self.zone), number  # the entry holds the zone, and so keeps its address
        kept = _caches.find(key) or _caches.keep(key, (np.zeros(_PAGE_DAYS, np.int64), self.zone))
        page: Array = kept[0]
        return page

    def _rules(self, days: Array) -> Array:
        low, high = bounds(days)
        number = (low - _FIRST_PAGE_DAY) // _PAGE_DAYS
        start = _FIRST_PAGE_DAY + number * _PAGE_DAYS
        if high >= start + _PAGE_DAYS:
            joined, is_early = np.empty_like(days), days < start + _PAGE_DAYS
            for part in (is_early, ~is_early):
                joined[part] = self._rules(days[part])
            return joined
        page = self._page(number)
        rules: Array = page.take(places := days - start)
        if np.count_nonzero(rules) < len(rules):
            new = np.unique(places[rules == 0])
            page[new] = [_rule(self.zone, start + place) for place in new.tolist()]
            rules = page.take(places)
        return rules

    def _steady(self, low: int, high: int) -> int | None:
        """Return the offset in seconds from one day to another, if it is known to be the same."""
        number, place = divmod(low - _FIRST_PAGE_DAY, _PAGE_DAYS)
        if (last := place + high - low) >= _PAGE_DAYS:
            return None
        page = self._page(number)
        rule: int = page.item(place)
        if not 0 < rule < _CHANGING or (
            low < high and np.count_nonzero(page[place : last + 1] - rule)
        ):
            return None
        return (rule & _FIELD) - _DAY

    def each(self, ticks: Array) -> Array | int:
        """Return the offset of each instant, or one for all. They must be `in_whole_seconds`."""
        per_second = self.per_second
        per_day, (low, high) = per_second * _DAY, bounds(ticks)
        if (steady := self._steady(low // per_day, high // per_day)) is not None:
            return steady * per_second
        rules = self._rules(ticks // per_day)
        if (at := (rules >= _CHANGING).nonzero()[0]).size:
            is_before = ticks[at] // per_second % _DAY < rules[at] // _CHANGING
            rules[at[is_before]] >>= RULE_BITS
        rules &= _FIELD
        rules -= _DAY
        rules *= per_second
        return rules

    def known_rules(self) -> Rules:
        """Return the page that most dates need. `each` writes a day's rule there when it is met."""
        return Rules(self._page(0), _FIRST_PAGE_DAY, self.per_second)

    def offsets(self, name: str, ends: tuple[int, ...]) -> "int | Clock":
        """Check a column that lies between `ends`. Return its one offset, or else this clock."""
        if self.fixed is not None or not ends:
            return (self.fixed or 0) * self.per_second
        low, high = (end * self.seconds // self.per_second for end in ends)
        if low < _FIRST or high > _LAST:
            raise ValueError(
                f"{name} has a time zone, and a date outside the years 1 to 9999; fix it, or "
                "if it is a Unix time, check the unit in epoch"
            )
        return self


#: From UTC to the wall clock, in ticks: one for all, each value's own, or a clock to ask.
Offsets: TypeAlias = int | Array | Clock


def in_whole_seconds(name: str, column: Column, ends: tuple[int, ...]) -> Column:
    """Return dates in ticks that can count a zone's offset, as hours or days cannot."""
    dates = column.values
    if dates.dtype in _FINE and NAT not in ends:
        return column
    tick = tick_seconds(dates.dtype)
    if tick.denominator > 10**12 or any(abs(end) * tick.numerator >= 2**63 for end in ends):
        raise ValueError(f"{name} cannot count an offset in {dates.dtype}; use datetime64[us]")
    if (finer := in_seconds(dates.dtype)) == dates.dtype:
        return column
    # An infinity would overflow, and come back as a date.
    ticks = np.where(absent := column.missing(), 0, dates.view(np.int64))
    return column._replace(values=ticks.view(dates.dtype).astype(finer), nulls=absent)


def in_seconds(dtype: DType) -> DType:
    """Return the dtype that `in_whole_seconds` gives, for dates that it accepts."""
    return dtype if tick_seconds(dtype).denominator > 10**12 else np.promote_types(dtype, "M8[s]")
