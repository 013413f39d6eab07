"""Check positions: their type, and that each is within the range that stays exact."""

import numbers
from typing import Any, NoReturn

import numpy as np

from .._backends.contract import Array
from . import arrays, dtypes
from .checks import brief

_EXACT_INTEGERS = 2**53
_SMALL = 4096


def _from_objects(name: str, objects: Array) -> Array:
    """Convert element by element, since an integer past 2^53 would round without notice."""
    for index, item in enumerate(objects.flat):
        is_real = isinstance(item, numbers.Real) and not isinstance(item, bool)
        is_float = isinstance(item, float | np.floating)  # it cannot round, so the caller judges it
        if not is_float and not (is_real and abs(item) <= _EXACT_INTEGERS):
            where = arrays.element_name(name, objects.shape, index)
            if is_real:
                EXACT.refuse(where, item)
            raise TypeError(f"{where} is {brief(item)}; {name} must be integers or real numbers")
    integers = all(isinstance(item, numbers.Integral) for item in objects.flat)
    return objects.astype(np.int64 if integers else np.float64)


def as_numbers(name: str, values: Any) -> Array:
    """Return an array of any integer or float dtype."""
    array = values if type(values) is np.ndarray else arrays.as_array(name, values)
    kind = array.dtype.kind
    if kind == "f" and isinstance(values, list | tuple):
        if (np.abs(array) == np.float64(_EXACT_INTEGERS)).any():
            return _from_objects(name, np.array(arrays.unpack(name, values), dtype=object))
        return array
    if kind in "iuf":
        return array
    if kind == "O":
        return _from_objects(name, array)
    if dtypes.find(array.dtype):  # bfloat16
        return array.astype(np.float32)
    cure = "; divide time differences by a unit, such as np.timedelta64(1, 's')" * (kind in "mM")
    raise TypeError(f"{name} must be integers or real numbers, got dtype {array.dtype}{cure}")


def _once_each(array: Array) -> Array:
    """Cut each broadcast axis, which may be of any length, to its first entry."""
    return array[(..., *(slice(None if stride else 1) for stride in array.strides))]


def bounds(array: Array) -> tuple[Any, Any]:
    """Return the least and greatest element as exact scalars; NaN if there is one."""
    if (size := array.size) <= 1:
        only = array.item() if size else 0
        return only, only
    if size <= _SMALL:  # argmin and argmax start faster than min and max, but copy strided input
        return array.item(array.argmin()), array.item(array.argmax())
    array = _once_each(array)
    return array.min().item(), array.max().item()


def as_reals(name: str, values: Any) -> Array:
    """Do as `as_numbers`, and refuse an integer that a double may not hold."""
    array = as_numbers(name, values)
    if array.dtype.kind != "f" and array.itemsize == 8:
        _HeldByDoubles(_EXACT_INTEGERS).check(name, array)
    return array


def as_integers(name: str, values: Any) -> Array:
    """Return int64 values that are small enough to add without overflow."""
    array = as_numbers(name, values)
    if array.dtype.kind == "f" and array.size:
        raise TypeError(f"{name} must be integers, got dtype {array.dtype}")
    EXACT.check(name, array)
    return array.astype(np.int64, copy=False)


class Limits:
    """The positions that a sinusoid encodes exactly: any up to `reach` in size."""

    def __init__(self, reach: float) -> None:
        self.reach, self._lowest = reach, -reach
        self._first, self._stop = -int(reach), int(reach) + 1  # for integers, which compare faster

    def _rule(self) -> str:
        exact = self.reach == _EXACT_INTEGERS
        limit = "2**53" if exact else f"{self.reach:.17g} (an angle of 2**53)"
        return f"it must be finite and at most {limit} in size"

    def refuse(self, where: str, value: object) -> NoReturn:
        raise ValueError(f"{where} is {brief(value)}; {self._rule()}")

    def check(self, name: str, array: Array) -> tuple[Any, Any]:
        """Refuse a position out of range, and return the least and the greatest."""
        low, high = bounds(array)
        if not (self._lowest <= low and high <= self.reach):
            array = _once_each(array)
            worst = array.argmax() if self._lowest <= low else array.argmin()
            self.refuse(arrays.element_name(name, array.shape, worst), array.item(worst))
        return low, high

    def holds_run(self, start: int, length: int) -> bool:
        return self._first <= start < start + length <= self._stop

    def check_run(self, start: int, length: int) -> range:
        """Return the positions from `start` on, once both ends are known to be in range."""
        stop = start + length
        if not self._first <= start < stop <= self._stop:
            if not length:
                return range(0)
            if not self._first <= start < self._stop:
                self.refuse("start", start)
            self.refuse(f"the last of {brief(length)} positions from {start=}", stop - 1)
        return range(start, stop)


class TableLimits(Limits):
    """The positions that a learned table holds."""

    def __init__(self, rows: int) -> None:
        self.reach, self._stop = rows - 1, rows
        self._lowest = self._first = 0

    def _rule(self) -> str:
        return (
            f"learned tables cannot extrapolate, and this one holds positions 0 to {self.reach}; "
            "shorten the sequence, or stretch the table with learned.resize"
        )

    def check(self, name: str, array: Array) -> tuple[Any, Any]:
        if array.dtype.kind == "f" and array.size:
            raise TypeError(f"{name} must be integers to index a table, got dtype {array.dtype}")
        return super().check(name, array)


class _HeldByDoubles(Limits):
    def _rule(self) -> str:
        return "an integer past 2**53 would be rounded, so use a coarser unit or a later origin"


EXACT = Limits(_EXACT_INTEGERS)
