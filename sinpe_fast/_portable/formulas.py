"""What the kernels do with cosines and sines, in array operations and with the same bits."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from .._backends import contract
from .._inputs.arrays import AnyArray
from .._inputs.placement import Placement
from .._interop import tensors
from .._spec.constants import GraphConstants
from . import mesh
from .target import Target, is_jax, namespace, precision_of
from .tokens import Located, locate

CosSin: TypeAlias = tuple[AnyArray, AnyArray]
#: Returns each token's pairs times the gain, or divided by it if the last argument is true.
Evaluate: TypeAlias = Callable[[GraphConstants, Located, Target, bool], CosSin]


def composed(first: CosSin, second: CosSin) -> CosSin:
    """Return the pairs of the sum of two angles. This is the product with M_k."""
    (u, v), (cos, sin) = first, second
    return u * cos - v * sin, u * sin + v * cos


def joined(join: Callable[..., AnyArray], parts: Sequence[AnyArray], axis: int) -> Any:
    """Call `concat` or `stack`. Under autocast on the CPU, torch's refuse the other half type."""
    first = parts[0]
    if tensors.is_tensor(first) and namespace(first).is_autocast_enabled("cpu"):
        is_half = first.is_floating_point() and first.element_size() == 2
        if is_half and all(part.dtype == first.dtype for part in parts):
            return join([part.float() for part in parts], axis=axis).to(first.dtype)
    return join(parts, axis=axis)


def _paired(first: AnyArray, second: AnyArray, layout: int, xp: Any) -> AnyArray:
    """Put the two halves of each pair in their channels."""
    if layout != contract.INTERLEAVED and not is_jax(xp):  # XLA stacks 6 times as fast
        return joined(xp.concat, (first, second), -1)
    stacked = joined(xp.stack, (first, second), -1 if layout == contract.INTERLEAVED else -2)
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
    paired = _paired(u, v, constants.layout, xp)
    if constants.dim == constants.width:
        return paired
    return joined(xp.concat, [paired, x[..., constants.width :]], -1)


def encode(
    constants: GraphConstants, tokens: Located, target: Target, evaluate: Evaluate
) -> AnyArray:
    """Return each token's row of a sinusoid, in the working type."""
    xp, (cos, sin) = target.xp, evaluate(constants, tokens, target, False)
    if constants.layout == contract.INTERLEAVED:
        parts = [first_channels(_paired(sin, cos, constants.layout, xp), constants.width)]
    else:
        cos = first_channels(cos, constants.width // 2)
        parts = [sin, cos] if constants.layout == contract.SIN_COS else [cos, sin]
    if constants.dim > constants.width:
        zeros = xp.zeros((*sin.shape[:-1], 1), dtype=sin.dtype, device=target.device)
        parts.append(mesh.like(zeros, sin, sin.ndim - 1))
    return parts[0] if len(parts) == 1 and constants.width % 2 == 0 else xp.concat(parts, axis=-1)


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
        results.append(
            mesh.like(turned(mesh.with_whole_rows(x), shared[key], constants), x, x.ndim)
        )
    return results
