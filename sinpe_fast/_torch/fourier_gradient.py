"""Sum the gradient of each channel of `fourier` into its point, its frequency and its phase."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .._interop import tensors
from .._portable.fourier import Factors
from .._spec.arrangement import Arrangement
from . import routes
from .routes import Route


def of(
    given: Factors, arrangement: Arrangement, slopes: Tensor, grad: Tensor, needed: Sequence[bool]
) -> list[Tensor | None]:
    """`slopes` is new, and has the derivative of each wave by its angle, in the working type."""
    points, frequencies, phases = given
    to_waves = grad[..., arrangement.wave_channels] if arrangement.inputs else grad
    is_unseen = not torch.is_grad_enabled() and routes.choose_for_all([grad]) is Route.KERNELS
    to_angles = (
        slopes.mul_(to_waves) if is_unseen and tensors.are_plain((grad,)) else slopes * to_waves
    )
    rows, axes, bands = math.prod(points.shape[:-1]), arrangement.axes, arrangement.bands
    to_angles = to_angles.reshape(rows, *arrangement.sizes)
    order = "".join(word[0] for word in arrangement.order)
    results: list[Tensor | None] = [None, None, None]
    with torch.autocast(grad.device.type, enabled=False):
        if needed[0]:
            weights = frequencies.to(to_angles).expand(len(arrangement.waves), axes, bands)
            total = torch.einsum(f"n{order},wab->na", to_angles, weights).reshape(points.shape)
            results[0] = (
                total + grad[..., arrangement.input_channels] if arrangement.inputs else total
            )
        if needed[1]:
            weights = points.to(to_angles).reshape(rows, axes)
            total = torch.einsum(f"n{order},na->wab", to_angles, weights)
            results[1] = total.sum_to_size(frequencies.shape).to(frequencies.device)
        if needed[2]:
            total = torch.einsum(f"{order}->wab", to_angles.sum(0))
            results[2] = total.sum_to_size(phases.shape).to(phases.device)
    return results
