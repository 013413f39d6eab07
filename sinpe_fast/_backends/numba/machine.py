"""What Numba's Python cannot say: pointers, bit casts, FMA, and loads and stores by dtype.

Numba has no half types, so float16 travels as uint16 and bfloat16 as int16.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload, register_jitable

inlined = register_jitable(forceinline=True)


@intrinsic
def pointer(context: Any, array: Any, offset: Any) -> Any:
    """Point `offset` bytes on from an array or a pointer. Indexing it checks no stride or sign."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = args[0]
        if isinstance(signature.args[0], types.Array):
            data = context.make_array(signature.args[0])(context, builder, data).data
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


@intrinsic
def transpose_4x4(context: Any, out: Any, out_step: Any, columns: Any, height: Any) -> Any:
    """Write four rows, `out_step` bytes apart, from four columns, `height` elements apart."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        four = ir.VectorType(context.get_data_type(signature.args[0].dtype), 4)

        def vector_at(start: Any, step: Any, i: int) -> Any:
            place = builder.gep(start, [builder.mul(step, step.type(i))])
            return builder.bitcast(place, four.as_pointer())

        def shuffle(a: Any, b: Any, *lanes: int) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), 4)(list(lanes)))

        a, b, c, d = (builder.load(vector_at(args[2], args[3], i), align=1) for i in range(4))
        raw = builder.bitcast(args[0], ir.IntType(8).as_pointer())
        for i in (0, 2):
            ab, cd = shuffle(a, b, i, i + 4, i + 1, i + 5), shuffle(c, d, i, i + 4, i + 1, i + 5)
            builder.store(shuffle(ab, cd, 0, 1, 4, 5), vector_at(raw, args[1], i), align=1)
            builder.store(shuffle(ab, cd, 2, 3, 6, 7), vector_at(raw, args[1], i + 1), align=1)
        return context.get_dummy_value()

    return types.void(out, types.intp, columns, types.intp), emit


def _bit_cast(source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    def cast(context: Any, value: Any) -> Any:
        return target(source), emit

    return intrinsic(cast)


bits_of = _bit_cast(types.float64, types.int64)
double_of = _bit_cast(types.int64, types.float64)
float_bits = _bit_cast(types.float32, types.int32)
float_of = _bit_cast(types.int32, types.float32)


@intrinsic
def _truncate_to_half(context: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.fptrunc(args[0], ir.HalfType()), ir.IntType(16))

    return types.uint16(types.float32), emit


@intrinsic
def _extend_half(context: Any, half: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fpext(builder.bitcast(args[0], ir.HalfType()), ir.FloatType())

    return types.float32(types.uint16), emit


def _has_f16c() -> bool:
    """Without these instructions, the two above would call a library that Numba does not link."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    return "+f16c" in features and "+avx" in features


@register_jitable
def _to_float16(x: Any) -> Any:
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
def _from_float16(half: Any) -> Any:
    size = np.int32(half & 0x7FFF)
    bits = np.int32((size << 13) + (224 << 23 if size >= 0x7C00 else 112 << 23))
    if size < 0x400:
        bits = float_bits(float_of(np.int32(0x3F000000 + size)) - np.float32(0.5))
    return float_of(np.int32(bits | np.int32(half & 0x8000) << 16))


@register_jitable
def _to_bfloat16(x: Any) -> Any:
    bits = float_bits(x)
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
        convert = _extend_half if _has_f16c() else _from_float16
        return lambda stored: convert(stored)
    if stored == types.int16:
        return lambda stored: float_of(np.int32(np.int32(stored) << 16))
    return lambda stored: stored


@overload(narrow, strict=False)
def _narrow(value: Any, like: Any) -> Any:
    if like.dtype == types.uint16:
        convert = _truncate_to_half if _has_f16c() else _to_float16
        return lambda value, like: convert(np.float32(value))
    if like.dtype == types.int16:
        return lambda value, like: _to_bfloat16(np.float32(value))
    return lambda value, like: value
