"""Read numbers or times as users hold them, with their zones and nulls, and without rounding.

No library is imported: each is known by the attributes of its columns.
"""

import datetime
import decimal
import math
import numbers
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .._backends.contract import Array
from .._inputs import arrays, checks, dtypes
from .._interop import tensors
from . import times
from .times import DATES, DURATIONS, NUMBERS, SECONDS, TIMES_OF_DAY

NAT = np.iinfo(np.int64).min
_PARSE = "parse it first, as with pandas.to_datetime or np.array(..., 'datetime64[s]')"


class Column(NamedTuple):
    """Values of one kind, in any shape."""

    kind: str | None  # None if there is no value to tell by
    #: Numbers, which are Python's where no dtype holds them; or NumPy's times, in UTC if zoned.
    values: Array
    nulls: Array | None = None  # marks missing values, besides any NaN or NaT
    zone: datetime.tzinfo | str | Array | None = None  # or each value's own offset, in ticks

    def as_nulls(self) -> "Column":
        """Return a column whose values are all missing, without the kind that its dtype implies."""
        shape = self.values.shape
        return Column(None, np.broadcast_to(0, shape), np.broadcast_to(True, shape))

    def missing(self) -> Array:
        absent: Array = np.asarray(self.values != self.values)
        return absent if self.nulls is None else absent | self.nulls


def _of_array(name: str, array: Array, nulls: Any = None) -> Column:
    kind, nulls = array.dtype.kind, None if nulls is None else np.asarray(nulls)
    if kind in "mM":
        return Column(DATES if kind == "M" else DURATIONS, times.in_fixed_unit(name, array), nulls)
    if kind == "f" and array.itemsize > 8:  # a long double holds more than a kernel reads
        return _of_array(name, array.astype(object), nulls)
    if kind in "iuf" or dtypes.find(array.dtype):
        return Column(NUMBERS, array.astype(np.float32) if kind == "V" else array, nulls)
    if kind == "O":
        return _of_objects(name, array if nulls is None else np.where(nulls, None, array))  # type: ignore[call-overload]
    if kind in "SUT":
        raise TypeError(
            f"{name} holds text, such as {checks.brief(array.flat[:1].tolist())}; {_PARSE}"
        )
    raise TypeError(f"{name} has dtype {array.dtype}; pass numbers, dates, durations or times")


def _numbers(items: list[Any]) -> Array:
    whole = [int(item) for item in items if isinstance(item, numbers.Integral)]
    if len(whole) == len(items) and all(-(2**63) <= item < 2**63 for item in whole):
        return np.array(whole, np.int64)
    doubles = numbers.Integral, float, np.float32, np.float16
    if all(isinstance(item, doubles) for item in items) and all(abs(n) <= 2**53 for n in whole):
        return np.array(items, np.float64)
    return np.array([item if abs(item) == math.inf else exact("", item) for item in items], object)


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


def _of_objects(name: str, objects: Array) -> Column:
    nulls = np.fromiter(map(times.is_missing, objects.flat), bool).reshape(objects.shape)
    items, found, kinds = objects[~nulls].tolist(), [], set()
    for index, item in zip(np.flatnonzero(~nulls), items, strict=True):
        if time := times.as_time(name, item):
            found.append(time)
        elif not is_number(item):
            cure = _PARSE if isinstance(item, str | bytes) else "pass a number or a time"
            where = arrays.element_name(name, objects.shape, index)
            raise TypeError(f"{where} is {checks.brief(item)}; {cure}")
        kinds.add(time.kind if time else NUMBERS)
    if len(kinds) > 1:
        raise ValueError(f"{name} mixes {' and '.join(sorted(kinds))}; pass one kind at a time")

    def placed(known: Array) -> Array:
        array = np.zeros(objects.shape, known.dtype)
        array[~nulls] = known
        return array

    values, shifts = _times(name, found) if found else (_numbers(items), None)
    zone = None if shifts is None else placed(shifts)
    return Column(
        kinds.pop() if kinds else None, placed(values), nulls if nulls.any() else None, zone
    )


def _refuse_nested(name: str, kind: Any) -> ValueError:
    return ValueError(f"{name} has the nested type {kind}; flatten it, or pass its fields")


def _of_arrow(name: str, column: Any) -> Column:
    if hasattr(column.type, "index_type"):  # a dictionary
        column = column.cast(column.type.value_type)
    if hasattr(column.type, "run_end_type"):
        return read(name, column.to_pylist())
    if column.type.num_fields or hasattr(column.type, "storage_type"):
        raise _refuse_nested(name, column.type)
    kind, nulls = str(column.type), column.is_null() if column.null_count else None
    if kind.startswith(("time32", "time64")):
        ticks = np.asarray(column.cast(f"int{column.type.bit_width}").fill_null(0))
        found = _of_array(name, ticks.astype(f"m8[{column.type.unit}]"), nulls)
        return found._replace(kind=TIMES_OF_DAY)
    if nulls is not None and kind.startswith(("int", "uint")):  # NumPy would get them as reals
        return _of_array(name, np.asarray(column.fill_null(0)), nulls)
    zone = getattr(column.type, "tz", None)
    return _of_array(name, np.asarray(column))._replace(zone=zone or None)


def _of_polars(name: str, column: Any) -> Column:
    if column.dtype.is_nested():
        raise _refuse_nested(name, column.dtype)
    kind, nulls = str(column.dtype), column.is_null() if column.null_count() else None
    if kind == "Time":
        ticks = np.asarray(column.to_physical().fill_null(0)).view("m8[ns]")
        return _of_array(name, ticks, nulls)._replace(kind=TIMES_OF_DAY)
    if kind.endswith("Int128") or kind == "Null":  # NumPy has no such dtypes
        return read(name, column.to_list())
    if nulls is not None and column.dtype.is_integer():
        return _of_array(name, np.asarray(column.fill_null(0)), nulls)
    if zone := getattr(column.dtype, "time_zone", None):
        return _of_array(name, np.asarray(column))._replace(zone=zone)
    return _of_array(name, np.asarray(column))


def _of_pandas(name: str, array: Any) -> Column:
    if hasattr(array.dtype, "pyarrow_dtype"):
        return _of_arrow(name, array.__arrow_array__())
    if hasattr(array, "codes") and len(array.categories) and array.categories.dtype.kind != "O":
        kind, values, _, zone = read(name, array.categories)
        zone = zone[array.codes] if isinstance(zone, np.ndarray) else zone
        return Column(kind, values[array.codes], array.codes < 0, zone)
    if (zone := getattr(array.dtype, "tz", None)) is not None:
        return _of_array(name, np.asarray(array.tz_convert(None)))._replace(zone=zone)
    if hasattr(array, "_mask"):  # a nullable dtype
        return _of_array(name, array.to_numpy(array.dtype.numpy_dtype, na_value=0), array.isna())
    return _of_array(name, np.asarray(array))


def _listed(name: str, value: Any, depth: int = 0) -> Any:
    """Unwrap nested arrays to their own scalars, since NumPy would drop units and zones."""
    if depth > checks.MOST_ARRAY_AXES:
        raise ValueError(f"{name} is nested deeper than an array can be")
    if tensors.is_tensor(value):
        value = arrays.as_array(name, value)
    if isinstance(value, str | bytes) or checks.is_scalar(value) or isinstance(value, dict | set):
        return times.unwrapped(value)
    if split(value) is not None:
        raise TypeError(f"{name} holds a table; pass its columns one at a time")
    return [
        item if type(item) in (int, float) else _listed(name, item, depth + 1) for item in value
    ]


def split(table: Any) -> list[Any] | None:
    """Return the columns of a pandas, Polars or Arrow table, each in its own dtype."""
    if hasattr(type(table), "collect") or (hasattr(type(table), "iloc") and hasattr(table, "dask")):
        raise TypeError(
            "got a lazy frame; make the call on each batch, within map_batches or map_partitions"
        )
    if hasattr(table, "iloc") and table.ndim == 2:
        return [table.iloc[:, i] for i in range(table.shape[1])]
    for method in ("itercolumns", "get_columns"):
        if hasattr(type(table), method):
            return list(getattr(table, method)())
    return None


def read(name: str, values: Any) -> Column:
    if isinstance(values, np.ma.MaskedArray):
        return _of_array(name, np.asarray(values), np.ma.getmaskarray(values))
    if hasattr(values, "null_count") and hasattr(values, "type"):
        return _of_arrow(name, values)
    if hasattr(values, "to_physical"):
        if not hasattr(values, "dtype"):
            raise TypeError(f"{name} is an expression; make the call within its map_batches")
        return _of_polars(name, values)
    if hasattr(values, "isna") and getattr(values, "ndim", 0) == 1 and not hasattr(values, "dask"):
        return _of_pandas(name, getattr(values, "array", values))
    if arrays.is_dask(values) or hasattr(values, "dask"):
        return read(name, values.compute())
    if isinstance(values, range) or (
        hasattr(values, "__array__") and not isinstance(values, Sequence)
    ):
        return _of_array(name, arrays.as_array(name, values))
    kinds = set(map(type, values)) if type(values) is list else None
    if kinds == {float} or (kinds == {int} and max(map(abs, values)) < 2**63):
        return _of_array(name, np.array(values, np.float64 if kinds == {float} else np.int64))
    try:
        return _of_objects(name, np.array(_listed(name, values), object))
    except OverflowError:
        raise ValueError(f"{name} holds a time too far out to count; check it") from None


def is_number(value: Any) -> bool:
    kinds = numbers.Real, decimal.Decimal
    is_real = isinstance(value, kinds) or tensors.is_tensor(value) or type(value) is np.ndarray
    return is_real and not isinstance(value, bool | np.timedelta64) and checks.is_scalar(value)


def exact(name: str, number: Any) -> Fraction:
    """Return a finite number as it is held, so 0.1 is the double nearest to a tenth."""
    if isinstance(number, numbers.Rational) and not isinstance(number, bool):
        return Fraction(int(number.numerator), int(number.denominator))
    if isinstance(number, decimal.Decimal) and number.is_finite():
        return Fraction(number)
    if isinstance(number, np.longdouble) and np.isfinite(number):
        return Fraction(*number.as_integer_ratio())
    return Fraction(checks.real(name, number))
