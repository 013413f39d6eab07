"""Split a table into columns, and read each as leniently as scikit-learn does."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._columns import libraries, reading, times
from .._columns.values import Column, is_number
from .._inputs import arrays
from .._interop import tensors

_TEXT = str, bytes, bytearray, memoryview  # `float` would parse these


def _is_time(item: Any) -> bool:
    is_plain = isinstance(item, int | float | list) or times.is_missing(item)
    return not is_plain and times.as_time("X", item) is not None


def _needs_objects(item: Any) -> bool:
    """NumPy would drop a time's zone, and round a long integer beside a real."""
    return _is_time(item) or (isinstance(item, int | np.integer) and abs(int(item)) > 2**53)


def split(table: Any, estimator: Any) -> list[Any]:
    """Return the columns of a data frame or a matrix, each in its own dtype."""
    if (found := reading.split(table)) is not None:
        if found and len(table):
            return found
        table = np.empty((len(table), len(found)))  # for scikit-learn's own refusal
    if isinstance(table, list | tuple) and any(map(reading.is_foreign_array, table)):
        table = reading.listed("X", table)
    table = arrays.as_array("X", table) if tensors.is_tensor(table) else arrays.unpack("X", table)
    if isinstance(table, list | tuple) and any(map(_needs_objects, np.array(table, object).flat)):
        table = np.array(table, dtype=object)
    matrix = check_array(table, dtype=None, ensure_all_finite=False, estimator=estimator)
    libraries.check_whole("X", table, matrix)
    return list((table if np.ma.is_masked(table) else matrix).T)


def names(table: Any) -> list[str] | None:
    """Return the names of a pandas or Polars frame's columns, if all are text."""
    if libraries.is_a(table, "pandas", "DataFrame"):
        found = table.columns.tolist()
        return found if all(type(name) is str for name in found) else None
    return table.columns if libraries.is_a(table, "polars", "DataFrame") else None


def _as_number(item: Any) -> Any:
    """Convert what is no number yet, and round nothing that is."""
    if times.is_missing(item):
        return np.nan
    return item if is_number(item) else float(item)


def read(name: str, values: Any) -> Column:
    """Booleans count as numbers, and so does an object that `float` takes, unless it is text."""
    try:
        return reading.read(name, values)
    except TypeError as error:
        refusal = error
    array = np.asarray(arrays.unpack(name, values))
    nulls = np.ma.getmaskarray(values) if isinstance(values, np.ma.MaskedArray) else None
    if array.dtype.kind == "b":
        return Column(times.NUMBERS, array.astype(np.float64), nulls)
    if array.dtype.kind != "O" or any(isinstance(item, _TEXT) for item in array):
        raise refusal
    try:
        items = array if nulls is None else values
        return reading.read(name, [_as_number(item) for item in items])
    except (TypeError, ValueError) as error:
        message = f"{name} must hold numbers, dates or durations ({error}): {refusal}"
        raise type(error)(message) from None
