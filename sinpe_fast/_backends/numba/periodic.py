"""The loops that Numba compiles for periodic features."""

import numpy as np

from .. import phases
from ..contract import Array
from .columns import in_quadrant
from .elements import narrow
from .machine import inlined

for _part in (phases.next_digit, phases.nearest_multiple):
    inlined(_part)
digits_of_ticks, into_era = inlined(phases.digits_of_ticks), inlined(phases.into_era)
digits_of_reals, harmonic_sincos = inlined(phases.digits_of_reals), inlined(phases.harmonic_sincos)

BLOCK_ROWS = 128


def phases_of_ticks(out: Array, ticks: Array, length: int, edges: Array) -> None:
    for i in range(len(ticks)):
        rest, whole = (
            into_era(ticks[i], length, edges) if len(edges) else (ticks[i] % length, length)
        )
        out[0, i], out[1, i] = digits_of_ticks(rest, whole)


def phases_of_reals(out: Array, values: Array, length: float) -> None:
    for i in range(len(values)):
        out[0, i], out[1, i] = digits_of_reals(values[i], length)


def harmonics(out: Array, digits: Array, counts: Array) -> None:
    """The lanes hold rows, so each harmonic of a block is one vectorised loop."""
    sines, cosines = np.empty(BLOCK_ROWS), np.empty(BLOCK_ROWS)
    for top in range(0, len(out), BLOCK_ROWS):
        n, column = min(BLOCK_ROWS, len(out) - top), 0
        for period in range(len(counts)):
            first, second = digits[period, 0, top:], digits[period, 1, top:]
            for harmonic in range(1, counts[period] + 1):
                for j in range(n):
                    s, c, rounded = harmonic_sincos(first[j], second[j], harmonic)
                    sines[j], cosines[j] = in_quadrant(s, c, rounded)
                for j in range(n):
                    out[top + j, column] = narrow(sines[j] + 0.0, out)
                    out[top + j, column + 1] = narrow(cosines[j] + 0.0, out)
                column += 2
