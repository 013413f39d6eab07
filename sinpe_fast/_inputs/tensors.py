"""View torch's tensors as NumPy arrays and back, without importing torch."""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from .._backends.contract import Array
from . import dtypes
from .tracers import USE_THE_FACE, has_derivative, refuse_tracing
from .tracers import is_tensor as is_tensor


class _Memory(ctypes.Array[ctypes.c_char]):
    """The bytes from some address on, and the storage that keeps them alive."""

    _type_, _length_ = ctypes.c_char, sys.maxsize
    __slots__ = ("owner",)


_FIRST_ADDRESS = 64  # NumPy would take a buffer at 0 for none
_ALL_MEMORY = np.frombuffer(_Memory.from_address(_FIRST_ADDRESS), np.uint8)  # type: ignore[call-overload]


@functools.cache
def _numpy_dtype(dtype: Any) -> np.dtype[Any] | None:
    name = str(dtype).removeprefix("torch.")
    if name in dtypes.NAMES:
        return dtypes.parse(name).dtype
    return np.dtype(name) if name in np.sctypeDict else None


def refuse_special(name: str, tensor: Any) -> None:
    """Refuse the tensors that are not a rectangular block of values."""
    if tensor.is_nested:
        raise TypeError(f"{name} is a nested tensor; pad it, with {name}.to_padded_tensor(0)")
    if type(tensor).__name__ == "MaskedTensor":
        raise TypeError(f"{name} is a masked tensor; fill it first, with {name}.to_tensor(...)")
    if tensor.layout != sys.modules["torch"].strided:
        raise TypeError(f"{name} has the layout {tensor.layout}; pass {name}.to_dense()")


def _share(tensor: Any, dtype: np.dtype[Any]) -> Array:
    """`Tensor.numpy()` would leave the storage unable to be resized, for good."""
    storage, size = tensor.untyped_storage(), dtype.itemsize
    address, nbytes = storage.data_ptr(), storage.nbytes()
    if not (address and nbytes):  # NumPy checks that a view lies within any other buffer
        raise ValueError("the storage is empty")
    memory: Any = _Memory.from_address(address)
    memory.owner = storage
    held = memoryview(memory)[:nbytes]
    strides = None if tensor.is_contiguous() else [size * step for step in tensor.stride()]
    return np.ndarray(tensor.shape, dtype, held, size * tensor.storage_offset(), strides)


def share(name: str, tensor: Any) -> Array:
    """Return an array on a CPU tensor's memory. Keep it no longer than the call: that may move."""
    if tensor.is_neg():
        raise ValueError(f"{name} is a negated view of its memory; pass {name}.resolve_neg()")
    if (dtype := _numpy_dtype(tensor.dtype)) is None:
        raise TypeError(f"{name} has dtype {tensor.dtype}; convert it, as with {name}.float()")
    try:
        return _share(tensor, dtype)
    except (RuntimeError, TypeError, ValueError):
        refuse_special(name, tensor)
        if tensor.numel():
            raise _holds_no_values(name, tensor) from None
    return np.empty(tensor.shape, dtype)


@functools.lru_cache(maxsize=256)
def _form(shape: Any, steps: tuple[int, ...], kind: Any) -> tuple[Any, ...]:
    """Return NumPy's shape, dtype and strides, the item size, and the items that they span."""
    if (dtype := _numpy_dtype(kind)) is None or not all(shape):
        raise TypeError("there is nothing to borrow")
    span = 1 + sum((n - 1) * step for n, step in zip(shape, steps, strict=True))
    strides = tuple(dtype.itemsize * step for step in steps)
    return tuple(shape), dtype, strides, dtype.itemsize, span


def borrow(name: str, tensor: Any) -> Array:
    """Do as `share` in half the time. The caller must hold the tensor while it uses the array."""
    try:
        shape, dtype, strides, size, span = _form(tensor.shape, tensor.stride(), tensor.dtype)
        fits = size * (tensor.storage_offset() + span) <= tensor.untyped_storage().nbytes()
        if fits and not tensor.is_neg():
            offset = tensor.data_ptr() - _FIRST_ADDRESS
            if offset >= 0:
                return ndarray(shape, dtype, _ALL_MEMORY, offset, strides)
    except (RuntimeError, TypeError, ValueError, OverflowError):
        pass
    return share(name, tensor)


def borrower(array: Array) -> Callable[[Any], Array]:
    """Return a `borrow` without checks, for newly computed tensors of this array's form."""
    shape, dtype, strides = array.shape, array.dtype, array.strides
    return lambda tensor: ndarray(
        shape, dtype, _ALL_MEMORY, tensor.data_ptr() - _FIRST_ADDRESS, strides
    )


def _holds_no_values(name: str, tensor: Any) -> TypeError:
    return TypeError(
        f"{name} is a {type(tensor).__name__} that holds no values of its own, as under a "
        f"tracer or a transform; {USE_THE_FACE} a plain tensor"
    )


def view(name: str, tensor: Any, read: Callable[[str, Any], Array] = share) -> Array:
    """Read any tensor that can be read without losing a derivative or a trace."""
    torch = sys.modules["torch"]
    if type(tensor) is not torch.Tensor:
        refuse_special(name, tensor)
        if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise _holds_no_values(name, tensor)
    refuse_tracing(name, tensor)
    if has_derivative(tensor):
        raise ValueError(
            f"{name} requires gradients, which this function would lose; "
            f"{USE_THE_FACE} {name}.detach()"
        )
    if not tensor.is_cpu:
        raise ValueError(
            f"{name} is on the device {tensor.device}, and this function runs on the CPU; "
            f"{USE_THE_FACE} {name}.cpu()"
        )
    return read(name, tensor)


def wrap(array: Array) -> Any:
    torch = sys.modules["torch"]
    if array.dtype.kind == "V":  # bfloat16, which torch cannot take from NumPy
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def mark_written(tensor: Any) -> None:
    """Let autograd notice that a tensor it saved was overwritten."""
    sys.modules["torch"].autograd.graph.increment_version(tensor)
