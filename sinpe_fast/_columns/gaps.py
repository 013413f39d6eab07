"""Find the missing values of a column, and its range, in one pass."""

import math
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._backends.contract import Array
from .._inputs import arrays, checks
from .._inputs.positions import bounds
from .times import INFINITY
from .values import Column

_SURVEY_VALUES = 1 << 16


class Missing(NamedTuple):
    """The `missing` argument, and the terms in which its caller knows missing values."""

    filler: float | None  # for a missing value's features; None refuses it
    nan_choice: str  # frames call it "null", and turn each NaN into one
    in_rows: bool  # whether the values are a column of some batch, and not a whole array

    @classmethod
    def parse(cls, choice: Any, nan_choice: str = "nan", *, in_rows: bool = False) -> "Missing":
        fillers = {nan_choice: math.nan, "zero": 0.0, "raise": None}
        return cls(fillers[checks.choice("missing", choice, fillers)], nan_choice, in_rows)

    def refuse(self, name: str, shape: tuple[int, ...], index: int) -> NoReturn:
        fault = f"{arrays.element_name(name, shape, index)} is missing"
        if self.in_rows:
            fault = (
                f"{name} has a missing value (NaN or NaT) in row {index} "
                "(rows count from 0 within the batch at hand)"
            )
        cure = f"drop or fill it first, or pass missing={self.nan_choice!r} or 'zero'"
        raise ValueError(f"{fault}; {cure}")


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


def survey(name: str, column: Column, missing: Missing) -> tuple[tuple[Any, ...], bool]:
    """Check the values. Return the least and the greatest if any, and whether any is missing."""
    values, nulls, ends, has_missing = column.values, column.nulls, [], False
    is_time = values.dtype.kind in "mM"
    if is_time and 0 < values.size <= _SURVEY_VALUES:  # a batch, which seldom needs more than this
        has_nulls = nulls is not None and bool(np.count_nonzero(nulls))
        present = values.view(np.int64)
        if nulls is not None and has_nulls:
            present = present[~nulls]
        low, high = bounds(present)
        is_allowed = not has_nulls or missing.filler is not None
        if is_allowed and present.size and max(-low, high) < INFINITY:
            return (low, high), has_nulls
    flat, marks = _in_order(values), None if nulls is None else _in_order(nulls)
    for first in range(0, values.size, _SURVEY_VALUES):
        part = slice(first, first + _SURVEY_VALUES)
        piece = Column(column.kind, flat[part], None if marks is None else marks[part])
        low, high = _ends(piece.values)
        is_suspect = max(-low, high) >= INFINITY if is_time else low != low
        is_suspect = is_suspect or (marks is not None and marks[part].any())
        if is_suspect and (absent := piece.missing()).any():
            has_missing = True
            if missing.filler is None:
                missing.refuse(name, values.shape, first + int(absent.argmax()))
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
