"""What Numba's Python cannot say: pointers, bit casts and FMA."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, register_jitable

from ..arithmetic import Number
from ..contract import Array

#: A type as Numba sees it, such as `types.float32`.
NumbaType: TypeAlias = Any
#: What `pointer` returns, which compiled code indexes as it does an array.
Pointer: TypeAlias = Array
Values: TypeAlias = Sequence[Value]
#: What an intrinsic returns: its signature, and the function that writes its LLVM IR.
Emitter: TypeAlias = tuple[Signature, Callable[..., Value]]

inlined = register_jitable(forceinline=True)


@intrinsic
def pointer(typing: object, array: NumbaType, offset: NumbaType) -> Emitter:
    """Point `offset` bytes on from an array or a pointer. Indexing it checks no stride or sign."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        data = args[0]
        if isinstance(signature.args[0], types.Array):
            data = context.make_array(signature.args[0])(context, builder, data).data
        raw = builder.bitcast(data, ir.IntType(8).as_pointer())
        return builder.bitcast(builder.gep(raw, [args[1]]), data.type)

    return types.CPointer(array.dtype)(array, types.intp), emit


@intrinsic
def keep_alive(typing: object, array: NumbaType) -> Emitter:
    """Keep an array until here. Numba frees one after its last mention, whatever points into it."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return context.get_dummy_value()

    return types.void(array), emit


@intrinsic
def _prefetch_line(typing: object, start: NumbaType) -> Emitter:
    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        raw, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [raw, word, word, word])
        prefetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(prefetch, [builder.bitcast(args[0], raw), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(start), emit


@inlined
def prefetch_ahead(start: Pointer, nbytes: int) -> None:
    """Ask for the memory 8 KiB further on. Asking past an array's end is harmless."""
    for offset in range(8192, 8192 + nbytes, 64):
        _prefetch_line(pointer(start, offset))


@intrinsic
def multiply_add(typing: object, a: NumbaType, b: NumbaType, c: NumbaType) -> Emitter:
    """Return a * b + c, fused where the CPU can."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        double = ir.DoubleType()
        shape = ir.FunctionType(double, [double] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [double], shape), args)

    return types.float64(types.float64, types.float64, types.float64), emit


@intrinsic
def unknown(typing: object, value: NumbaType) -> Emitter:
    """Return a double unchanged, but hide its value so that LLVM cannot fold arithmetic on it."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        slot = cgutils.alloca_once_value(builder, args[0])
        escape = ir.FunctionType(ir.VoidType(), [slot.type])
        builder.asm(escape, "", "r,~{memory}", [slot], side_effect=True)
        return builder.load(slot)

    return types.float64(types.float64), emit


@intrinsic
def transpose_4x4(
    typing: object, out: NumbaType, out_step: NumbaType, columns: NumbaType, height: NumbaType
) -> Emitter:
    """Write four rows, `out_step` bytes apart, from four columns, `height` elements apart."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        four = ir.VectorType(context.get_data_type(signature.args[0].dtype), 4)

        def vector_at(start: Value, step: Value, i: int) -> Value:
            place = builder.gep(start, [builder.mul(step, step.type(i))])
            return builder.bitcast(place, four.as_pointer())

        def shuffle(a: Value, b: Value, *lanes: int) -> Value:
            return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), 4)(list(lanes)))

        a, b, c, d = (builder.load(vector_at(args[2], args[3], i), align=1) for i in range(4))
        raw = builder.bitcast(args[0], ir.IntType(8).as_pointer())
        for i in (0, 2):
            ab, cd = shuffle(a, b, i, i + 4, i + 1, i + 5), shuffle(c, d, i, i + 4, i + 1, i + 5)
            builder.store(shuffle(ab, cd, 0, 1, 4, 5), vector_at(raw, args[1], i), align=1)
            builder.store(shuffle(ab, cd, 2, 3, 6, 7), vector_at(raw, args[1], i + 1), align=1)
        return context.get_dummy_value()

    return types.void(out, types.intp, columns, types.intp), emit


def _bit_cast(source: NumbaType, target: NumbaType) -> Callable[[Number], Number]:
    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return builder.bitcast(args[0], context.get_value_type(target))

    @intrinsic
    def cast(typing: object, value: NumbaType) -> Emitter:
        return target(source), emit

    return cast  # type: ignore[no-any-return]


bits_of = _bit_cast(types.float64, types.int64)
double_of = _bit_cast(types.int64, types.float64)
float_bits = _bit_cast(types.float32, types.int32)
float_of = _bit_cast(types.int32, types.float32)
