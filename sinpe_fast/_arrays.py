"""Allocate results, check `out`, and tell which arrays the kernels can use as they are."""

import math
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from . import _dtypes, _interop
from ._backends.contract import Array
from ._dtypes import Element

_SURELY_FITS = 1 << 30
_HUGE_PAGE = 2 << 20
_FRESH_BYTES = 32 << 20  # from here on glibc seldom reuses memory, so every page faults


def _machine_bytes() -> int:
    """Return memory plus swap. A system that overcommits grants more, then kills us."""
    try:
        fields = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
        return 1024 * (int(fields["MemTotal:"]) + int(fields["SwapTotal:"]))
    except (OSError, KeyError, ValueError):
        if hasattr(os, "sysconf"):
            return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return sys.maxsize


def _on_huge_pages(shape: tuple[int, ...], dtype: np.dtype[Any], nbytes: int) -> Array:
    """Return an array that starts on a huge page. The slack is never touched, so costs nothing.

    NumPy asks for huge pages, but the ragged ends of its block get small ones, and those
    512 faults take as long as the whole rest of a 32 MiB table.
    """
    block = np.empty(nbytes + 2 * _HUGE_PAGE, np.uint8)
    return np.ndarray(shape, dtype, block, -block.ctypes.data % _HUGE_PAGE)


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    nbytes = math.prod(shape) * dtype.itemsize
    try:
        if nbytes < _FRESH_BYTES:
            return np.empty(shape, dtype)
        if nbytes < _SURELY_FITS or nbytes <= _machine_bytes():
            return _on_huge_pages(shape, dtype, nbytes)
    except (MemoryError, ValueError):
        pass
    needed = nbytes or max(shape) * dtype.itemsize
    raise MemoryError(
        f"an array of shape {shape} in {dtype} needs {needed} bytes, more than this machine "
        "can give; work in pieces, or write a table to disk with save_table"
    )


def _overlaps_itself(array: Array) -> bool:
    extent = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < extent:
            return True
        extent += stride * (length - 1)
    return False


def result(out: Any, shape: tuple[int, ...], element: Element) -> Array:
    """Return the array to fill: a new one, or the caller's `out` once it passes its checks."""
    if out is None:
        return allocate(shape, element.dtype)
    if not isinstance(out, np.ndarray) and not _interop.is_tensor(out):
        raise TypeError(f"out must be a NumPy array or a CPU tensor, got {type(out).__name__}")
    array = _interop.as_array("out", out)
    if array.shape != shape:
        raise ValueError(f"out has shape {array.shape}, but the result has shape {shape}")
    if _dtypes.find(array.dtype) != element:
        raise ValueError(
            f"out has dtype {array.dtype}, but the result has dtype {element.dtype}; "
            "make them agree (calls on x keep its dtype, and the others take dtype=)"
        )
    flags = array.flags
    if not flags.writeable:
        raise ValueError("out is read-only; pass a writable array, or leave out unset")
    if not flags.c_contiguous and _overlaps_itself(array):
        raise ValueError(
            f"out has strides {array.strides}, so its elements overlap each other; "
            "pass a copy of it, or leave out unset"
        )
    return array


def apart_from(array: Array, out: Array) -> Array:
    """Return the array, or a copy if writing to `out` could change it."""
    return array.copy() if np.may_share_memory(array, out) else array


def kernel_ready(array: Array) -> bool:
    return (
        (array.strides[-1] == array.itemsize or array.shape[-1] == 1)
        and array.flags.aligned
        and array.dtype.isnative
    )


def element_name(name: str, shape: tuple[int, ...], flat_index: int | np.intp) -> str:
    """Return the way to write one element of an argument, such as `positions[2, 0]`."""
    index = ", ".join(str(i) for i in np.unravel_index(flat_index, shape))
    return f"{name}[{index}]" if shape else name
