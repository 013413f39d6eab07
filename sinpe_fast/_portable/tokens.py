"""Locate the tokens of x without reading a value, so that every argument may be traced."""

from typing import NamedTuple

from .._inputs.arrays import AnyArray
from .._inputs.placement import POSITIONS, Placement, Role, TokenAxes, check_no_start
from .._interop import tensors
from . import mesh
from .target import Target


class Located(NamedTuple):
    """Arrays with the axes of x, less its channels."""

    #: Positions, or points with one more axis. The caller's own are as they came, unchecked.
    places: AnyArray
    role: Role = POSITIONS
    #: If there is a mask, true for real tokens and false for pads.
    real: AnyArray | None = None
    #: False for a token whose mask or start the kernels would refuse.
    valid: AnyArray | None = None


def locate(x: AnyArray, placement: Placement, target: Target) -> Located:
    """Do as `TokenAxes.locate`, for a placement that is in arrays already."""
    xp, role, start, mask = target.xp, placement.role, placement.start, placement.mask
    axes, real, valid = TokenAxes(tuple(x.shape), placement.axis, role), None, None
    axes.check_shapes(placement)
    if placement.has_starts():
        start = target.numbers("start", mesh.with_whole_rows(target.put(start)), whole=True)
        start = start[:, None] if start.ndim else start[None, None, ...]
    if mask is not None:
        real = mask = target.put(mask if mask.ndim == 2 else mask[None, :])
        if mask.dtype != xp.bool:
            real, valid = mask != 0, xp.logical_or(mask == 1, mask == 0)
            if not xp.isdtype(mask.dtype, "integral"):  # all zeros may be an additive mask
                has_real = xp.any(real)
                real = xp.logical_or(real, xp.logical_not(has_real))
                valid = xp.logical_and(valid, has_real)
            valid = axes.spread(valid)

    if placement.positions is not None:
        places = axes.spread(placement.positions, len(role.point))
        if placement.has_starts():
            is_zero = xp.all(start == 0)
            valid = is_zero if valid is None else xp.logical_and(valid, is_zero)
        else:
            check_no_start(int(start), role.name)
    elif real is not None:
        ones = mesh.with_whole_rows(xp.astype(real, target.integer))
        # torch 2.9 cannot compile array-api-compat's `cumulative_sum`.
        counts = ones.cumsum(-1) if tensors.is_tensor(ones) else xp.cumulative_sum(ones, axis=-1)
        places = axes.spread(counts - 1 + start)
    else:
        places = axes.spread(xp.arange(axes.length, device=target.device)[None, :] + start)
    found = places, None if real is None else axes.spread(real), valid
    places, real, valid = (None if a is None else mesh.like(a, x, x.ndim - 1) for a in found)
    return Located(places, role, real, valid)
