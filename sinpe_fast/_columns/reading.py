"""Read numbers or times from any container, with their zones and nulls, and without rounding."""

import datetime
import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._backends.contract import Array
from .._inputs import arrays, checks
from .._inputs.positions import bounds
from .._interop import tensors
from . import clocks, libraries, times, zones
from .values import Column, of_array, of_objects

_PLAIN = (
    *(np.ndarray, list, tuple, range, np.generic, str, numbers.Number, type(None)),
    *(datetime.date, datetime.time, datetime.timedelta),
)


def _is_plain(value: Any) -> bool:
    return isinstance(value, _PLAIN) or tensors.is_tensor(value)


def is_foreign_array(value: Any) -> bool:
    """Return whether a value is another library's array, which NumPy may not get whole."""
    return not _is_plain(value) and hasattr(value, "__array__") and not checks.is_scalar(value)


def _items(name: str, column: Column) -> Array:
    """Return a column's values as objects that keep their unit and their zone."""
    kind, values, _, zone = column
    known = values[present := ~column.missing()]
    items = known.tolist()
    if kind and known.size and known.dtype.kind in "mM":
        (unit, step), ticks = np.datetime_data(known.dtype), known.view(np.int64)
        shifts: list[Any] = [None] * len(ticks)
        if zone is not None:
            if isinstance(zone, zones.OwnOffsets):
                own: Array | int = zone.ticks[present]
            else:
                offsets = clocks.Clock.of(name, zone, known.dtype).offsets(name, bounds(ticks))
                own = offsets if isinstance(offsets, int) else offsets.each(ticks)
            microseconds = times.tick_seconds(known.dtype) / times.SECONDS["us"]
            own = own * microseconds.numerator // microseconds.denominator
            shifts = np.broadcast_to(own, ticks.shape).tolist()
        pairs = zip(ticks.tolist(), shifts, strict=True)
        items = [times.Time(kind, step * tick, unit, shift, zone) for tick, shift in pairs]
    objects = np.full(values.shape, None)
    objects[present] = items
    return objects


def listed(name: str, value: Any, depth: int = 0) -> Any:
    """Unwrap nested containers to lists of scalars, since NumPy would drop units and zones."""
    if depth > checks.MOST_ARRAY_AXES:
        raise ValueError(f"{name} is nested deeper than an array can be")
    if tensors.is_tensor(value):
        value = arrays.as_array(name, value)
    if isinstance(value, str | bytes) or checks.is_scalar(value) or isinstance(value, dict | set):
        is_infinite = hasattr(value, "as_py") and times.is_missing(value)  # Python has no such time
        return None if is_infinite else times.unwrapped(value)
    if split(value) is not None:
        raise TypeError(f"{name} holds a table; pass its columns one at a time")
    if not _is_plain(value):
        try:
            column = libraries.read(name, value)
        except (TypeError, ValueError):
            pass  # A row of text or of mixed kinds is no column, but its items may be read.
        else:
            if column is not None:
                return _items(name, column).tolist()
            value = _as_array(name, value) if is_foreign_array(value) else value
    return [item if type(item) in (int, float) else listed(name, item, depth + 1) for item in value]


def _as_array(name: str, container: Any) -> Array:
    array = arrays.as_array(name, container)
    libraries.check_whole(name, container, array)
    return array


def split(table: Any) -> list[Any] | None:
    """Return the columns of a data frame, each in its own dtype, or None for anything else."""
    is_column = libraries.known_reader(type(table)) or _is_plain(table)
    return None if is_column else libraries.split(table)


def read(name: str, values: Any) -> Column:
    if type(values) is np.ndarray:
        return of_array(name, values)
    if reader := libraries.known_reader(type(values)):
        return reader(name, values)
    if not _is_plain(values):
        if (column := libraries.read(name, values)) is not None:
            return column
        if (dask := sys.modules.get("dask")) and dask.is_dask_collection(values):
            return read(name, values.compute())
        if hasattr(values, "__array__") and not isinstance(values, Sequence):
            return of_array(name, _as_array(name, values))
    if isinstance(values, np.ma.MaskedArray):
        return of_array(name, np.asarray(values), np.ma.getmaskarray(values))
    is_short = isinstance(values, range) and max(abs(values.start), abs(values.stop)) < 2**63
    is_array = isinstance(values, np.ndarray | np.generic) and not isinstance(values, str | bytes)
    if is_short or is_array or tensors.is_tensor(values):
        return of_array(name, arrays.as_array(name, values))
    kinds = set(map(type, values)) if type(values) is list else None
    if kinds == {float} or (kinds == {int} and max(map(abs, values)) < 2**63):
        return of_array(name, np.array(values, np.float64 if kinds == {float} else np.int64))
    try:
        return of_objects(name, np.array(listed(name, values), object))
    except OverflowError:
        raise ValueError(f"{name} holds a time too far out to count; check it") from None
