"""RoPE in explicit vectors. LLVM's own vector loops are too long for a head, and seldom run."""

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from .elements import emit_narrow, emit_widen, has_instructions
from .machine import Emitter, NumbaType, Values

LANES = 16
_EVEN, _ODD = list(range(0, 2 * LANES, 2)), list(range(1, 2 * LANES, 2))
_WOVEN = [k + half for k in range(LANES) for half in (0, LANES)]


def _vector_at(builder: IRBuilder, start: Value, index: Value, count: int) -> Value:
    vector = ir.VectorType(start.type.pointee, count)
    return builder.bitcast(builder.gep(start, [index]), vector.as_pointer())


def _shuffle(builder: IRBuilder, a: Value, b: Value, lanes: list[int]) -> Value:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _emit_step(builder: IRBuilder, stored: NumbaType, args: Values, k: Value, halves: bool) -> None:
    """Turn LANES pairs, from pair k on."""
    out, x, entry, n = args[:4]
    later = builder.add(k, n)
    places, count = ([k, later], LANES) if halves else ([builder.add(k, k)], 2 * LANES)
    cos, sin = (builder.load(_vector_at(builder, entry, i, LANES), align=1) for i in (k, later))
    given = [builder.load(_vector_at(builder, x, i, count), align=1) for i in places]
    wide = [emit_widen(builder, vector, stored) for vector in given]
    u, v = (
        wide if halves else (_shuffle(builder, wide[0], wide[0], lanes) for lanes in (_EVEN, _ODD))
    )
    first = builder.fsub(builder.fmul(u, cos), builder.fmul(v, sin))
    second = builder.fadd(builder.fmul(u, sin), builder.fmul(v, cos))
    turned = [first, second] if halves else [_shuffle(builder, first, second, _WOVEN)]
    for i, vector in zip(places, turned, strict=True):
        target = _vector_at(builder, out, i, count)
        builder.store(emit_narrow(builder, vector, stored), target, align=1)


@intrinsic
def rotate_lanes(
    typing: object, out: NumbaType, x: NumbaType, entry: NumbaType, n: NumbaType, halves: NumbaType
) -> Emitter:
    """Turn as many of a row's n pairs as fill whole vectors, and return their number."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        index = args[3].type
        if not has_instructions(x.dtype):
            return index(0)
        stop = builder.and_(args[3], index(-LANES))
        with builder.if_else(args[4]) as branches:
            for branch, is_halves in zip(branches, (True, False), strict=True):
                with branch, cgutils.for_range_slice(builder, index(0), stop, index(LANES)) as loop:
                    _emit_step(builder, x.dtype, args, loop[0], is_halves)
        return stop

    return types.intp(out, x, entry, types.intp, types.boolean), emit
