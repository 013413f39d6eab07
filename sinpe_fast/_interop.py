"""Turn callers' arrays into NumPy arrays and back, without importing their frameworks."""

import sys
from typing import Any

import numpy as np

from . import _dtypes
from ._backends.contract import Array


def is_tensor(value: Any) -> bool:
    # A framework that the caller never imported cannot have made the value.
    tensor = getattr(sys.modules.get("torch"), "Tensor", None)
    return tensor is not None and isinstance(value, tensor)


def is_dask(value: Any) -> bool:
    array = getattr(sys.modules.get("dask.array"), "Array", None)
    return array is not None and isinstance(value, array)


def check_chunks(name: str, array: Any) -> Any:
    if np.isnan(array.shape).any():
        raise ValueError(f"{name} has chunks of unknown size; call {name}.compute_chunk_sizes()")
    return array


def _view_tensor(name: str, tensor: Any) -> Array:
    torch = sys.modules["torch"]
    has_tangent = torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    if has_tangent or (tensor.requires_grad and torch.is_grad_enabled()):
        raise ValueError(
            f"{name} requires gradients, which this function would lose; "
            f"use the modules in sinpe_fast.torch, or pass {name}.detach()"
        )
    if not tensor.is_cpu:
        raise ValueError(
            f"{name} is on the device {tensor.device}, and this function runs on the CPU; "
            f"use the modules in sinpe_fast.torch, or pass {name}.cpu()"
        )
    if tensor.dtype is torch.bfloat16:
        bits: Array = tensor.view(torch.int16).numpy()
        return bits.view(_dtypes.parse("bfloat16").dtype)
    array: Array = tensor.numpy()
    return array


def as_array(name: str, value: Any) -> Array:
    """Return a plain ndarray, sharing the value's memory wherever it has some."""
    if type(value) is np.ndarray:
        return value
    if is_tensor(value):
        return _view_tensor(name, value)
    if "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray) and value.mask.any():
        raise ValueError(f"{name} has masked elements; fill them first, with {name}.filled(...)")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None


def like(source: Any, result: Array, out: Any = None) -> Any:
    """Return what the caller expects: its own `out`, else a tensor if `source` is one."""
    if out is not None:
        if is_tensor(out):  # so that autograd notices a saved tensor was overwritten
            sys.modules["torch"].autograd.graph.increment_version(out)
        return out
    if type(source) is np.ndarray or not is_tensor(source):
        return result
    torch = sys.modules["torch"]
    if result.dtype.kind == "V":  # bfloat16, which torch cannot take from NumPy
        return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(result)
