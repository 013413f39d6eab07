"""A column, and how one is made from a NumPy array or from Python's objects without rounding."""

import decimal
import math
import numbers
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .._backends.contract import Array
from .._inputs import arrays, checks, dtypes
from .._interop import tensors
from . import times, zones
from .times import DATES, DURATIONS, NAT, NUMBERS, SECONDS

_MOST_EXPONENT = 5000  # of a Decimal, whose fraction takes that many digits
#: How each library parses text. Left to guess a format, some take 01.02. for January.
_PARSERS = {
    "Python": "[datetime.datetime.fromisoformat(text) for text in column]",
    "pandas": "pd.to_datetime(column, format='ISO8601')",
    "Polars": "column.cast(pl.String).str.to_datetime('%Y-%m-%d %H:%M:%S')",
    "Arrow": "pyarrow.compute.strptime(column.cast('string'), '%Y-%m-%d %H:%M:%S', 's')",
    "Dask": "dd.to_datetime(column, format='ISO8601')",
    "DuckDB": "strptime(column, '%Y-%m-%d %H:%M:%S')",
    "Spark": "to_timestamp(column, 'yyyy-MM-dd HH:mm:ss')",
}


class Column(NamedTuple):
    """Values of one kind, in any shape."""

    kind: str | None  # None if there is no value to tell by
    #: Numbers, which are Python's where no dtype holds them; or NumPy's times, in UTC if zoned.
    values: Array
    #: Marks missing values besides NaN and infinite times. NaT counts only without it, since
    #: Arrow can hold -2^63.
    nulls: Array | None = None
    zone: zones.Zone | None = None

    def as_nulls(self) -> "Column":
        """Return a column whose values are all missing, without the kind that its dtype implies."""
        shape = self.values.shape
        return Column(None, np.broadcast_to(0, shape), np.broadcast_to(True, shape))

    def in_utc(self) -> "Column":
        """Return a column whose dates, if they have no zone, are instants in UTC."""
        return self._replace(zone="UTC") if self.kind == DATES and self.zone is None else self

    def missing(self) -> Array:
        values = self.values
        if values.dtype.kind in "mM":  # comparing their integers is several times as quick
            ticks = values.view(np.int64)
            if self.nulls is None:
                return np.asarray((ticks <= -times.INFINITY) | (ticks == times.INFINITY))
            return np.asarray(self.nulls | times.is_infinite(ticks))
        absent: Array = np.asarray(values != values)
        return absent if self.nulls is None else absent | self.nulls


def _parse_first(library: str) -> str:
    return f"parse it first, stating its own format, as in {_PARSERS[library]}"


def refuse_text(name: str, dtype: object, library: str) -> TypeError:
    return TypeError(f"{name} holds text (dtype {dtype}); {_parse_first(library)}")


def refuse_dtype(name: str, dtype: object) -> TypeError:
    return TypeError(f"{name} has dtype {dtype}; pass numbers, dates, durations or times")


def of_array(name: str, array: Array, nulls: Any = None) -> Column:
    kind, nulls = array.dtype.kind, None if nulls is None else np.asarray(nulls)
    if kind in "mM":
        array = times.in_fixed_unit(name, array)
        nulls = None if nulls is None else nulls | np.isnat(array)
        return Column(DATES if kind == "M" else DURATIONS, array, nulls)
    if kind == "f" and array.itemsize > 8:  # a long double holds more than a kernel reads
        return of_array(name, array.astype(object), nulls)
    if kind in "iuf" or dtypes.find(array.dtype):
        return Column(NUMBERS, array.astype(np.float32) if kind == "V" else array, nulls)
    if kind == "O":
        return of_objects(name, array if nulls is None else np.where(nulls, None, array))  # type: ignore[call-overload]
    if kind in "SUT":
        raise refuse_text(name, array.dtype, "Python")
    raise refuse_dtype(name, array.dtype)


def _numbers(name: str, items: list[Any]) -> Array:
    whole = [int(item) for item in items if isinstance(item, numbers.Integral)]
    if len(whole) == len(items) and all(-(2**63) <= item < 2**63 for item in whole):
        return np.array(whole, np.int64)
    doubles = numbers.Integral, float, np.float32, np.float16
    if all(isinstance(item, doubles) for item in items) and all(abs(n) <= 2**53 for n in whole):
        return np.array(items, np.float64)
    return np.array(
        [item if item in (math.inf, -math.inf) else exact(name, item) for item in items], object
    )


def _times(name: str, found: list[times.Time]) -> tuple[Array, Array | None]:
    """Return the times in their finest unit, and their offsets if they have zones."""
    zoned = {time.offset is not None for time in found}
    if len(zoned) > 1:
        raise ValueError(f"{name} mixes dates with a time zone and dates without; give all one")
    units = {time.unit for time in found} | ({"us"} if True in zoned else set())
    unit = min(units, key=SECONDS.__getitem__)
    scales = {own: int(SECONDS[own] / SECONDS[unit]) for own in units}
    ticks = [time.ticks * scales[time.unit] for time in found]
    if not NAT < min(ticks) <= max(ticks) < 2**63:
        raise ValueError(f"{name} spans too long to count in {unit!r}; give all a coarser unit")
    values = np.array(ticks, np.int64).view(f"{'M' if found[0].kind == DATES else 'm'}8[{unit}]")
    shifts = [time.offset * scales["us"] for time in found if time.offset is not None]
    return values, np.array(shifts, np.int64) if shifts else None


def of_objects(name: str, objects: Array, library: str = "Python") -> Column:
    nulls = np.fromiter(map(times.is_missing, objects.flat), bool).reshape(objects.shape)
    items, found, kinds = objects[~nulls].tolist(), [], set()
    for index, item in zip(np.flatnonzero(~nulls), items, strict=True):
        if time := times.as_time(name, item):
            found.append(time)
        elif not is_number(item):
            is_text = isinstance(item, str | bytes)
            cure = _parse_first(library) if is_text else "pass a number or a time"
            where = arrays.element_name(name, objects.shape, index)
            raise TypeError(f"{where} is {checks.brief(item)}; {cure}")
        kinds.add(time.kind if time else NUMBERS)
    if len(kinds) > 1:
        raise ValueError(f"{name} mixes {' and '.join(sorted(kinds))}; pass one kind at a time")

    def placed(known: Array) -> Array:
        array = np.zeros(objects.shape, known.dtype)
        array[~nulls] = known
        return array

    values, shifts = _times(name, found) if found else (_numbers(name, items), None)
    zone = None
    if shifts is not None:
        zone = zones.OwnOffsets(placed(shifts), zones.distinct_names([t.zone for t in found]))
    return Column(
        kinds.pop() if kinds else None, placed(values), nulls if nulls.any() else None, zone
    )


def is_number(value: Any) -> bool:
    kinds = numbers.Real, decimal.Decimal
    is_real = isinstance(value, kinds) or tensors.is_tensor(value) or type(value) is np.ndarray
    return is_real and not isinstance(value, bool | np.timedelta64) and checks.is_scalar(value)


def exact(name: str, number: Any) -> Fraction:
    """Return a finite number as it is held, so 0.1 is the double nearest to a tenth."""
    if isinstance(number, numbers.Rational) and not isinstance(number, bool):
        return Fraction(int(number.numerator), int(number.denominator))
    if isinstance(number, decimal.Decimal) and number.is_finite():
        if number and abs(number.adjusted()) > _MOST_EXPONENT:
            raise ValueError(
                f"{name} holds {checks.brief(number)}, whose exponent is past the limit of "
                f"{_MOST_EXPONENT}; round it"
            )
        return Fraction(number or 0)  # a zero may have any exponent
    if isinstance(number, np.longdouble) and np.isfinite(number):
        return Fraction(*number.as_integer_ratio())
    return Fraction(checks.real(name, number))
