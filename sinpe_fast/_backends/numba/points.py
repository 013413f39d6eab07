"""The loop that Numba compiles for `at_points`."""

import numpy as np

from ..contract import HIGH, LOW, VANISHING, Array
from .columns import sincos


def at_points(out: Array, points: Array, waves: Array, axes: Array) -> None:
    pairs, high, low = len(axes), waves[HIGH], waves[LOW]
    positions, sines, cosines = np.empty(pairs), np.empty(pairs), np.empty(pairs)
    for row in range(len(out)):
        for k in range(pairs):
            position = points[row, axes[k]]
            positions[k] = 0.0 if abs(position) < VANISHING else position
        for k in range(pairs):
            sines[k], cosines[k] = sincos(positions[k], high[k], low[k])
        for k in range(pairs):
            out[row, k], out[row, pairs + k] = cosines[k], sines[k]
