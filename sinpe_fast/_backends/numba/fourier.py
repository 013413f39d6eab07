"""The loop that Numba compiles for `fourier`. Its lanes hold a tile of one row's angles."""

import numpy as np

from ..arithmetic import (
    exact_sum,
    in_turns,
    part_of_turn,
    phase_in_turns,
    sincos_of_part,
    with_phase,
)
from ..contract import EXPONENT_BITS, LEAST_UNIT, MOST_ANGLE, NOWHERE, RADIAN, VANISHING, Array
from .columns import in_quadrant
from .elements import narrow
from .machine import Pointer, bits_of, double_of, inlined, keep_alive, pointer

for _part in (exact_sum, in_turns, phase_in_turns, with_phase):
    inlined(_part)

# The state is one buffer with these sections, as in columns.py.
TILE = 256
FREQUENCY, PHASE, UNIT, HIGH, LOW, PHASE_HIGH, PHASE_LOW, POSITION, SINE, COSINE, STATE_VALUES = (
    range(0, 11 * TILE, TILE)
)


@inlined
def _unless_vanishing(value: float) -> float:
    return 0.0 if abs(value) < VANISHING else value


@inlined
def _prepare(lane: Pointer, frequency: float, phase: float) -> None:
    unit = max(double_of(bits_of(frequency) & EXPONENT_BITS), LEAST_UNIT)
    phase = _unless_vanishing(phase) if abs(phase) < MOST_ANGLE else np.nan
    lane[FREQUENCY], lane[PHASE], lane[UNIT] = frequency, phase, unit
    lane[HIGH], lane[LOW] = in_turns(frequency / unit, RADIAN)
    lane[PHASE_HIGH], lane[PHASE_LOW] = phase_in_turns(phase)


@inlined
def _evaluate(state: Pointer, quarters: float, n: int) -> None:
    for k in range(n):
        position = _unless_vanishing(state[POSITION + k] * state[UNIT + k])
        part, error = part_of_turn(position, state[HIGH + k], state[LOW + k])
        part, error = with_phase(part, error, state[PHASE_HIGH + k], state[PHASE_LOW + k])
        s, c, rounded = sincos_of_part(part, error)
        s, c = in_quadrant(s, c, rounded + quarters)
        product = state[POSITION + k] * state[FREQUENCY + k]
        is_inside = (abs(product) < MOST_ANGLE) & (abs(product + state[PHASE + k]) < MOST_ANGLE)
        state[SINE + k] = s + 0.0 if is_inside else np.nan
        state[COSINE + k] = c + 0.0 if is_inside else np.nan


def fourier(out: Array, points: Array, bands: Array, layout: tuple[int, ...]) -> None:
    axis_step, band_step, sine_at, cosine_at, inputs_at, quarters = layout
    _, axes, count = bands.shape
    memory, axis_of, channel_of = (
        np.empty(STATE_VALUES),
        np.empty(TILE, np.intp),
        np.empty(TILE, np.intp),
    )
    state = pointer(memory, 0)
    for first in range(0, axes * count, TILE):
        n = min(TILE, axes * count - first)
        for k in range(n):
            axis, band = divmod(first + k, count)
            axis_of[k], channel_of[k] = axis, axis * axis_step + band * band_step
            _prepare(pointer(state, 8 * k), bands[0, axis, band], bands[1, axis, band])
        for row in range(len(out)):
            for k in range(n):
                state[POSITION + k] = points[row, axis_of[k]]
            _evaluate(state, float(quarters), n)
            for k in range(n):
                out[row, sine_at + channel_of[k]] = narrow(state[SINE + k], out)
            for k in range(n if cosine_at != NOWHERE else 0):
                out[row, cosine_at + channel_of[k]] = narrow(state[COSINE + k], out)
    for row in range(len(out) if inputs_at != NOWHERE else 0):
        for axis in range(axes):
            value = points[row, axis]
            out[row, inputs_at + axis] = narrow(np.nan if np.isnan(value) else value, out)
    keep_alive(memory)
