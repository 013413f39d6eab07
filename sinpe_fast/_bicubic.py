"""Cubic resampling along one axis, by torch's rules for align_corners=False."""

import math

import numpy as np

from ._backends.contract import Array


def _keys_cubic(distance: Array, a: float) -> Array:
    z = np.abs(distance)
    near = ((a + 2) * z - (a + 3)) * z * z + 1
    far = a * (((z - 5) * z + 8) * z - 4)
    return np.where(z <= 1, near, np.where(z < 2, far, 0.0))


def _taps(old: int, new: int, antialias: bool) -> tuple[Array, Array]:
    """Return the inputs that each output draws on, and their weights."""
    centres = (np.arange(new)[:, None] + 0.5) * (old / new) - 0.5
    stretch = max(old / new, 1.0) if antialias else 1.0
    radius = math.ceil(2 * stretch)
    indices = np.floor(centres).astype(np.intp) + np.arange(1 - radius, radius + 1)
    weights = _keys_cubic((indices - centres) / stretch, -0.5 if antialias else -0.75)
    if antialias:  # taps off the edge are dropped; without antialiasing they repeat the edge
        weights *= (indices >= 0) & (indices < old)
        weights /= weights.sum(axis=1, keepdims=True)
    return indices.clip(0, old - 1), weights


def resample(values: Array, axis: int, length: int, antialias: bool) -> Array:
    if values.shape[axis] == length:
        return values
    values = np.moveaxis(values, axis, 0)
    indices, weights = _taps(len(values), length, antialias)
    result = np.zeros((length, *values.shape[1:]))
    # Tap by tap, since a BLAS would sum in an order of its own.
    with np.errstate(all="ignore"):
        for index, weight in zip(indices.T, weights.T, strict=True):
            result += values[index] * weight.reshape(-1, *[1] * (values.ndim - 1))
    return np.moveaxis(result, 0, axis)
