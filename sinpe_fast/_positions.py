"""Check positions: their type, and that each is within the range that stays exact."""

import numbers
from typing import Any, NoReturn

import numpy as np

from . import _arrays, _dtypes, _interop
from ._backends.contract import Array

_EXACT_INTEGERS = 2**53
_SMALL = 4096


def _refuse(where: str, value: Any, reach: float) -> NoReturn:
    limit = "2**53" if reach == _EXACT_INTEGERS else f"{reach:.17g} (an angle of 2**53)"
    raise ValueError(f"{where} is {value}; it must be finite and at most {limit} in size")


def _from_objects(name: str, objects: Array) -> Array:
    """Convert element by element, since an integer past 2^53 would round without notice."""
    for index, item in enumerate(objects.flat):
        is_real = isinstance(item, numbers.Real) and not isinstance(item, bool)
        if not is_real or not abs(item) <= _EXACT_INTEGERS:
            where = _arrays.element_name(name, objects.shape, index)
            if is_real:
                _refuse(where, item, _EXACT_INTEGERS)
            raise TypeError(f"{where} is {item!r}; {name} must be integers or real numbers")
    integers = all(isinstance(item, numbers.Integral) for item in objects.flat)
    return objects.astype(np.int64 if integers else np.float64)


def as_numbers(name: str, values: Any) -> Array:
    """Return an array of any integer or float dtype."""
    array = _interop.as_array(name, values)
    kind = array.dtype.kind
    if kind == "f" and isinstance(values, list | tuple):
        if (np.abs(array) == np.float64(_EXACT_INTEGERS)).any():
            return _from_objects(name, np.array(values, dtype=object))
        return array
    if kind in "iuf":
        return array
    if kind == "O":
        return _from_objects(name, array)
    if _dtypes.find(array.dtype):  # bfloat16
        return array.astype(np.float32)
    cure = "; divide time differences by a unit, such as np.timedelta64(1, 's')" * (kind in "mM")
    raise TypeError(f"{name} must be integers or real numbers, got dtype {array.dtype}{cure}")


def bounds(array: Array) -> tuple[Any, Any]:
    """Return the least and greatest element as exact scalars; NaN if there is one."""
    if array.size == 0:
        return 0, 0
    if array.size <= _SMALL:  # the arg forms start faster, but copy strided input
        return array.item(array.argmin()), array.item(array.argmax())
    return array.min().item(), array.max().item()


def check_reach(name: str, array: Array, reach: float) -> None:
    low, high = bounds(array)
    if not (-reach <= low and high <= reach):
        worst = array.argmax() if -reach <= low else array.argmin()
        _refuse(_arrays.element_name(name, array.shape, worst), array.item(worst), reach)


def check_run(start: int, length: int, reach: float) -> range:
    """Return the positions from `start` on, once both ends are known to be in reach."""
    if not -reach <= start <= reach:
        _refuse("start", start, reach)
    if start + length - 1 > reach:
        _refuse(f"the last of {length} positions from start={start}", start + length - 1, reach)
    return range(start, start + length)
