"""Find the missing values of a column, and its range, in one pass."""

import math
from typing import Any, NoReturn

import numpy as np

from .._backends.contract import Array
from .._inputs import arrays
from .._inputs.positions import bounds
from .values import NAT, Column

#: What each choice of `missing` puts in place of a missing value's features.
FILLERS = {"raise": None, "nan": math.nan, "zero": 0.0}
_SURVEY_VALUES = 1 << 16


def _refuse_missing(name: str, shape: tuple[int, ...], index: int) -> NoReturn:
    fault = f"{arrays.element_name(name, shape, index)} is missing"
    choices = "'nan' or 'zero'"
    if name.startswith("column"):
        choices += " ('null' or 'zero' to a feature of frames)"
        fault = (
            f"{name} has a missing value (NaN or NaT) in row {index} "
            "(rows count from 0 within the batch at hand)"
        )
    raise ValueError(f"{fault}; drop or fill it first, or pass missing={choices}")


def _in_order(array: Array) -> Any:
    """Return something to slice as a vector, without copying the whole."""
    return array.reshape(-1) if array.ndim < 2 or array.flags.c_contiguous else array.flat


def _ends(values: Array) -> tuple[Any, Any]:
    """Return the least and the greatest value; NaN or NaT, as an integer, comes first."""
    if values.dtype.kind == "O":
        return values.min(), values.max()
    return bounds(values.view(np.int64) if values.dtype.kind in "mM" else values)


def patched(values: Array, absent: Array) -> Array:
    """Return a copy of a vector in which a value that is present stands in for the absent ones."""
    values = values.copy()
    values[np.flatnonzero(absent)] = 0 if absent.all() else values[absent.argmin()]
    return values


def survey(name: str, column: Column, missing: str) -> tuple[tuple[Any, ...], bool]:
    """Check the values. Return the least and the greatest if any, and whether any is missing."""
    values, nulls, ends, has_missing = column.values, column.nulls, [], False
    is_time = values.dtype.kind in "mM"
    flat, marks = _in_order(values), None if nulls is None else _in_order(nulls)
    for first in range(0, values.size, _SURVEY_VALUES):
        part = slice(first, first + _SURVEY_VALUES)
        piece = Column(column.kind, flat[part], None if marks is None else marks[part])
        low, high = _ends(piece.values)
        if low != low or (is_time and low == NAT) or (marks is not None and marks[part].any()):
            absent, has_missing = piece.missing(), True
            if missing == "raise":
                _refuse_missing(name, values.shape, first + int(absent.argmax()))
            if absent.all():
                continue
            low, high = _ends(patched(piece.values, absent))
        for end in (low, high):
            if abs(end) == math.inf:
                index = first + int(((piece.values == end) & ~piece.missing()).argmax())
                where = arrays.element_name(name, values.shape, index)
                raise ValueError(f"{where} is {end}; it must be finite in float64")
            ends.append(end)
    return (min(ends), max(ends)) if ends else (), has_missing
