"""What Numba's Python cannot say: pointers, bit casts, FMA, and loads and stores by dtype.

Numba has no half types, so float16 travels as uint16 and bfloat16 as int16.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload, register_jitable


@intrinsic
def pointer(context: Any, array: Any, offset: Any) -> Any:
    """Point `offset` bytes into an array. Indexing a pointer has no stride or sign to check."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        raw = builder.bitcast(data, ir.IntType(8).as_pointer())
        return builder.bitcast(builder.gep(raw, [args[1]]), data.type)

    return types.CPointer(array.dtype)(array, types.intp), emit


@intrinsic
def multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, fused where the CPU can."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        double = ir.DoubleType()
        shape = ir.FunctionType(double, [double] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [double], shape), args)

    return types.float64(types.float64, types.float64, types.float64), emit


def _bit_cast(source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    def cast(context: Any, value: Any) -> Any:
        return target(source), emit

    return intrinsic(cast)


bits_of = _bit_cast(types.float64, types.int64)
double_of = _bit_cast(types.int64, types.float64)
_float_bits = _bit_cast(types.float32, types.int32)
_float_of = _bit_cast(types.int32, types.float32)


@register_jitable
def _to_float16(x: Any) -> Any:
    bits = _float_bits(x)
    size = np.int32(bits & 0x7FFFFFFF)
    half = np.int32(size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13
    if size < 113 << 23:
        # In [0.5, 1) a float32's last bit is worth 2^-24, as a float16 subnormal's is.
        half = _float_bits(_float_of(size) + np.float32(0.5)) - 0x3F000000
    if size >= 143 << 23:
        half = np.int32(0x7E00 if size > 255 << 23 else 0x7C00)
    return np.uint16(half | (bits >> 16 & 0x8000))


@register_jitable
def _from_float16(half: Any) -> Any:
    size = np.int32(half & 0x7FFF)
    bits = np.int32((size << 13) + (224 << 23 if size >= 0x7C00 else 112 << 23))
    if size < 0x400:
        bits = _float_bits(_float_of(np.int32(0x3F000000 + size)) - np.float32(0.5))
    return _float_of(np.int32(bits | np.int32(half & 0x8000) << 16))


@register_jitable
def _to_bfloat16(x: Any) -> Any:
    bits = _float_bits(x)
    return np.int16(0x7FC0 if x != x else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)


def widen(stored: Any) -> Any:
    """Return a stored element in its working type. Only compiled code can call this."""
    raise TypeError("widen runs only in compiled code")


def narrow(value: Any, like: Any) -> Any:
    """Round a value to the element type of `like`. Only compiled code can call this."""
    raise TypeError("narrow runs only in compiled code")


# Numba compares an implementation's signature with its overload's, annotations included.
@overload(widen, strict=False)
def _widen(stored: Any) -> Any:
    if stored == types.uint16:
        return lambda stored: _from_float16(stored)
    if stored == types.int16:
        return lambda stored: _float_of(np.int32(np.int32(stored) << 16))
    return lambda stored: stored


@overload(narrow, strict=False)
def _narrow(value: Any, like: Any) -> Any:
    if like.dtype == types.uint16:
        return lambda value, like: _to_float16(np.float32(value))
    if like.dtype == types.int16:
        return lambda value, like: _to_bfloat16(np.float32(value))
    return lambda value, like: value
