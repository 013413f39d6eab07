"""Single dates, durations and times of day, and the units that arrays of them count in."""

import contextlib
import dataclasses
import datetime
import re
import sys
from fractions import Fraction
from typing import Any

import numpy as np

from .._backends.contract import Array
from .._inputs.checks import brief
from . import zones

NUMBERS, DATES, DURATIONS, TIMES_OF_DAY = "numbers", "dates", "durations", "times of day"

#: The length of each of NumPy's units that has a fixed one.
SECONDS = {
    **{u: Fraction(n) for u, n in {"W": 604800, "D": 86400, "h": 3600, "m": 60, "s": 1}.items()},
    **{f"{prefix}s": Fraction(1, 1000**k) for k, prefix in enumerate("munpfa", 1)},
}
NAT = -(2**63)
#: DuckDB writes an infinite time as this many ticks, of either sign. It counts as missing.
INFINITY = 2**63 - 1
_MICROSECOND = datetime.timedelta(microseconds=1)
_EPOCH = datetime.datetime(1970, 1, 1)
_ISO_DATE = re.compile(
    r"(?P<date>[+-]?\d{4}(-\d\d){0,2})"
    r"([T ](?P<clock>\d\d(:\d\d){0,2})((?<=:\d\d:\d\d)\.(?P<decimals>\d{1,18}))?"
    r"(?P<zone>Z|[+-]\d\d(:?\d\d)?)?)?",
    re.ASCII,
)
_ARROW_TIMES = "timestamp", "date", "duration"
_FARTHEST_YEAR = 10**15  # its days still fit 64 bits


@dataclasses.dataclass(slots=True, unsafe_hash=True)  # never changed, but `frozen` is slow to make
class Time:
    """A date counts from 1970, in UTC if it has a zone. A time of day counts from midnight."""

    kind: str
    ticks: int
    unit: str
    offset: int | None = None  # of a date's zone, in microseconds
    zone: zones.Zone | None = dataclasses.field(default=None, compare=False)

    @classmethod
    def of_seconds(cls, kind: str, seconds: Fraction, offset: int | None = None) -> "Time":
        unit = whole_unit(seconds)
        return cls(kind, int(seconds / SECONDS[unit]), unit, offset)

    @property
    def seconds(self) -> Fraction:
        return self.ticks * SECONDS[self.unit]


def is_infinite(ticks: Any, bits: int = 64) -> Any:
    """Mark the infinities among ticks that were stored in this many bits."""
    largest = INFINITY >> 64 - bits
    return (ticks == largest) | (ticks == -largest)


def in_fixed_unit(name: str, array: Array) -> Array:
    """Return NumPy times in a unit of fixed length, and in native byte order."""
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    unit, step = np.datetime_data(array.dtype)
    if unit in SECONDS:
        return array
    array = array.copy()
    array.view(np.int64)[is_infinite(array.view(np.int64))] = NAT
    known = array[~np.isnat(array)].view(np.int64)
    if known.size and (unit == "generic" or array.dtype.kind == "m"):
        raise ValueError(
            f"{name} has dtype {array.dtype}, whose unit has no fixed length; use days or a "
            'smaller unit, or for a calendar period the name "month", "quarter" or "year"'
        )
    if known.size and np.abs(known).max() > _FARTHEST_YEAR // step:
        raise ValueError(f"{name} lies past the limit of {_FARTHEST_YEAR} years; check its unit")
    return array.astype(f"{array.dtype.kind}8[D]")


def whole_unit(seconds: Fraction) -> str:
    """Return the longest unit, up to a day, of which this is a whole number."""
    return next(u for u, length in SECONDS.items() if u != "W" and not seconds % length)


def tick_seconds(dtype: np.dtype[Any]) -> Fraction:
    unit, step = np.datetime_data(dtype)
    return step * SECONDS[unit]


def _of_numpy(name: str, value: Any) -> Time:
    array = in_fixed_unit(name, np.asarray(value))
    unit, step = np.datetime_data(array.dtype)
    kind = DATES if array.dtype.kind == "M" else DURATIONS
    return Time(kind, step * array.view(np.int64).item(), unit)


def unwrapped(value: Any) -> Any:
    """Return the scalar in an array of no axes, or in an Arrow scalar."""
    if type(value) is np.ndarray and not value.ndim:
        return value[()]
    if not hasattr(value, "as_py"):
        return value
    if value.is_valid and str(value.type) == "time64[ns]" and value.value % 1000:
        raise ValueError(f"the time {value.value} ns is finer than Python's; pass it in an array")
    return value.as_py()


def _of_datetime(name: str, value: Any) -> Time:
    if value.tzinfo and (zone := zones.standard(value.tzinfo)) is not value.tzinfo:
        with contextlib.suppress(OverflowError):  # at either end of Python's years
            value = value.astimezone(zone)
    offset = value.utcoffset()
    if not hasattr(value, "asm8"):
        shift = None if offset is None else offset // _MICROSECOND
        wall = (value.replace(tzinfo=None) - _EPOCH) // _MICROSECOND
        return Time(DATES, wall - (shift or 0), "us", shift, value.tzinfo)
    time = _of_numpy(name, value.asm8)  # pandas, whose nanoseconds Python's types would drop
    if offset is None:
        return time
    # Its clock and its instant are right even where dateutil's utcoffset is not, as in Dublin.
    clock = datetime.datetime.combine(value, datetime.datetime.time(value))
    shift = (clock - _EPOCH) // _MICROSECOND - time.seconds // SECONDS["us"]
    return Time(DATES, time.ticks, time.unit, shift, value.tzinfo)


def as_time(name: str, value: Any) -> Time | None:
    """Return a time that is not missing, or None for anything else."""
    value = unwrapped(value)
    if isinstance(value, Time):
        return value
    if (pandas := sys.modules.get("pandas")) and isinstance(value, pandas.Period):
        value = value.start_time
    if isinstance(value, datetime.datetime):
        return _of_datetime(name, value)
    value = getattr(value, "asm8", value)  # a pandas Timedelta, with its nanoseconds
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _of_numpy(name, value)
    if isinstance(value, datetime.date):
        return Time(DATES, (value - _EPOCH.date()).days, "D")
    if isinstance(value, datetime.timedelta):
        return Time(DURATIONS, value // _MICROSECOND, "us")
    if isinstance(value, datetime.time):
        on_first_day = datetime.datetime.combine(_EPOCH, value, None)
        return Time(TIMES_OF_DAY, (on_first_day - _EPOCH) // _MICROSECOND, "us")
    return None


def is_null(item: Any) -> bool:
    item = unwrapped(item)
    if item is None or item is np.ma.masked or type(item).__name__ == "NAType":
        return True
    return (item != item) is True or (item != item) is np.True_


def is_missing(item: Any) -> bool:
    """Return whether a value of a column is a null or an infinite time."""
    if hasattr(item, "as_py") and item.is_valid and str(item.type).startswith(_ARROW_TIMES):
        return bool(is_infinite(item.value, item.type.bit_width))
    time = getattr(item := unwrapped(item), "asm8", item)  # of pandas
    is_time = isinstance(time, np.datetime64 | np.timedelta64)
    return is_null(item) or (is_time and is_infinite(int(time.view(np.int64))))


def parse(name: str, value: Any) -> Time | None:
    """Return a setting that is a time or a date in ISO form, or None if it is anything else."""
    if not isinstance(value, str):
        return None if is_null(value) else as_time(name, value)
    # NumPy's own parser has no zones, and overflows on many decimals.
    with contextlib.suppress(ValueError):
        if match := _ISO_DATE.fullmatch(value):
            date, clock, decimals, zone = map(match.group, ("date", "clock", "decimals", "zone"))
            if not clock:
                return _of_numpy(name, np.datetime64(date))
            offset = datetime.time.fromisoformat(f"00{zone or ''}").utcoffset()
            shift = None if offset is None else offset // _MICROSECOND
            seconds = _of_numpy(name, np.datetime64(f"{date}T{clock}")).seconds
            seconds += Fraction(f"0.{decimals or 0}") - (shift or 0) * SECONDS["us"]
            return Time.of_seconds(DATES, seconds, shift)
    raise ValueError(f"{name} must be a date, such as '2024-01-31'; got {brief(value)}")
