"""The usual NumPy code, which the benchmarks and plots compare against."""

from typing import Any

import numpy as np

from .._backends.contract import Array


def naive_table(length: int, dim: int, *, dtype: Any = np.float32, start: int = 0) -> Array:
    """Return Vaswani's table, with the angles computed in float64."""
    frequencies = 10000.0 ** (-np.arange(0, dim, 2) / dim)
    phase = np.arange(start, start + length, dtype=np.float64)[:, None] * frequencies
    table = np.empty((length, dim), dtype)
    table[:, 0::2] = np.sin(phase)
    table[:, 1::2] = np.cos(phase[:, : dim // 2])
    return table
