"""The library, the device and the precision in which a result is computed."""

import sys
from typing import Any

import array_api_compat.numpy  # noqa: F401 (a fork during a later import would hang the child)
from array_api_compat import array_namespace

from .._inputs import dtypes
from .._inputs.arrays import AnyArray
from .._interop import extras, tensors, torch_internals


def namespace(array: AnyArray) -> Any:
    if tensors.is_tensor(array):  # torch.compile cannot follow the cache in `array_namespace`
        from array_api_compat import torch

        return torch
    return array_namespace(array)


def is_jax(xp: Any) -> bool:
    return bool(xp.__name__ == "jax.numpy")


def precision_of(dtype: Any) -> str:
    """Return the name of the type in which an x of this dtype is computed."""
    if (name := dtypes.name_of(dtype)) not in dtypes.CODES:
        raise TypeError(f"x has dtype {dtype}; convert it to one of {', '.join(dtypes.NAMES)}")
    return "float64" if name == "float64" else "float32"


class Target:
    def __init__(self, beside: AnyArray, dtype: Any) -> None:
        """Compute a result of `dtype`, in the library and on the device of an array."""
        self.xp = xp = namespace(beside)
        self.precision = precision_of(dtype)
        self.working = getattr(xp, self.precision)
        self.is_jax, self.is_numpy = is_jax(xp), xp.__name__ == "array_api_compat.numpy"
        if self.is_jax:
            extras.check_version("jax")
        #: Whether a tracer wants to make its own constants of NumPy's arrays.
        self.lifts = self.is_jax or (
            type(beside).__name__ == "FakeTensor" and not torch_internals.is_exporting()
        )
        self.is_exported = tensors.is_tensor(beside) and torch_internals.is_exporting()
        # JAX moves a new array to wherever it is used, and its integers default to 32 bits.
        self.device = None if self.is_jax else getattr(beside, "device", None)
        self.integer = xp.result_type(int) if self.is_jax else xp.int64
        if self.is_jax and self.precision == "float64" and xp.result_type(float) != xp.float64:
            raise ValueError("JAX would compute float64 in float32; set jax_enable_x64 first")

    def put(self, array: AnyArray) -> AnyArray:
        """Return an array of this library, or one of NumPy's, on the device."""
        if tensors.is_tensor(array):  # `asarray` would cut it off from autograd
            return array if array.device == self.device else array.to(self.device)
        return self.xp.asarray(array, device=self.device)

    def where(self, condition: AnyArray, array: AnyArray, other: float) -> AnyArray:
        """Do as `xp.where`. Core ML cannot convert that with a number in place of an array."""
        xp = self.xp
        return xp.where(condition, array, xp.full((), other, dtype=array.dtype, device=self.device))

    def clipped(self, array: AnyArray, bound: float) -> AnyArray:
        """Do as `xp.clip`, whose form for torch in array-api-compat cannot be traced."""
        if tensors.is_tensor(array):
            return array.clamp(-bound, bound)
        return self.xp.clip(array, -bound, bound)

    def detached(self, array: AnyArray) -> AnyArray:
        if self.is_jax:
            return sys.modules["jax"].lax.stop_gradient(array)
        return array.detach() if tensors.is_tensor(array) else array

    def bounded(self, values: AnyArray, bound: float) -> AnyArray:
        """Undo a rounding past the bound, and make -0 into +0. The derivatives stay as they are."""
        fixed = self.detached(values)
        return values + (self.clipped(fixed, bound) - fixed)

    def numbers(self, name: str, array: AnyArray, whole: bool = False) -> AnyArray:
        """Check the type of positions or starts. Unsigned or `whole` ones become wide integers."""
        xp = self.xp
        if not whole and xp.isdtype(array.dtype, ("real floating", "signed integer")):
            return array
        if not xp.isdtype(array.dtype, "integral"):
            kinds = "integers" if whole else "integers or real numbers"
            raise TypeError(f"{name} must be {kinds}, got dtype {array.dtype}")
        signed = xp.astype(array, self.integer, copy=False)
        if xp.isdtype(array.dtype, "signed integer"):
            return signed
        # A huge unsigned value has wrapped to a negative one, and must stay out of range.
        return self.where(signed >= 0, signed, xp.iinfo(self.integer).max // 2)
