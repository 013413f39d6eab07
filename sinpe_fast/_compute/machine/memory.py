"""Allocate results, check `out`, and tell which arrays the kernels can use as they are."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._backends.contract import Array
from ..._inputs import arrays, capacity, checks, dtypes
from ..._inputs.dtypes import DType, Element
from ..._interop import tensors
from . import recycling

RECYCLED_BYTES = 32 << 20  # from here on glibc seldom reuses memory, so every page faults
_LINE_BYTES, _WORTH_ALIGNING = 64, 16 << 10


class Form(NamedTuple):
    """All that a plan knows of an array."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: DType
    aligned: bool

    @property
    def is_kernel_ready(self) -> bool:
        is_dense = self.strides[-1] == self.dtype.itemsize or self.shape[-1] == 1
        return is_dense and self.aligned and self.dtype.isnative

    @property
    def is_matrix(self) -> bool:
        """Whether a kernel can write the array's rows where they are."""
        axes = [axis for axis in zip(self.shape[:-1], self.strides, strict=False) if axis[0] > 1]
        pairs = itertools.pairwise(axes)
        return all(outer == n * step for (_, outer), (n, step) in pairs) and self.is_kernel_ready

    @property
    def is_column_major(self) -> bool:
        """Whether it is a matrix whose columns a kernel can write where they are."""
        transposed = self._replace(shape=self.shape[::-1], strides=self.strides[::-1])
        return len(self.shape) == 2 and transposed.is_kernel_ready


def form(array: Array) -> Form:
    return Form(array.shape, array.strides, array.dtype, array.flags.aligned)


def _refuse(shape: tuple[int, ...], dtype: DType) -> MemoryError:
    needed = (math.prod(shape) or max(shape)) * dtype.itemsize
    return MemoryError(
        f"an array of shape {checks.brief(shape)} in {dtype} needs {checks.brief(needed)} bytes, "
        "more than this machine can give; work in pieces, or write a table to disk with save_table"
    )


def check_fits(shape: tuple[int, ...], dtype: DType) -> None:
    """Refuse a result that is too large before any work on its inputs, which may be broadcast."""
    if not capacity.fits(math.prod(shape) * dtype.itemsize):
        raise _refuse(shape, dtype)


def allocate(shape: tuple[int, ...], dtype: DType, for_tensor: bool = False) -> Array:
    """Return a new array. Pass `for_tensor` if `tensors.wrap` will turn it into a tensor."""
    nbytes = math.prod(shape) * dtype.itemsize
    try:
        if nbytes < RECYCLED_BYTES:
            return tensors.empty(shape, dtype) if for_tensor else np.empty(shape, dtype)
        if capacity.fits(nbytes):
            return np.ndarray(shape, dtype, recycling.take(nbytes))
    except MemoryError:
        pass
    except ValueError:
        checks.array_axes("the result", len(shape))
        if nbytes:  # an empty array fails only if an axis is too long, which is refused below
            raise
    raise _refuse(shape, dtype)


def allocate_table(shape: tuple[int, int], dtype: DType) -> Array:
    """Do as `allocate`, but start on a cache line, where wide vectors read a kept table faster."""
    nbytes = math.prod(shape) * dtype.itemsize
    if not _WORTH_ALIGNING <= nbytes < RECYCLED_BYTES:
        return allocate(shape, dtype)
    block = np.empty(nbytes + _LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, block, -block.ctypes.data % _LINE_BYTES)


def check_out(form: Form, shape: tuple[int, ...], element: Element) -> None:
    given, strides, dtype, _ = form
    if given != shape:
        raise ValueError(f"out has shape {given}, but the result has shape {checks.brief(shape)}")
    if dtypes.find(dtype) != element:
        raise ValueError(
            f"out has dtype {dtype}, but the result has dtype {element.dtype}; "
            "make them agree (calls on x keep its dtype, and the others take dtype=)"
        )
    extent = dtype.itemsize
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)) if all(shape) else ():
        if length > 1 and stride < extent:
            raise ValueError(
                f"out has strides {strides}, so its elements overlap each other; "
                "pass a copy of it, or leave out unset"
            )
        extent += stride * (length - 1)


def writable(out: Any) -> Array:
    if type(out) is not np.ndarray:
        if not isinstance(out, np.ndarray) and not tensors.is_tensor(out):
            raise TypeError(f"out must be a NumPy array or a CPU tensor, got {type(out).__name__}")
        if tensors.is_tensor(out) and out.is_neg():
            raise ValueError("out is a negated view of its memory; pass out.resolve_neg()")
        out = arrays.as_array("out", out)
    if not out.flags.writeable:
        raise ValueError("out is read-only; pass a writable array, or leave out unset")
    array: Array = out
    return array


def writable_each(out: Any, count: int) -> tuple[Array, ...]:
    """Check the `out` of a call on x, or that of a call on q and k."""
    if count == 1:
        return (writable(out),)
    if not isinstance(out, tuple | list) or len(out) != 2:
        raise TypeError(f"out must be a pair of arrays, for q and k; got {checks.brief(out)}")
    first, second = map(writable, out)
    try:  # slices of one fused projection interleave without touching
        overlap = np.shares_memory(first, second, max_work=1 << 20)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        overlap = True
    if overlap:
        raise ValueError("out[0] and out[1] overlap; give q and k an array each")
    return first, second


def result(out: Any, shape: tuple[int, ...], element: Element, for_tensor: bool = False) -> Array:
    """Return the array to fill: a new one, or the caller's `out` once it passes its checks."""
    if out is None:
        return allocate(shape, element.dtype, for_tensor)
    array = writable(out)
    check_out(form(array), shape, element)
    return array


def encodings_result(
    out: Any, shape: tuple[int, ...], element: Element, for_tensor: bool = False
) -> Array:
    """Do as `result`, and refuse encodings that are too wide."""
    if out is None and not capacity.fits(math.prod(shape) * element.dtype.itemsize):
        too_wide = f"; {checks.past_limit('dim', shape[-1])}" * (shape[-1] > checks.MOST_WIDTH)
        raise MemoryError(f"{_refuse(shape, element.dtype)}{too_wide}")
    checks.width("dim", shape[-1])
    checks.array_axes("the result", len(shape))
    return result(out, shape, element, for_tensor)


def _is_same(array: Array, out: Array) -> bool:
    """Return whether two arrays are one, element for element."""
    steps = zip(array.shape, array.strides, out.strides, strict=False)
    alike = array.shape == out.shape and all(n == 1 or mine == its for n, mine, its in steps)
    return alike and array.ctypes.data == out.ctypes.data


def apart_from(array: Array, *outs: Array) -> Array:
    """Return the array, or a copy of it if writing to one of `outs` could change it."""
    for out in outs:
        if np.may_share_memory(array, out):
            return array.copy()
    return array


def inputs_apart_from(xs: Sequence[Array], outs: Sequence[Array]) -> tuple[Array, ...]:
    """Do as `apart_from` for each x, unless it is its own out, element for element."""
    safe = []
    for i, x in enumerate(xs):
        is_own = x is outs[i] or (np.may_share_memory(x, outs[i]) and _is_same(x, outs[i]))
        safe.append(x if is_own else apart_from(x, *outs))
    return tuple(safe)
