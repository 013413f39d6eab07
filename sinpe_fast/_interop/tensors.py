"""View torch's tensors as NumPy arrays and back, without importing torch."""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from .._backends.contract import Array
from . import extras, torch_internals

if TYPE_CHECKING:
    import torch
    from torch import Tensor

_USE_THE_FACE = (
    "use the modules, `fourier`, `encode_points` or `encode` of sinpe_fast.torch, or pass"
)


class _Memory(ctypes.Array[ctypes.c_char]):
    """The bytes from some address on, and the storage that keeps them alive."""

    _type_, _length_ = ctypes.c_char, sys.maxsize
    __slots__ = ("owner",)


def is_tensor(value: object) -> TypeGuard["Tensor"]:
    # A framework that the caller never imported cannot have made the value.
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


@functools.cache
def _numpy_dtype(dtype: "torch.dtype") -> np.dtype[Any] | None:
    extras.register_dtype(name := str(dtype).removeprefix("torch."))
    return np.dtype(name) if name in np.sctypeDict else None


def refuse_special(name: str, tensor: "Tensor") -> None:
    """Refuse the tensors that are not a rectangular block of values."""
    if tensor.is_nested:
        raise TypeError(f"{name} is a nested tensor; pad it, with {name}.to_padded_tensor(0)")
    if type(tensor).__name__ == "MaskedTensor":
        raise TypeError(f"{name} is a masked tensor; fill it first, with {name}.to_tensor(...)")
    if type(tensor).__name__ == "DTensor":
        raise TypeError(
            f"{name} is a DTensor; pass {name}.to_local() with the positions of this rank's "
            "tokens, and wrap the result with DTensor.from_local"
        )
    if tensor.layout != sys.modules["torch"].strided:
        raise TypeError(f"{name} has the layout {tensor.layout}; pass {name}.to_dense()")


def _share(tensor: "Tensor", dtype: np.dtype[Any]) -> Array:
    """View a tensor through ctypes. After `Tensor.numpy()`, its storage could never be resized."""
    storage, size = tensor.untyped_storage(), dtype.itemsize
    address, nbytes = storage.data_ptr(), storage.nbytes()
    if not (address and nbytes):  # NumPy checks a view's bounds only if the buffer is not empty
        raise ValueError("the storage is empty")
    memory: Any = _Memory.from_address(address)
    memory.owner = storage
    held = memoryview(memory)[:nbytes]
    strides = None if tensor.is_contiguous() else [size * step for step in tensor.stride()]
    return np.ndarray(tensor.shape, dtype, held, size * tensor.storage_offset(), strides)


def share(name: str, tensor: "Tensor") -> Array:
    """Return an array on a CPU tensor's memory. The memory may move once the call has ended.

    A negated view is copied, so it cannot be written through the array.
    """
    if tensor.is_neg():
        return share(name, tensor.resolve_neg())
    if (dtype := _numpy_dtype(tensor.dtype)) is None:
        raise TypeError(f"{name} has dtype {tensor.dtype}; convert it, as with {name}.float()")
    try:
        return _share(tensor, dtype)
    except (RuntimeError, TypeError, ValueError):
        refuse_special(name, tensor)
        if tensor.numel():
            raise _holds_no_values(name, tensor) from None
    return np.empty(tensor.shape, dtype)


def _is_plain(tensor: "Tensor") -> bool:
    if type(tensor) is not sys.modules["torch"].Tensor or not tensor.is_cpu or tensor.is_neg():
        return False
    try:
        return bool(share("", tensor).size)
    except TypeError:
        return False


def are_plain(values: tuple[object, ...]) -> bool:
    """Return whether each tensor among `values` is on the CPU, and no more than its memory."""
    return all(_is_plain(value) for value in values if is_tensor(value))


def _holds_no_values(name: str, tensor: "Tensor") -> TypeError:
    return TypeError(
        f"{name} is a {type(tensor).__name__} that holds no values of its own, as under a "
        f"tracer or a transform; {_USE_THE_FACE} a plain tensor"
    )


def _has_derivative(tensor: "Tensor") -> bool:
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    if not torch_internals.in_forward_mode():  # asking for a tangent is slow
        return False
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def _refuse_tracing(name: str, value: "Tensor") -> None:
    if torch_internals.follows_traced_inputs(value):
        raise TypeError(
            f"{name} is being traced, and this function would freeze its present value into the "
            f"graph; {_USE_THE_FACE} a NumPy array or a number if it is a constant"
        )


def check_setting(name: str, value: Any, is_dim: bool = False) -> None:
    """Refuse a setting that needs a gradient or is being traced, since we would freeze it."""
    if is_tensor(value):
        if _has_derivative(value):
            way = (
                "call sinpe_fast.torch.fourier"
                if name == "frequencies"
                else "multiply by it in torch"
            )
            raise ValueError(
                f"{name} requires gradients, and none flow to a setting; pass {name}.detach(), "
                f"or {way}"
            )
    elif type(value).__name__ not in ("SymInt", "SymFloat"):
        return
    if not is_dim:  # a model's widths are fixed, though they are read from a shape
        _refuse_tracing(name, value)


def check_readable(name: str, tensor: "Tensor") -> None:
    """Refuse a tensor that cannot be read here without losing a derivative or a trace."""
    torch = sys.modules["torch"]
    if type(tensor) is not torch.Tensor or tensor.is_nested:
        refuse_special(name, tensor)
        if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise _holds_no_values(name, tensor)
    _refuse_tracing(name, tensor)
    if _has_derivative(tensor):
        raise ValueError(
            f"{name} requires gradients, which this function would lose; "
            f"{_USE_THE_FACE} {name}.detach()"
        )
    if not tensor.is_cpu:
        raise ValueError(
            f"{name} is on the device {tensor.device}, and this function runs on the CPU; "
            f"{_USE_THE_FACE} {name}.cpu()"
        )


def torch_dtype(dtype: np.dtype[Any]) -> "torch.dtype":
    found: torch.dtype = getattr(sys.modules["torch"], dtype.type.__name__)
    return found


class _NewTensor:
    """The base of an array that is on a new tensor's memory."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        try:
            self.tensor = sys.modules["torch"].empty(shape, dtype=torch_dtype(dtype), device="cpu")
        except RuntimeError as error:
            raise MemoryError from error
        data, kind = (self.tensor.data_ptr(), False), f"=u{dtype.itemsize}"
        self.__array_interface__ = {"version": 3, "shape": shape, "typestr": kind, "data": data}


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return a new array, of floats, that `wrap` can turn into a tensor without a copy."""
    if not all(shape) or torch_internals.is_observed():  # a mode may give us no real memory
        return np.empty(shape, dtype)
    return np.asarray(_NewTensor(shape, dtype)).view(dtype)


def _on_array(array: Array) -> "Tensor":
    torch = sys.modules["torch"]
    from_numpy: Callable[[Array], Tensor] = torch.from_numpy
    if array.dtype.kind != "V":  # torch cannot take bfloat16 from NumPy
        return from_numpy(array)
    if torch_internals.is_jit_tracing():  # which fails on a view as another dtype
        return from_numpy(array.astype(np.float32)).bfloat16()
    return from_numpy(array.view(np.int16)).view(torch.bfloat16)


def wrap(array: Array) -> "Tensor":
    """Return a whole, new array as a tensor.

    A tensor on NumPy's memory cannot be resized, and torch changes its shape before it finds that
    out. So the memory becomes torch's own, unless it is a recycled block.
    """
    base: Any = array
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, _NewTensor) and base.tensor.shape == array.shape:
        tensor: Tensor = base.tensor
        return tensor
    return _on_array(array) if getattr(base, "is_recycled", False) else _on_array(array).clone()


def mark_written(tensor: "Tensor") -> None:
    """Let autograd and any tracer notice that we have overwritten a tensor."""
    if torch_internals.is_recording():
        tensor.copy_(_on_array(share("out", tensor).copy()))
    sys.modules["torch"].autograd.graph.increment_version(tensor)
