"""What the kernels do with cosines and sines, in array operations and with the same bits."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from .._backends import contract
from .._inputs.arrays import AnyArray
from .._inputs.placement import Placement
from .._spec.constants import GraphConstants
from .target import Target, is_jax, namespace, precision_of
from .tokens import Located, locate

CosSin: TypeAlias = tuple[AnyArray, AnyArray]
#: Returns each token's pairs times the gain, or divided by it if the last argument is true.
Evaluate: TypeAlias = Callable[[GraphConstants, Located, Target, bool], CosSin]


def composed(first: CosSin, second: CosSin) -> CosSin:
    """Return the pairs of the sum of two angles. This is the product with M_k."""
    (u, v), (cos, sin) = first, second
    return u * cos - v * sin, u * sin + v * cos


def _joined(first: AnyArray, second: AnyArray, layout: int, xp: Any) -> AnyArray:
    """Put the two halves of each pair in their channels."""
    if layout != contract.INTERLEAVED and not is_jax(xp):  # XLA stacks 6 times as fast
        return xp.concat((first, second), axis=-1)
    stacked = xp.stack((first, second), axis=-1 if layout == contract.INTERLEAVED else -2)
    return xp.reshape(stacked, (*first.shape[:-1], 2 * first.shape[-1]))


def first_channels(array: AnyArray, count: int) -> AnyArray:
    """Cut the last axis. Core ML cannot convert a slice that takes everything."""
    return array if array.shape[-1] == count else array[..., :count]


def _cast(array: AnyArray, dtype: Any, xp: Any) -> AnyArray:
    return xp.astype(array, dtype, copy=False)


def added(x: AnyArray, entries: AnyArray, real: AnyArray | None, x_scale: float) -> AnyArray:
    """Do what the `add` kernel does. `real` has the axes of x, less its channels."""
    precision = precision_of(x.dtype)
    if x_scale == 1 and real is None and entries.dtype == x.dtype:
        return x + entries  # even in a half type, this has the kernel's bits
    xp = namespace(x)
    scaled = _cast(x, getattr(xp, precision), xp)
    scaled = scaled if x_scale == 1 else scaled * x_scale
    total = scaled + _cast(entries, scaled.dtype, xp)
    return _cast(total if real is None else xp.where(real[..., None], total, scaled), x.dtype, xp)


def turned(x: AnyArray, angles: CosSin, constants: GraphConstants) -> AnyArray:
    """Do what the `rotate` kernel does."""
    xp, slices = namespace(x), contract.channel_slices(constants.width, constants.layout)
    u, v = (_cast(x[..., channels], angles[0].dtype, xp) for channels in slices)
    u, v = (_cast(part, x.dtype, xp) for part in composed((u, v), angles))
    joined = _joined(u, v, constants.layout, xp)
    return (
        xp.concat([joined, x[..., constants.width :]], axis=-1)
        if constants.dim > constants.width
        else joined
    )


def encode(
    constants: GraphConstants, tokens: Located, target: Target, evaluate: Evaluate
) -> AnyArray:
    """Return each token's row of a sinusoid, in the working type."""
    xp, (cos, sin) = target.xp, evaluate(constants, tokens, target, False)
    if constants.layout == contract.INTERLEAVED:
        parts = [first_channels(_joined(sin, cos, constants.layout, xp), constants.width)]
    else:
        cos = first_channels(cos, constants.width // 2)
        parts = [sin, cos] if constants.layout == contract.SIN_COS else [cos, sin]
    if constants.dim > constants.width:
        parts.append(xp.zeros((*sin.shape[:-1], 1), dtype=sin.dtype, device=target.device))
    return xp.concat(parts, axis=-1)


def add(
    constants: GraphConstants, x: AnyArray, placement: Placement, x_scale: float, evaluate: Evaluate
) -> AnyArray:
    target = Target(x, x.dtype)
    tokens = locate(x, placement, target)
    return added(x, encode(constants, tokens, target, evaluate), tokens.real, x_scale)


def turn(
    constants: GraphConstants,
    xs: Sequence[AnyArray],
    placement: Placement,
    direction: tuple[bool, bool],
    evaluate: Evaluate,
) -> list[AnyArray]:
    """Turn each x. `direction` says whether to turn backward, and whether to divide by the gain."""
    (backward, divide), results, shared = direction, [], {}
    for x in xs:
        target = Target(x, x.dtype)
        tokens = locate(x, placement, target)
        if (key := (x.ndim, target.precision, str(target.device))) not in shared:
            cos, sin = evaluate(constants, tokens, target, divide)
            shared[key] = cos, -sin if backward else sin
        results.append(turned(x, shared[key], constants))
    return results
