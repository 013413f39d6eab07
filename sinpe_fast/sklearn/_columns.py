"""Split a table into columns, and read each as leniently as scikit-learn does."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._inputs import arrays, columns, tensors, times
from .._inputs.columns import Column


def _holds_times(rows: Any) -> bool:
    return any(
        not times.is_missing(item) and times.as_time("X", item)
        for item in np.array(rows, dtype=object).flat
        if not isinstance(item, int | float | list)
    )


def split(table: Any, estimator: Any) -> list[Any]:
    """Return the columns of a data frame or a matrix, each in its own dtype."""
    if (found := columns.split(table)) is not None and all(table.shape):
        return found
    table = arrays.as_array("X", table) if tensors.is_tensor(table) else arrays.unpack("X", table)
    if isinstance(table, list | tuple) and (_holds_times(table) or _holds_long_integers(table)):
        table = np.array(table, dtype=object)
    matrix = check_array(table, dtype=None, ensure_all_finite=False, estimator=estimator)
    return list((table if np.ma.is_masked(table) else matrix).T)


def _holds_long_integers(rows: Any) -> bool:
    """Beside a real, NumPy would round them."""
    return any(type(item) is int and abs(item) > 2**53 for item in np.array(rows, object).flat)


def read(name: str, values: Any) -> Column:
    try:
        return columns.read(name, values)
    except TypeError as refusal:  # booleans, and numbers as text, still count as numbers
        array = np.asarray(arrays.unpack(name, values))
        if array.dtype.kind == "O":
            array = np.array([np.nan if times.is_missing(item) else item for item in array], object)
        try:
            casting: Any = "same_kind" if array.dtype.kind == "c" else "unsafe"
            numbers = array.astype(np.float64, casting=casting)
        except (TypeError, ValueError) as error:
            raise type(error)(
                f"{name} must hold numbers, dates or durations ({error}): {refusal}"
            ) from None
        return Column(
            times.NUMBERS,
            numbers,
            np.ma.getmaskarray(values) if isinstance(values, np.ma.MaskedArray) else None,
        )
