"""Number the tokens of padded and of packed sequences."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._compute.machine import memory
from .._compute.running import lazy
from .._inputs import arrays, placement
from .._inputs.arrays import AnyArray
from .._inputs.positions import as_integers
from .public import public


@public
def positions_from_mask(mask: ArrayLike, *, start: Any = 0) -> AnyArray:
    """Number the real tokens along the last axis from `start`; pads get 0.

    Parameters
    ----------
    mask
        1 for a real token, and 0 for a pad.

    Examples
    --------
    >>> positions_from_mask([0, 0, 1, 1, 1], start=2)
    array([0, 0, 2, 3, 4])
    """
    real: AnyArray = mask if arrays.can_stay_lazy(mask) else placement.check_mask(mask)
    if real.ndim == 0:
        raise ValueError(f"mask is the scalar {mask!r}; it needs a sequence axis")
    if arrays.is_dask(real):
        return lazy.positions_from_mask(real, start)
    return arrays.like(
        mask, placement.count_real(real, placement.check_start(start, real.shape[:-1]))
    )


@public
def positions_from_lengths(lengths: ArrayLike, *, start: Any = 0) -> AnyArray:
    """Number the tokens of packed sequences of these `lengths`, restarting from `start` in each.

    Parameters
    ----------
    start
        An integer, or one for each sequence.

    Examples
    --------
    >>> positions_from_lengths([3, 1, 1, 0, 2])
    array([0, 1, 2, 0, 0, 0, 1])
    """
    counts = as_integers("lengths", lengths)
    if counts.ndim != 1:
        raise ValueError(f"lengths has shape {counts.shape}; pass a vector, one per sequence")
    memory.check_fits(counts.shape, counts.dtype)
    if (counts < 0).any():
        index = counts.argmin()
        raise ValueError(f"lengths[{index}] is {counts[index]}; a length must be at least 0")
    shifts = (counts - counts.cumsum())[:, None] + placement.check_start(start, counts.shape)
    result = memory.allocate((int(counts.sum(dtype=np.float64)),), counts.dtype)
    np.add(np.arange(len(result)), np.repeat(shifts, counts), out=result)
    return arrays.like(lengths, result)
