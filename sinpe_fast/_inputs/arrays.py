"""Turn callers' arrays into NumPy arrays and back, without importing their frameworks."""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .._backends.contract import Array
from .._interop import tensors
from . import capacity, checks

#: A Dask array, whose own annotations are too partial to check against.
Lazy: TypeAlias = Any
#: A NumPy array, a tensor or a Dask array, where the caller's input decides which.
AnyArray: TypeAlias = Any

_SCALARS = int, float, str, bytes, np.generic, type(None)
_FLAT = str, bytes, bytearray, memoryview, range  # these cannot hold a missing value
_LONG_RANGE = 1024


def is_dask(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def can_stay_lazy(value: Any) -> bool:
    return is_dask(value) and not np.isnan(value.shape).any()


def check_chunks(name: str, array: Lazy) -> Lazy:
    if np.isnan(array.shape).any():
        raise ValueError(f"{name} has chunks of unknown size; call {name}.compute_chunk_sizes()")
    return array


def _from_range(name: str, values: range) -> Array | range:
    """Convert a long range to an array. NumPy would first make a list five times as large."""
    if not values[_LONG_RANGE:]:
        return values
    count = (values[-1] - values[0]) // values.step + 1  # `len` stops at 2^63
    if not capacity.fits(8 * count):
        raise MemoryError(
            f"{name} is {checks.brief(values)}, whose {checks.brief(count)} numbers are more than "
            "this machine can hold; work in pieces, or write a table to disk with save_table"
        )
    if max(abs(values[0]), abs(values[-1])) >> 62:
        return values
    array = np.arange(count, dtype=np.int64)
    array *= values.step
    array += values.start
    return array


def unpack(name: str, value: Any, depth: int = 0) -> Any:
    """Prepare a container for NumPy, which might otherwise turn a missing value into a number."""
    if isinstance(value, Sequence) and not isinstance(value, _FLAT):
        if all(issubclass(kind, _SCALARS) for kind in set(map(type, value))):
            return value
        if depth > checks.MOST_ARRAY_AXES:
            raise ValueError(f"{name.partition('[')[0]} is nested deeper than an array can be")
        return [unpack(f"{name}[{i}]", item, depth + 1) for i, item in enumerate(value)]
    if isinstance(value, range):
        return _from_range(name, value)
    if depth:
        return as_array(name, value) if hasattr(value, "__array__") else value
    if is_dask(value):
        return value.compute()
    if hasattr(value, "combine_chunks") and getattr(value, "null_count", None):
        return value.combine_chunks()  # Arrow's chunked dictionaries drop their nulls
    # A table casts a categorical column's nulls to the type of its other columns.
    if hasattr(value, "iloc"):
        categorical = value.ndim == 2 and any(str(kind) == "category" for kind in value.dtypes)
        return value.astype(object) if categorical and value.isna().any(axis=None) else value
    if hasattr(value, "itercolumns") and any(column.null_count for column in value.itercolumns()):
        return np.stack([as_array(name, column) for column in value.itercolumns()], axis=-1)
    return value


def as_array(name: str, value: Any) -> Array:
    """Return a plain ndarray, sharing the value's memory wherever it has some."""
    if type(value) is np.ndarray:
        return value
    if tensors.is_tensor(value):
        tensors.check_readable(name, value)
        return tensors.share(name, value)
    value = unpack(name, value)
    try:
        array = np.asanyarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    checks.refuse_masked(name, array)
    return np.asarray(array)


def native(array: Array) -> Array:
    """Return an array in this machine's byte order."""
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def like(source: object, result: Array, out: AnyArray = None) -> AnyArray:
    """Return what the caller expects: its own `out`, else a tensor if `source` is one."""
    if out is None:
        is_plain = type(source) is np.ndarray or not tensors.is_tensor(source)
        return result if is_plain else tensors.wrap(result)
    if out is not result and tensors.is_tensor(out):
        tensors.mark_written(out)
    return out


def element_name(name: str, shape: tuple[int, ...], flat_index: int | np.intp) -> str:
    """Return the way to write one element of an argument, such as `positions[2, 0]`."""
    index = ", ".join(str(i) for i in np.unravel_index(flat_index, shape))
    return f"{name}[{index}]" if shape else name
