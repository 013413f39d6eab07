"""Cubic resampling of a grid, by torch's rules for align_corners=False."""

import math
from collections.abc import Iterator

import numpy as np

from .._backends.contract import Array
from .._inputs import dtypes

_TILE_VALUES = 1 << 14


def _keys_cubic(distance: Array, a: float) -> Array:
    z = np.abs(distance)
    near = ((a + 2) * z - (a + 3)) * z * z + 1
    far = a * (((z - 5) * z + 8) * z - 4)
    return np.where(z <= 1, near, np.where(z < 2, far, 0.0))


def _taps(old: int, new: int, part: slice, antialias: bool) -> tuple[Array, Array]:
    """Return the inputs that each of some outputs draws on, and their weights."""
    outputs = np.arange(*part.indices(new))[:, None]
    if old == new:
        return outputs, np.ones(outputs.shape)
    centres = (outputs + 0.5) * (old / new) - 0.5
    stretch = max(old / new, 1.0) if antialias else 1.0
    radius = math.ceil(2 * stretch)
    indices = np.floor(centres).astype(np.intp) + np.arange(1 - radius, radius + 1)
    weights = _keys_cubic((indices - centres) / stretch, -0.5 if antialias else -0.75)
    if antialias:  # taps off the edge are dropped; without antialiasing they repeat the edge
        weights *= (indices >= 0) & (indices < old)
        weights /= weights.sum(axis=1, keepdims=True)
    return indices.clip(0, old - 1), weights


def _along_rows(values: Array, indices: Array, weights: Array) -> Array:
    if indices.shape[1] == 1:
        same: Array = values[indices[:, 0]]
        return same
    result = np.zeros((len(indices), *values.shape[1:]))
    for taps in _parts(indices.shape[1], 16 * result.size):
        terms = values[indices.T[taps]].astype(np.float64, copy=False)
        terms *= weights.T[taps, :, None, None]
        terms[0] += result
        # Strictly tap by tap; a BLAS or np.sum would choose an order of its own.
        result = np.add.accumulate(terms)[-1] if len(terms) > 1 else terms[0]
    return result


def _parts(length: int, values_each: int) -> Iterator[slice]:
    step = max(_TILE_VALUES // values_each, 1)
    return (slice(first, first + step) for first in range(0, length, step))


def resample(out: Array, cells: Array, element: dtypes.Element, antialias: bool) -> None:
    """Fill `out` from `cells`, both (height, width, channels), a small tile at a time."""
    (height, width, dim), (new_height, new_width, _) = cells.shape, out.shape
    # Resample the height first, unless the grid in between would be far larger than both.
    if new_height * width > 16 * max(height * width, new_height * new_width, 2**20 // max(dim, 1)):
        resample(out.swapaxes(0, 1), cells.swapaxes(0, 1), element, antialias)
        return
    with np.errstate(all="ignore"):
        for rows in _parts(new_height, max(width, new_width) * dim) if dim else ():
            strip = _along_rows(cells, *_taps(height, new_height, rows, antialias)).swapaxes(0, 1)
            for columns in _parts(new_width, strip[0].size):
                tile = _along_rows(strip, *_taps(width, new_width, columns, antialias))
                out[rows, columns] = dtypes.round_to(tile.swapaxes(0, 1), element)
