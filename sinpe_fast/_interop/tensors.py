"""View torch's tensors as NumPy arrays and back, without importing torch."""

import ctypes
import functools
import sys
from typing import Any

import numpy as np

from .._backends import loading
from .._backends.contract import Array
from .._inputs import dtypes
from .tracers import USE_THE_FACE, has_derivative, refuse_tracing
from .tracers import is_tensor as is_tensor


class _Memory(ctypes.Array[ctypes.c_char]):
    """The bytes from some address on, and the storage that keeps them alive."""

    _type_, _length_ = ctypes.c_char, sys.maxsize
    __slots__ = ("owner",)


@functools.cache
def _numpy_dtype(dtype: Any) -> np.dtype[Any] | None:
    name = str(dtype).removeprefix("torch.")
    if name in dtypes.NAMES:
        return dtypes.parse(name).dtype
    return np.dtype(name) if name in np.sctypeDict else None


def exchange_of(kernels: Any) -> Any:
    """Return the quick way across, from one build of the Cython kernels."""
    return kernels.Exchange(sys.modules["torch"], _numpy_dtype, wrap)


@functools.cache
def exchange() -> Any:
    """Return an `exchange_of` any build, or None if there is no build."""
    try:
        return exchange_of(loading.module("sinpe_fast._backends.native.baseline"))
    except (ImportError, AttributeError):  # a checkout may hold an older build
        return None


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
    quick = exchange()
    array: Array | None = quick and quick.share(tensor)
    if array is not None:
        return array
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


def are_plain(values: tuple[Any, ...]) -> bool:
    """Return whether each tensor among `values` is known to be nothing but memory on the CPU."""
    return bool(quick := exchange()) and quick.are_plain(values)


def _holds_no_values(name: str, tensor: Any) -> TypeError:
    return TypeError(
        f"{name} is a {type(tensor).__name__} that holds no values of its own, as under a "
        f"tracer or a transform; {USE_THE_FACE} a plain tensor"
    )


def view(name: str, tensor: Any) -> Array:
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
    return share(name, tensor)


def wrap(array: Array) -> Any:
    torch = sys.modules["torch"]
    if array.dtype.kind == "V":  # bfloat16, which torch cannot take from NumPy
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def mark_written(tensor: Any) -> None:
    """Let autograd notice that a tensor it saved was overwritten."""
    sys.modules["torch"].autograd.graph.increment_version(tensor)
