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
_HALVES = [known.stored for known in _FORMATS.values() if known.stored != known.working]


def format_of(element: int) -> Format:
    contract.check_code("element", element, _FORMATS)
    return _FORMATS[element]


def has_instructions(stored: NumbaType) -> bool:
    """Return whether LLVM may convert this type. Without F16C, float16 would fail to link."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    return stored != types.uint16 or ("+f16c" in features and "+avx" in features)


def _like(value: Value, element: ir.Type) -> ir.Type:
    is_vector = isinstance(value.type, ir.VectorType)
    return ir.VectorType(element, value.type.count) if is_vector else element


def emit_widen(builder: IRBuilder, value: Value, stored: NumbaType) -> Value:
    """Convert a stored element, or a vector of them, to the working type."""
    single, word = _like(value, ir.FloatType()), _like(value, ir.IntType(32))
    if stored == types.uint16:
        return builder.fpext(builder.bitcast(value, _like(value, ir.HalfType())), single)
    if stored == types.int16:
        return builder.bitcast(builder.shl(builder.zext(value, word), word(16)), single)
    return value


def emit_narrow(builder: IRBuilder, value: Value, stored: NumbaType) -> Value:
    """Round a value of the working type, or a vector of them, to the stored type."""
    short, word = _like(value, ir.IntType(16)), _like(value, ir.IntType(32))
    if stored == types.uint16:
        return builder.bitcast(builder.fptrunc(value, _like(value, ir.HalfType())), short)
    if stored == types.int16:
        bits = builder.bitcast(value, word)
        is_odd = builder.and_(builder.lshr(bits, word(16)), word(1))
        rounded = builder.add(builder.add(bits, word(0x7FFF)), is_odd)
        is_nan = builder.fcmp_unordered("uno", value, value)  # rounding could carry into its sign
        chosen = builder.select(is_nan, word(0x7FC00000), rounded)
        return builder.trunc(builder.lshr(chosen, word(16)), short)
    return value


@intrinsic
def _from_half(typing: object, half: NumbaType) -> Emitter:
    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return emit_widen(builder, args[0], half)

    return types.float32(half), emit


@intrinsic
def _to_half(typing: object, value: NumbaType, like: NumbaType) -> Emitter:
    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return emit_narrow(builder, args[0], like.dtype)

    return like.dtype(types.float32, like), emit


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
    if stored in _HALVES:
        convert = _from_half if has_instructions(stored) else _from_float16
        return lambda stored: convert(stored)
    return (lambda stored: stored) if isinstance(stored, types.Float) else None


@overload(narrow, strict=False)
def _narrow(value: NumbaType, like: NumbaType) -> Callable[..., Number] | None:
    if not has_instructions(like.dtype):
        return lambda value, like: _to_float16(np.float32(value))
    if like.dtype in _HALVES:
        return lambda value, like: _to_half(np.float32(value), like)
    return (lambda value, like: value) if isinstance(like.dtype, types.Float) else None
