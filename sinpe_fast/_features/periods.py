"""Periods, their harmonics and their origin, checked and held exactly."""

import re
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .._backends.contract import Array
from .._caches import cached
from .._columns import epochs, times, values
from .._columns.times import DATES, DURATIONS, NUMBERS, SECONDS, TIMES_OF_DAY, Time
from .._inputs import checks

#: Named periods of a fixed number of seconds, and those of a number of months.
_FIXED = {"minute": SECONDS["m"], "hour": SECONDS["h"], "day": SECONDS["D"], "week": SECONDS["W"]}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
NAMES = (*_FIXED, *_MONTHS)
_FIRST_MONDAY = 4 * SECONDS["D"]  # 1970-01-05
_TEXT = re.compile(r"(\d{1,30}(?:\.\d{1,9})?) ?(W|D|h|min|s|ms|us|ns)", re.ASCII)
_ERA_MONTHS = 400 * 12  # after which the calendar repeats


class Period(NamedTuple):
    label: str  # for a feature's name
    length: Fraction  # in seconds if it is for times; of a calendar period, a day's
    harmonics: int
    is_time: bool = True

    @property
    def is_named(self) -> bool:
        return self.label in NAMES

    @property
    def months(self) -> int:
        return _MONTHS.get(self.label, 0)


@cached
def edges(months: int) -> Array:
    """Return the days from 1970 on which calendar periods start, over an era; none for 0."""
    starts = np.arange(0, _ERA_MONTHS + 1, months) if months else np.empty(0, int)
    return starts.astype("M8[M]").astype("M8[D]").astype(np.int64)


def _of_text(name: str, text: str) -> Time:
    if not (match := _TEXT.fullmatch(text)):
        raise ValueError(
            f"{name} is the unknown name {checks.brief(text)}{checks.alternatives(text, NAMES)}. "
            "For another length, pass a duration, or a number and one of W, D, h, min, s, ms, us "
            "and ns, such as '15min'"
        )
    seconds = Fraction(match[1]) * SECONDS[match[2].replace("min", "m")]
    return Time.of_seconds(DURATIONS, seconds)


def _period(name: str, value: Any, harmonics: int) -> Period:
    if isinstance(value, str) and value in NAMES:
        return Period(str(value), _FIXED.get(value, SECONDS["D"]), harmonics)
    given = _of_text(name, value) if isinstance(value, str) else value
    time = None if times.is_null(given) else times.as_time(name, given)
    if time.kind != DURATIONS if time else not values.is_number(value):
        raise TypeError(
            f"{name} is {checks.brief(value)}; pass a number, a duration or a name, such as 24, "
            "datetime.timedelta(hours=12) or 'month'"
        )
    length = time.seconds if time else values.exact(name, value)
    if length <= 0:
        raise ValueError(f"{name} must be positive, got {checks.brief(value)}")
    if not time:
        return Period(str(length if length.denominator == 1 else value), length, harmonics, False)
    unit = times.whole_unit(length)
    return Period(f"{length / SECONDS[unit]}{'min' if unit == 'm' else unit}", length, harmonics)


def parse(periods: Any, harmonics: Any) -> tuple[Period, ...]:
    is_one = checks.is_scalar(periods) or isinstance(periods, bytes)
    if isinstance(periods, dict | set | frozenset) or not (is_one or len(periods)):
        raise ValueError(
            f"periods must be one period or a list of them; got {checks.brief(periods)}"
        )
    total = 1 if is_one else len(periods)
    checks.width("the number of periods", total, most=checks.MOST_AXES)
    if isinstance(harmonics, dict):  # its keys would be read as the counts
        raise ValueError(f"harmonics is {checks.brief(harmonics)}; pass a count, or a list of them")
    counts = checks.sizes("harmonics", harmonics)
    if counts and not any(counts):
        raise ValueError(
            f"harmonics is {checks.brief(harmonics)}; it must be at least 1 for some period"
        )
    counts = counts * total if checks.is_scalar(harmonics) else counts
    if len(counts) != total:
        raise ValueError(
            f"harmonics has {len(counts)} counts for {total} periods; pass one, or one for each"
        )
    checks.width("the number of features, twice all harmonics,", 2 * sum(counts))
    given = {"periods": periods} if is_one else {f"periods[{i}]": p for i, p in enumerate(periods)}
    return tuple(map(_period, given, given.values(), counts))


def parse_origin(origin: Any, periods: tuple[Period, ...], in_utc: bool) -> Time | Fraction | None:
    if origin is None:
        return None
    if all(period.is_named for period in periods):
        raise ValueError(
            f"origin is {checks.brief(origin)}, but named periods follow the calendar; leave it "
            "out, or give the period as a duration"
        )
    time = times.parse("origin", origin)
    if not (time or values.is_number(origin)):
        raise ValueError(f"origin is {checks.brief(origin)}; pass a number, a date or a duration")
    if not time:
        return values.exact("origin", origin)
    # One form for each instant, so that equal settings compare equal.
    is_instant = time.offset is not None or (in_utc and time.kind == DATES)
    return Time.of_seconds(time.kind, time.seconds, 0 if is_instant else None)


def check(period: Period, origin: Time | Fraction | None, name: str, column: values.Column) -> None:
    """Refuse a period or an origin that does not suit the column."""
    kind = column.kind
    if kind is None:
        return
    if period.is_time == (kind == NUMBERS):
        cure = (
            "pass a duration or a name, such as np.timedelta64(24, 'h') or 'day'"
            if kind != NUMBERS
            else f"pass a number as the period. {epochs.HINT}"
        )
        raise TypeError(
            f"{name} holds {kind}, which the period {period.label} does not fit; {cure}"
        )
    if period.is_named:
        if (period.months and kind != DATES) or (kind == TIMES_OF_DAY and period.label == "week"):
            raise TypeError(f"{name} holds {kind}, which lie in no {period.label}; pass dates")
        return
    if origin is None:
        return
    if (given := origin.kind if isinstance(origin, Time) else NUMBERS) != kind:
        raise TypeError(f"{name} holds {kind}, so origin must be one of those too, not of {given}")
    if isinstance(origin, Time):
        check_zone_of_origin(origin.offset is not None, name, column)


def check_zone_of_origin(is_zoned: bool, name: str, column: values.Column) -> None:
    if is_zoned != (column.zone is not None):
        has, lacks = ("origin", name) if is_zoned else (name, "origin")
        raise ValueError(
            f"only one of origin and {name} has a time zone: {has} has one, and {lacks} has none. "
            "Give both one, as in '2024-01-31T00:00+01:00', or neither. Unix times are in UTC"
        )


def start(period: Period, origin: Time | Fraction | None, kind: str | None) -> Fraction:
    """Return where a period's phase is 0, for values of this kind."""
    if period.label == "week" and kind == DATES:
        return _FIRST_MONDAY
    if period.is_named or origin is None:
        return Fraction(0)
    return origin.seconds if isinstance(origin, Time) else origin
