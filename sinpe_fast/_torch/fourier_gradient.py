"""Sum the gradient of each channel of `fourier` into its point, its frequency and its phase."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .._interop import torch_internals
from .._portable.fourier import Factors
from .._spec.arrangement import Arrangement


def _by_axis(slopes: Tensor, grad: Tensor, arrangement: Arrangement) -> Tensor:
    """Return the gradient to each angle, as (axes, points, the waves and bands in their order)."""
    to_waves = grad[..., arrangement.wave_channels] if arrangement.inputs else grad
    is_unseen = not (torch.is_grad_enabled() or torch_internals.is_observed())
    in_place = is_unseen and type(grad) is Tensor and not torch_internals.is_batched(grad)
    to_angles = slopes.mul_(to_waves) if in_place else slopes * to_waves
    count, sizes = math.prod(grad.shape[:-1]), arrangement.sizes
    at = arrangement.order.index("axis")
    slower, faster = math.prod(sizes[:at]), math.prod(sizes[at + 1 :])
    by_axis = to_angles.reshape(count, slower, arrangement.axes, faster).permute(2, 0, 1, 3)
    return by_axis.reshape(arrangement.axes, count, slower * faster)


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Do as `torch.bmm`, which autocast would compute in a half type."""
    kind = left.device.type
    if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
        with torch.autocast(kind, enabled=False):
            return torch.bmm(left, right)
    return torch.bmm(left, right)


def to_factors(
    given: Factors, arrangement: Arrangement, slopes: Tensor, grad: Tensor, needed: Sequence[bool]
) -> list[Tensor | None]:
    """`slopes` is new, and has the derivative of each wave by its angle, in the working type."""
    to_angles, (points, frequencies, phases) = _by_axis(slopes, grad, arrangement), given
    (axes, count, _), bands, waves = to_angles.shape, arrangement.bands, len(arrangement.waves)
    wave_at = -2 if arrangement.order.index("wave") < arrangement.order.index("band") else -1
    by_wave = (axes, waves, bands) if wave_at == -2 else (axes, bands, waves)

    def to_bands(total: Tensor, like: Tensor) -> Tensor:
        summed = total.reshape(by_wave).sum((wave_at,) if like.ndim == 2 else (0, wave_at))
        return summed.to(like.device)

    results: list[Tensor | None] = [None, None, None]
    if needed[0]:
        weights = frequencies.to(to_angles).unsqueeze(wave_at).expand(by_wave)
        total = _product(to_angles, weights.reshape(axes, waves * bands, 1))
        total = total.reshape(axes, count).t().reshape(points.shape)
        results[0] = total + grad[..., arrangement.input_channels] if arrangement.inputs else total
    if needed[1]:
        weights = points.to(to_angles).reshape(count, 1, axes).permute(2, 1, 0)
        results[1] = to_bands(_product(weights, to_angles), frequencies)
    if needed[2] and phases is not None:
        results[2] = to_bands(to_angles.sum(1), phases)
    return results
