"""The element formats: how each is typed, loaded and stored."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core.base import BaseContext
from numba.core.registry import cpu_target
from numba.core.typing import Signature
from numba.extending import intrinsic, overload, register_jitable

from .. import contract
from ..arithmetic import Number
from ..contract import Array
from .machine import Emitter, NumbaType, Values, float_bits, float_of


class Format(NamedTuple):
    dtype: np.dtype[np.number]  # that an array is viewed as
    stored: NumbaType
    working: NumbaType


# Numba has no half types, so each travels as an integer type of its own.
_FORMATS = {
    contract.FLOAT64: Format(np.dtype(np.float64), types.float64, types.float64),
    contract.FLOAT32: Format(np.dtype(np.float32), types.float32, types.float32),
    contract.FLOAT16: Format(np.dtype(np.uint16), types.uint16, types.float32),
    contract.BFLOAT16: Format(np.dtype(np.int16), types.int16, types.float32),
}


def format_of(element: int) -> Format:
    contract.check_code("element", element, _FORMATS)
    return _FORMATS[element]


@intrinsic
def _truncate_to_half(typing: object, x: NumbaType) -> Emitter:
    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return builder.bitcast(builder.fptrunc(args[0], ir.HalfType()), ir.IntType(16))

    return types.uint16(types.float32), emit


@intrinsic
def _extend_half(typing: object, half: NumbaType) -> Emitter:
    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return builder.fpext(builder.bitcast(args[0], ir.HalfType()), ir.FloatType())

    return types.float32(types.uint16), emit


def _has_f16c() -> bool:
    """Without these instructions, the two above would call a library that Numba does not link."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    return "+f16c" in features and "+avx" in features


@register_jitable
def _to_float16(x: Number) -> Number:
    bits = float_bits(x)
    size = np.int32(bits & 0x7FFFFFFF)
    half = np.int32(size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13
    if size < 113 << 23:
        # In [0.5, 1) a float32's last bit is worth 2^-24, as a float16 subnormal's is.
        half = float_bits(float_of(size) + np.float32(0.5)) - 0x3F000000
    if size >= 143 << 23:
        half = np.int32(0x7E00 if size > 255 << 23 else 0x7C00)
    return np.uint16(half | (bits >> 16 & 0x8000))


@register_jitable
def _from_float16(half: Number) -> Number:
    size = np.int32(half & 0x7FFF)
    bits = np.int32((size << 13) + (224 << 23 if size >= 0x7C00 else 112 << 23))
    if size < 0x400:
        bits = float_bits(float_of(np.int32(0x3F000000 + size)) - np.float32(0.5))
    return float_of(np.int32(bits | np.int32(half & 0x8000) << 16))


@register_jitable
def _to_bfloat16(x: Number) -> Number:
    bits = float_bits(x)
    return np.int16(0x7FC0 if x != x else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)


def widen(stored: Number) -> Number:
    """Return a stored element in its working type. Only compiled code can call this."""
    raise TypeError("widen runs only in compiled code")


def narrow(value: Number, like: Array) -> Number:
    """Round a value to the element type of `like`. Only compiled code can call this."""
    raise TypeError("narrow runs only in compiled code")


# Numba compares an implementation's signature with its overload's, annotations included.
# For a type without a branch here, None makes the compile fail.
@overload(widen, strict=False)
def _widen(stored: NumbaType) -> Callable[..., Number] | None:
    if stored == types.uint16:
        convert = _extend_half if _has_f16c() else _from_float16
        return lambda stored: convert(stored)
    if stored == types.int16:
        return lambda stored: float_of(np.int32(np.int32(stored) << 16))
    return (lambda stored: stored) if isinstance(stored, types.Float) else None


@overload(narrow, strict=False)
def _narrow(value: NumbaType, like: NumbaType) -> Callable[..., Number] | None:
    if like.dtype == types.uint16:
        convert = _truncate_to_half if _has_f16c() else _to_float16
        return lambda value, like: convert(np.float32(value))
    if like.dtype == types.int16:
        return lambda value, like: _to_bfloat16(np.float32(value))
    return (lambda value, like: value) if isinstance(like.dtype, types.Float) else None
