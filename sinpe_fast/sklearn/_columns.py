"""Split a table into columns, and count its dates and durations in a unit."""

import datetime
import numbers
import re
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._backends.contract import Array
from .._inputs import arrays, tensors
from .._inputs.positions import as_numbers

UNITS = ("W", "D", "h", "m", "s", "ms", "us", "ns")
_TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


def as_time(value: Any) -> Any:
    """Return a NumPy date or duration; one with a time zone is given in UTC."""
    if hasattr(value, "asm8"):  # pandas, whose nanoseconds NumPy's conversion would drop
        return value.asm8
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return np.timedelta64(value)
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, str) and re.match(r"\s*\d{5}", value):  # NumPy would read it as a year
        raise ValueError(f"{value!r} is not of the form YYYY-MM-DD")
    return np.datetime64(value)


def _has_times(array: Array) -> bool:
    kind = array.dtype.kind
    return kind in "mM" or (kind == "O" and any(isinstance(item, _TIMES) for item in array.flat))


def _missing(item: Any) -> bool:
    return item is None or type(item).__name__ == "NAType" or bool(item != item)


def _numbers(name: str, array: Array) -> Array:
    if array.dtype.kind == "O" and all(isinstance(item, numbers.Integral) for item in array):
        return as_numbers(f"column {name!r}, row", array.tolist())
    return array.astype(
        np.float64, casting="same_kind" if array.dtype.kind == "c" else "unsafe", copy=False
    )


def _times(array: Array) -> Array:
    if array.dtype.kind == "O":
        times = [as_time(item) for item in array]
        if len({type(time) for time in times}) > 1:
            raise ValueError("it mixes dates and durations")
        array = np.array(times)
    if np.datetime_data(array.dtype)[0] in ("Y", "M"):  # these have no fixed length
        return array.astype(f"{array.dtype.kind}8[D]", casting="safe")
    return array


def _column(name: str, values: Any) -> Array:
    if getattr(getattr(values, "dtype", None), "tz", None) is not None:
        values = values.dt.tz_convert(None)
    array = np.asarray(arrays.unpack(name, values))
    if array.dtype.kind in "iu" and not np.ma.is_masked(values):
        return array
    missing = [_missing(item) for item in array] if array.dtype.kind == "O" else array != array
    if isinstance(values, np.ma.MaskedArray):
        missing = np.logical_or(missing, values.mask)
    if np.any(missing):
        raise ValueError(
            f"column {name!r} has a missing value (NaN or NaT) in row {np.argmax(missing)}; "
            "drop or fill it first"
        )
    try:
        return _times(array) if _has_times(array) else _numbers(name, array)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"column {name!r} must hold numbers, dates or durations: {error}"
        ) from None


def split(table: Any, estimator: Any) -> list[Any]:
    """Return the columns of a data frame or a matrix, each in its own dtype."""
    if hasattr(table, "iloc") and table.ndim == 2 and table.size:
        return [table.iloc[:, i] for i in range(table.shape[1])]
    if hasattr(table, "itercolumns") and all(table.shape):  # Arrow
        return list(table.itercolumns())
    if hasattr(table, "get_columns") and all(table.shape):  # Polars
        return list(table.get_columns())
    table = arrays.as_array("X", table) if tensors.is_tensor(table) else arrays.unpack("X", table)
    if isinstance(table, list | tuple) and _has_times(objects := np.array(table, dtype=object)):
        table = objects
    matrix = check_array(table, dtype=None, ensure_all_finite=False, estimator=estimator)
    return list((table if np.ma.is_masked(table) else matrix).T)


def convert(columns: list[Any], names: Any) -> list[Array]:
    """Return each column as numbers, dates or durations, with none missing."""
    return [_column(str(name), column) for name, column in zip(names, columns, strict=True)]


def kind(column: Array) -> str:
    return {"M": "dates", "m": "durations"}.get(column.dtype.kind, "numbers")


def count(name: str, column: Array, origin: Any, unit: Any) -> Array:
    """Return a column as positions."""
    if kind(column) == "numbers":
        return column
    step, seconds = np.timedelta64(1, unit), f"{column.dtype.kind}8[s]"
    origin = np.timedelta64(0, "s") if origin is None else origin
    rough = (column.astype(seconds) - origin.astype(seconds)) / np.timedelta64(1, "s")
    try:
        positions: Array = (column - origin) / step
        # Ticks that overflow wrap round silently; a count in whole seconds shows it.
        wrapped = (np.abs(positions * (step / np.timedelta64(1, "s")) - rough) > 2).any()
    except OverflowError:
        wrapped = True
    if wrapped:
        raise ValueError(
            f"column {name!r} lies too far from {origin} to count in ticks of {column.dtype}; "
            "give the column, origin and unit a coarser resolution"
        )
    return positions
