"""The encodings for any array of the array API standard, such as JAX's, traced or on any device.

Positions must be below 2^24 in size, and any other gives NaN for its token. In float32 each sine
and cosine of an integer position is within 4.2e-7, and of a real one within about 1e-6.
`fourier` has limits of its own.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._compute.running.operations import check_x_scale
from ._encodings import fourier as plain
from ._encodings.public import public_module
from ._inputs import arrays, checks, dtypes
from ._inputs.arrays import AnyArray
from ._inputs.placement import Placement, check_channels, check_rank, read
from ._inputs.positions import as_reals
from ._interop import tensors, tracers
from ._portable import digits, formulas, on_host, specs
from ._portable import fourier as in_graph
from ._portable.formulas import CosSin
from ._portable.target import Target, is_jax, namespace
from ._portable.tokens import Located
from ._spec.arrangement import Inputs, Waves, arrange
from ._spec.constants import GraphConstants
from ._spec.conventions import Layout, OddRule
from .rope import Rope

__all__ = ["add", "encode", "fourier", "rotate", "tables"]
public_module(__name__)

_FAR = 2**30  # out of range, yet adding a length to it does not overflow int32


def _is_foreign(value: Any) -> bool:
    """Return whether a value is an array that we must leave to its own library."""
    return tensors.is_tensor(value) or (
        hasattr(value, "__array_namespace__") and not isinstance(value, np.ndarray | np.generic)
    )


def _is_too_wide(array: AnyArray) -> bool:
    """Return whether this is JAX's array of 64 bits, which JAX would cut now that x64 is off."""
    if not is_jax(namespace(array)):
        return False
    return bool(sys.modules["jax"].dtypes.canonicalize_dtype(array.dtype) != array.dtype)


def _evaluate(constants: GraphConstants, tokens: Located, target: Target, divide: bool) -> CosSin:
    evaluate = on_host.cos_sin if target.is_numpy else digits.cos_sin
    return evaluate(constants, tokens, target, divide)


def _as_own(value: Any, beside: AnyArray) -> AnyArray | None:
    """Return a value as an array of the same library, or None if it must be read on the host."""
    if _is_foreign(value) and namespace(value) is namespace(beside) and not _is_too_wide(value):
        return value
    return sys.modules["jax.numpy"].asarray(value) if tracers.holds(value) else None


def _converted(name: str, value: Any, beside: AnyArray) -> AnyArray:
    """Return positions, starts or a mask in the library of an array, or in NumPy."""
    if tensors.is_tensor(beside):
        from ._torch import arguments

        return arguments.tensor(name, value)
    if (own := _as_own(value, beside)) is not None:
        return own
    if isinstance(found := read(name, value), int):
        return max(-_FAR, min(found, _FAR))
    if found.dtype.kind in "iu":  # JAX would wrap a larger integer around
        return np.asarray(found.astype(np.float64).clip(-_FAR, _FAR), np.int32)
    return found


def _read_x(x: Any, placement: Placement) -> tuple[AnyArray, Placement]:
    if tracers.holds([x, placement.positions, placement.start, placement.mask]):
        x = sys.modules["jax.numpy"].asarray(x)
    elif tensors.is_tensor(x):
        x = _converted("x", x, x)
    elif not _is_foreign(x):
        x = arrays.native(arrays.as_array("x", x))
    check_rank("x", tuple(x.shape))
    return x, placement.converted(lambda name, value: _converted(name, value, x))


def _read_places(placement: Placement, dtype: Any) -> tuple[Located, Target, Any]:
    """Return the tokens of a call without x, where to compute them, and the result's dtype."""
    given, role, name = placement.positions, placement.role, specs.dtype_name(dtype)
    places = _converted(role.name, given, given if _is_foreign(given) else np.empty(0))
    role.check_point(tuple(places.shape))
    target = Target(given if _is_foreign(given) else places, name)
    return Located(places, role), target, getattr(target.xp, name, None) or dtypes.parse(name).dtype


def encode(
    positions: Any,
    dim: int,
    *,
    dtype: Any = None,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
) -> AnyArray:
    """Return the encoding of `positions`, with a last axis of `dim` channels.

    The keywords are those of `sinpe_fast.encode`.
    """
    constants = specs.sinusoid_constants(
        dim, preset, (base, layout, freq_shift, odd, scale, frequencies)
    )
    tokens, target, dtype = _read_places(Placement(positions), dtype)
    if target.is_numpy:
        return on_host.encode(constants, tokens, np.dtype(dtype))
    rows = formulas.encode(constants, tokens, target, digits.cos_sin)
    return target.xp.astype(rows, dtype, copy=False)


def _factor(name: str, value: Any, beside: AnyArray) -> AnyArray:
    """Return an argument of `fourier` in the library of an array, or in NumPy with every digit."""
    if tensors.is_tensor(beside):
        from ._torch import arguments

        return arguments.factor(name, value)
    if (own := _as_own(value, beside)) is not None:
        return own
    return read(name, as_reals(name, value))


def fourier(
    points: Any,
    frequencies: Any,
    *,
    phases: Any = None,
    waves: Waves = "sin cos",
    channels: str = "band wave axis",
    inputs: Inputs | None = None,
    dtype: Any = None,
) -> AnyArray:
    """Return Fourier features of `points`. The keywords are those of `sinpe_fast.fourier`.

    The points, the frequencies and the phases may all be traced. If float32 holds them, a float32
    value is within 6e-7. Otherwise add 2^-45 of its angle, and an angle of 2^32 or more gives NaN.
    """
    given = [points, frequencies, phases]
    foreign = [value for value in given if _is_foreign(value)]
    if not foreign and not tracers.holds(given):
        keywords: dict[str, Any] = {"waves": waves, "channels": channels, "inputs": inputs}
        return plain.fourier(points, frequencies, phases=phases, dtype=dtype, **keywords)
    beside = foreign[0] if foreign else sys.modules["jax.numpy"].empty(0)
    factors = in_graph.Factors(
        _factor("points", points, beside),
        _factor("frequencies", frequencies, beside),
        None if phases is None else _factor("phases", phases, beside),
    )
    arrangement, name = arrange((waves, channels, inputs), *factors), specs.dtype_name(dtype)
    target = Target(beside, name)
    rows = in_graph.features(factors, arrangement, target, in_graph.cos_sin)
    return target.xp.astype(rows, getattr(target.xp, name), copy=False)


def add(
    x: Any,
    *,
    positions: Any = None,
    start: Any = 0,
    axis: int = -2,
    mask: Any = None,
    x_scale: float = 1.0,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
) -> AnyArray:
    """Return ``x * x_scale + PE``. The keywords are those of `sinpe_fast.add`."""
    x, placement = _read_x(x, Placement(positions, start, mask, axis))
    changes = base, layout, freq_shift, odd, scale, frequencies
    constants = specs.sinusoid_constants(x.shape[-1], preset, changes)
    return formulas.add(constants, x, placement, check_x_scale(x_scale, x), _evaluate)


def rotate(
    rope: Rope,
    x: Any,
    *,
    positions: Any = None,
    start: Any = 0,
    points: Any = None,
    axis: int = -2,
    inverse: bool = False,
) -> AnyArray:
    """Return `x` turned by `rope`. The keywords are those of `Rope.__call__`."""
    constants, inverse = specs.rope_constants(rope), checks.flag("inverse", inverse)
    x, placement = _read_x(x, rope._place(positions, points, start, axis))
    check_channels("x", tuple(x.shape), constants.dim, are_heads=True)
    return formulas.turn(constants, [x], placement, (inverse, inverse), _evaluate)[0]


def tables(
    rope: Rope, positions: Any = None, *, points: Any = None, dtype: Any = None
) -> tuple[AnyArray, AnyArray]:
    """Return the cos and sin of `rope`, for a fused attention, as `Rope.tables` does."""
    constants = specs.rope_constants(rope)
    tokens, target, dtype = _read_places(rope._place(positions, points), dtype)
    cos, sin = _evaluate(constants, tokens, target, False)
    return target.xp.astype(cos, dtype, copy=False), target.xp.astype(sin, dtype, copy=False)
