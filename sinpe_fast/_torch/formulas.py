"""What the kernels compute, in plain torch operations and with the same bits."""

import torch
from torch import Tensor

from .._backends import contract
from .._backends.arithmetic import reduced_sincos
from .._inputs import dtypes
from .specs import DTYPES, Constants


def working(dtype: torch.dtype) -> torch.dtype:
    if dtype not in DTYPES.values():
        raise TypeError(f"x has dtype {dtype}; convert it to one of {', '.join(dtypes.NAMES)}")
    return torch.float64 if dtype == torch.float64 else torch.float32


def cos_sin(positions: Tensor, high: Tensor, low: Tensor) -> tuple[Tensor, Tensor]:
    """Evaluate directly. All are float64, and broadcast against each other."""
    positions = torch.where(positions.abs() < contract.VANISHING, 0.0, positions)
    s, c, rounded = reduced_sincos(positions, high, low)
    quarters = rounded - contract.ROUNDER
    quarters = quarters - 4.0 * torch.round(0.25 * quarters)
    # The cosine and sine of -2 to 2 quarter turns. Each is 0, 1 or -1, so the sums are exact.
    along, across = 1.0 - quarters.abs(), quarters * (2.0 - quarters.abs())
    return c * along - s * across + 0.0, s * along + c * across + 0.0


def with_derivatives(
    cos: Tensor, sin: Tensor, positions: Tensor, radians: Tensor
) -> tuple[Tensor, Tensor]:
    """Turn constant pairs by an angle that is zero, but has the derivatives of the true one.

    The values keep their bits, and derivatives of every order and mode follow from torch's own.
    """
    angle = (positions - positions.detach()).to(cos.dtype) * radians
    along, across = angle.cos(), angle.sin()
    return cos * along - sin * across, sin * along + cos * across


def added(x: Tensor, entries: Tensor, real: Tensor | None, x_scale: float) -> Tensor:
    """Do what the `add` kernel does. `real` has the axes of x, less its channels."""
    dtype = working(x.dtype)
    if x_scale == 1 and real is None and entries.dtype == x.dtype:
        return x + entries  # torch too adds the half types in float32, and rounds once
    scaled = x.to(dtype) if x_scale == 1 else x.to(dtype) * x_scale
    total = scaled + entries.to(dtype)
    return (total if real is None else torch.where(real[..., None], total, scaled)).to(x.dtype)


def turned(x: Tensor, cos: Tensor, sin: Tensor, spec: Constants) -> Tensor:
    """Do what the `rotate` kernel does."""
    pairs, pairing = len(spec.high), spec.pairing
    first, second = contract.channel_slices(2 * pairs, pairing)
    u, v = x[..., first].to(cos.dtype), x[..., second].to(cos.dtype)
    parts = (u * cos - v * sin).to(x.dtype), (u * sin + v * cos).to(x.dtype)
    joined = (torch.stack(parts, -1).flatten(-2),) if pairing == contract.INTERLEAVED else parts
    return torch.cat((*joined, x[..., 2 * pairs :]) if spec.has_rest else joined, -1).contiguous()
