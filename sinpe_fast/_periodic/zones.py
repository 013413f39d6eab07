"""The offsets from UTC that a time zone gives a column of dates."""

import datetime
import re
from collections.abc import Callable

import numpy as np

from .._backends.contract import Array
from .._inputs.checks import brief

_DAY = 86400
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_FIRST, _LAST = -62135596800, 253402300799  # the seconds of the years 1 to 9999


def _named(name: str) -> datetime.tzinfo:
    """Return the zone that Arrow or Polars names."""
    import zoneinfo

    if name == "UTC" or re.fullmatch(r"[+-]\d\d:?\d\d", name):
        return datetime.datetime.strptime(name.replace("UTC", "Z"), "%z").tzinfo or datetime.UTC
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError):
        raise ValueError(
            f"the time zone {brief(name)} is not known here; check it, or run `pip install tzdata`"
        ) from None


def _offset(zone: datetime.tzinfo, second: int) -> int:
    # A step past either end of Python's years would overflow, and no clock changes there.
    moment = _EPOCH + datetime.timedelta(0, min(max(second, _FIRST + 2 * _DAY), _LAST - 2 * _DAY))
    offset = moment.astimezone(zone).utcoffset()
    if offset is None or offset.microseconds:
        raise ValueError(f"the time zone {zone} has an offset of {offset}; use whole seconds")
    return offset.days * _DAY + offset.seconds


def _changes(zone: datetime.tzinfo, first: int, last: int) -> tuple[list[int], list[int]]:
    """Return the seconds at which the offset changes, and the offsets around them.

    No zone has changed its clocks twice within a day, so a daily look finds every change.
    """
    moments, offsets = [], [_offset(zone, first)]
    for before in range(first, last, _DAY):
        after = before + _DAY
        if (offset := _offset(zone, after)) != offsets[-1]:
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (
                    (before, middle) if _offset(zone, middle) == offset else (middle, after)
                )
            moments.append(after)
            offsets.append(offset)
    return moments, offsets


def offsets(
    name: str, zone: datetime.tzinfo | str, per_second: int, ends: tuple[int, ...], count: int
) -> Callable[[Array], Array]:
    """Return a function from ticks to their offsets in ticks, for `count` ticks between `ends`."""
    zone = _named(zone) if isinstance(zone, str) else zone
    first, last = (end // per_second for end in ends)
    if isinstance(zone, datetime.timezone):
        first = last = 0
    if first < _FIRST or last > _LAST:
        raise ValueError(f"{name} has a time zone, and a date outside the years 1 to 9999; fix it")
    if count < (last - first) // _DAY:  # asking for each is then the quicker way
        return lambda ticks: (
            per_second
            * np.array(
                [_offset(zone, second) for second in (ticks // per_second).tolist()], np.int64
            )
        )
    moments, seconds = _changes(zone, first, last)
    edges = np.array([per_second * moment for moment in moments if moment <= last], np.int64)
    shifts = per_second * np.array(seconds, np.int64)

    def look_up(ticks: Array) -> Array:
        low, high = edges.searchsorted((ticks.min(), ticks.max()), "right")
        found: Array = shifts[low : high + 1]
        return found if low == high else found[edges[low:high].searchsorted(ticks, "right")]

    return look_up
