"""What `jit.encode` compiles to inside a user's function.

No Python stands between that function and this code, so unlike a kernel it checks its arguments.
"""

import sys
from collections.abc import Callable

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.errors import TypingError
from numba.core.typing import Signature
from numba.extending import intrinsic, overload

from .. import contract
from ..contract import HIGH, LOW, VANISHING, Array
from .columns import sincos
from .machine import Emitter, NumbaType, Values, inlined, pointer, unknown

# An overload inherits these from its caller unless it sets them, and hands them on to `sincos`.
# Without reference counts, threads that share `prepared` do not contend for it.
_OPTIONS = {"fastmath": False, "forceinline": False, "boundscheck": False, "_nrt": False}
_EXACT = 2**53
_TINY, _LEAST = sys.float_info.epsilon / 8, sys.float_info.min
_FLOATS = types.float32, types.float64

_BAD_PREPARED = "jit.encode: prepared has been altered; pass what jit.prepare returned"
_BAD_LENGTH = "jit.encode: out has the wrong length; pass a row of prepared.dim elements"
_BAD_STRIDE = "jit.encode: the elements of out overlap in memory; pass a row of its own"
_BAD_POSITION = (
    "jit.encode: position is out of range; it must be finite and at most prepared.reach in size "
    "(2**53, or an angle of 2**53)"
)
_BAD_MODE = (
    "jit.encode: this thread flushes subnormals or does not round to nearest; "
    "restore the default mode before the call"
)
_INSTEAD = ". A worker thread cannot raise this, so the row was filled with NaN"

_channel_slices = inlined(contract.channel_slices)


@intrinsic
def _never_inline(typing: object) -> Emitter:
    """Forbid inlining the calling function, since fastmath around it could erase its NaN check."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return types.void(), emit


@inlined
def _has_default_floats() -> bool:
    """Test the floating-point mode as float_mode.py does, in a way that LLVM cannot fold."""
    one, least = unknown(1.0), unknown(_LEAST)
    return bool(one + _TINY == one - _TINY and unknown(1.5 * _LEAST - least) != 0.0)


@intrinsic(prefer_literal=True)
def _warned_instead(typing: object, message: NumbaType) -> Emitter | None:
    """If an exception would be lost on this thread, warn and return True.

    Numba sets a prange body's exception on the thread that ran it. A worker has no Python state
    to keep that in, so the error vanishes, and so does the rest of the worker's share of the loop.
    """
    if not isinstance(message, types.StringLiteral):
        return None

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        python = context.get_python_api(builder)

        def call(name: str, result: ir.Type, *values: Value) -> Value:
            shape = ir.FunctionType(result, [value.type for value in values])
            return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)

        is_worker = cgutils.is_null(builder, call("PyGILState_GetThisThreadState", python.voidptr))
        with builder.if_then(is_worker):
            gil = python.gil_ensure()
            text = context.insert_const_string(builder.module, message.literal_value + _INSTEAD)
            category = python.get_c_object("PyExc_RuntimeWarning")
            failed = call("PyErr_WarnEx", ir.IntType(32), category, text, python.py_ssize_t(1))
            with builder.if_then(cgutils.is_not_null(builder, failed)):  # a filter made it an error
                python.err_write_unraisable(python.get_null_object())
            python.gil_release(gil)
        return is_worker

    return types.boolean(message), emit


@inlined
def _spoil(out: Array) -> None:
    for k in range(len(out)):
        out[k] = np.nan


def _refusal(kind: type[Exception], message: str) -> Callable[[Array], None]:
    """Return a function that raises, or where that would be lost, warns and writes NaN."""

    def refuse(out: Array) -> None:
        if not _warned_instead(message):
            raise kind(message)
        _spoil(out)

    # Cached code links by name, so functions that differ need names that differ.
    refuse.__qualname__ = "refuse_" + "_".join(message.split()[1:4])
    inlined(refuse)
    return refuse


_refuse_prepared = _refusal(ValueError, _BAD_PREPARED)
_refuse_length = _refusal(ValueError, _BAD_LENGTH)
_refuse_stride = _refusal(ValueError, _BAD_STRIDE)
_refuse_position = _refusal(ValueError, _BAD_POSITION)
_refuse_mode = _refusal(RuntimeError, _BAD_MODE)


def _as_double(position: float) -> float:
    raise TypeError("_as_double runs only in compiled code")


@overload(_as_double, strict=False)
def _convert(position: NumbaType) -> Callable[..., float]:
    """Convert to a double. An integer past 2^53 becomes infinite, so that it is refused."""
    if isinstance(position, types.Float):
        return lambda position: np.float64(position)
    if position.signed:
        return lambda position: np.float64(position) if -_EXACT <= position <= _EXACT else np.inf
    return lambda position: np.float64(position) if position <= np.uint64(_EXACT) else np.inf


@inlined
def _fill(position: float, waves: Array, width: int, layout: int, out: Array) -> None:
    sin_at, cos_at = _channel_slices(width, layout)
    pairs, stride = width >> 1, out.strides[0]
    high, low = pointer(waves, HIGH * waves.strides[0]), pointer(waves, LOW * waves.strides[0])
    sines, cosines = pointer(out, sin_at.start * stride), pointer(out, cos_at.start * stride)
    # A literal step gives each contiguous layout its own vectorised loop.
    if stride == out.itemsize and sin_at.step == 2:
        for k in range(pairs):
            sines[2 * k], sines[2 * k + 1] = sincos(position, high[k], low[k])
    elif stride == out.itemsize:
        for k in range(pairs):
            sines[k], cosines[k] = sincos(position, high[k], low[k])
    else:
        for k in range(pairs):
            at = k * sin_at.step * stride
            pointer(sines, at)[0], pointer(cosines, at)[0] = sincos(position, high[k], low[k])
    if width & 1:  # the last sine has no cosine
        out[sin_at.start + pairs * sin_at.step] = sincos(position, high[pairs], low[pairs])[0]
    for k in range(width, len(out)):
        out[k] = 0.0


def _encode(position: float, prepared: tuple[int, float, int, int, Array], out: Array) -> None:
    _never_inline()
    dim, reach, width, layout, waves = prepared
    real = _as_double(position)
    # Every read is bounded by the shape of `waves`, and every write by the length of `out`.
    if not 0 <= width <= dim or len(waves) != 2 or waves.shape[1] != width - (width >> 1):
        _refuse_prepared(out)
    elif len(out) != dim:
        _refuse_length(out)
    elif dim > 1 and -out.itemsize < out.strides[0] < out.itemsize:
        _refuse_stride(out)
    elif not abs(real) <= reach:
        _spoil(out)  # in a prange, the exception does not stop the code that reads the row
        _refuse_position(out)
    elif not _has_default_floats():
        _refuse_mode(out)
    else:
        _fill(0.0 if abs(real) < VANISHING else real, waves, width, layout, out)


def _is_prepared(given: NumbaType, kind: type) -> bool:
    if not isinstance(given, types.NamedTuple) or given.instance_class is not kind:
        return False
    *scalars, waves = given.types
    return (
        scalars == [types.int64, types.float64, types.int64, types.int64]
        and isinstance(waves, types.Array)
        and (waves.dtype, waves.ndim, waves.layout) == (types.float64, 2, "C")
    )


def install(function: Callable[..., None], kind: type) -> None:
    """Let compiled code call `function`, with a `prepared` of this kind."""

    @overload(function, jit_options=_OPTIONS, strict=False)
    def choose(position: NumbaType, prepared: NumbaType, out: NumbaType) -> Callable[..., None]:
        if not (isinstance(position, types.Integer) or position in _FLOATS):
            raise TypingError(f"position must be one integer or real number, got {position}")
        if not _is_prepared(prepared, kind):
            raise TypingError(f"prepared must be what jit.prepare returned, got {prepared}")
        if not (isinstance(out, types.Array) and out.ndim == 1 and out.dtype in _FLOATS):
            raise TypingError(f"out must be a float32 or float64 array with one axis, got {out}")
        if not out.mutable:
            raise TypingError("out is read-only, as is any global array; pass a writable row")
        return _encode
