"""The kernels in plain NumPy, in blocks so that temporaries stay in the cache."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from . import arithmetic, contract, phases
from .contract import Adding, Array, FourierLayout, Positions, Rotating

BLOCK_PAIRS = 8192

# The type that each element is computed in. An array's own dtype does the last rounding.
_WORKING: dict[int, np.dtype[np.floating]] = {
    contract.FLOAT64: np.dtype(np.float64),
    contract.FLOAT32: np.dtype(np.float32),
    contract.FLOAT16: np.dtype(np.float32),
    contract.BFLOAT16: np.dtype(np.float32),
}


def _working(element: int) -> np.dtype[np.floating]:
    contract.check_code("element", element, _WORKING)
    return _WORKING[element]


class _Columns(NamedTuple):
    """The parts of a result that take its sines and its cosines."""

    sines: Array
    cosines: Array
    working: np.dtype[np.floating]

    def store(self, rows: slice | Array, s: Array, c: Array) -> None:
        if self.sines.itemsize < self.working.itemsize:
            s, c = s.astype(self.working, copy=False), c.astype(self.working, copy=False)
        self.sines[rows] = s
        self.cosines[rows] = c[:, : self.cosines.shape[1]]


def _columns(out: Array, layout: int, element: int) -> _Columns:
    contract.check_code("layout", layout, contract.LAYOUTS)
    sines, cosines = contract.channel_slices(out.shape[1], layout)
    return _Columns(out[:, sines], out[:, cosines], _working(element))


def sincos(positions: Array, waves: Array) -> tuple[Array, Array]:
    """Evaluate directly, in float64, broadcasting positions against the pairs of `waves`."""
    high, low = waves[contract.HIGH], waves[contract.LOW]
    return _in_quadrant(*arithmetic.reduced_sincos(_unless_vanishing(positions), high, low))


def _unless_vanishing(values: Array) -> Array:
    return np.where(np.abs(values) < contract.VANISHING, 0.0, values)


def _in_quadrant(s: Array, c: Array, rounded: Array) -> tuple[Array, Array]:
    quadrant, s_bits, c_bits = rounded.view(np.int64), s.view(np.int64), c.view(np.int64)
    swap = (s_bits ^ c_bits) & -(quadrant & 1)
    s_bits ^= swap ^ ((quadrant & 2) << 62)
    c_bits ^= swap ^ (((quadrant + 1) & 2) << 62)
    return s + 0.0, c + 0.0  # adding zero turns -0 into +0


def _as_vector(positions: Positions) -> Array:
    if isinstance(positions, range):
        return np.arange(positions.start, positions.stop, dtype=np.int64).astype(np.float64)
    return positions


def _tiles(columns: _Columns, waves: Array) -> Iterator[tuple[_Columns, Array]]:
    """Yield the columns and waves of at most BLOCK_PAIRS pairs."""
    sines, cosines, working = columns
    for first in range(0, waves.shape[1], BLOCK_PAIRS):
        pairs = slice(first, first + BLOCK_PAIRS)
        yield _Columns(sines[:, pairs], cosines[:, pairs], working), waves[:, pairs]


def direct(out: Array, positions: Positions, waves: Array, layout: int, element: int) -> None:
    column = _as_vector(positions)[:, None]
    with np.errstate(all="ignore"):
        for columns, tile in _tiles(_columns(out, layout, element), waves):
            height = BLOCK_PAIRS // tile.shape[1]
            for top in range(0, len(out), height):
                rows = slice(top, top + height)
                columns.store(rows, *sincos(column[rows], tile))


def _runs(positions: Array) -> tuple[Array, Array]:
    """Return each run's first row and length, longest first."""
    before, after = positions[:-1], positions[1:]
    follows = (before == np.floor(before)) & (after == before + 1) & (after != before)
    restarts = np.concatenate(([True], ~follows | (after == 0)))
    rows = np.arange(len(positions))
    offsets = rows - np.maximum.accumulate(np.where(restarts, rows, 0))
    firsts = np.flatnonzero(offsets % contract.RUN_ROWS == 0)
    lengths = np.diff(firsts, append=len(positions))
    order = np.argsort(-lengths, kind="stable")
    return firsts[order], lengths[order]


def _round_guarded(values: Array, margins: Array, positions: Array, waves: Array) -> Array:
    """Round (runs, pairs, 2) drifted values to float32, redoing those left in doubt."""
    rounded: Array = (values - margins).astype(np.float32)
    doubt = rounded.view(np.int32) != (values + margins).astype(np.float32).view(np.int32)
    if doubt.any():
        runs, pairs, _ = np.nonzero(doubt)
        rounded[runs, pairs, 0], rounded[runs, pairs, 1] = sincos(positions[runs], waves[:, pairs])
    return rounded


def _step_runs(
    columns: _Columns, waves: Array, firsts: Array, lengths: Array, origins: Array
) -> None:
    """Advance many runs side by side, a row of each at a time."""
    values = np.stack(sincos(origins[:, None], waves), axis=-1)
    columns.store(firsts, values[..., 0], values[..., 1])
    # On sin + i cos, M_1 is a multiplication by cos w - i sin w.
    state = values.view(np.complex128)[..., 0]
    m_1 = waves[contract.STEP_COS] - 1j * waves[contract.STEP_SIN]
    reach = np.maximum(np.abs(origins), np.abs(origins + (lengths - 1)))[:, None]
    margins = np.full(values.shape, contract.DRIFT)
    margins[..., 0] *= np.minimum(1.0, contract.SINE_SLOPE * reach * np.abs(waves[contract.HIGH]))
    for step in range(1, lengths[0]):
        live = np.count_nonzero(lengths > step)
        state[:live] *= m_1
        if columns.working == np.float64:
            row = np.clip(values[:live], -1.0, 1.0)
        else:
            row = _round_guarded(values[:live], margins[:live], origins + step, waves)
        columns.store(firsts[:live] + step, row[..., 0], row[..., 1])


def recurrence(out: Array, positions: Positions, waves: Array, layout: int, element: int) -> None:
    vector = _as_vector(positions)
    firsts, lengths = _runs(vector)
    with np.errstate(all="ignore"):
        for columns, tile in _tiles(_columns(out, layout, element), waves):
            height = BLOCK_PAIRS // tile.shape[1]
            for top in range(0, len(firsts), height):
                runs = slice(top, top + height)
                _step_runs(columns, tile, firsts[runs], lengths[runs], vector[firsts[runs]])


def at_points(out: Array, points: Array, waves: Array, axes: Array, element: int) -> None:
    height = max(BLOCK_PAIRS // len(axes), 1)
    columns = _columns(out, contract.COS_SIN, element)
    with np.errstate(all="ignore"):
        for top in range(0, len(out), height):
            rows = slice(top, top + height)
            columns.store(rows, *sincos(points[rows].take(axes, axis=1), waves))


def _fourier_tile(
    out: Array, points: Array, bands: Array, first: int, layout: FourierLayout
) -> None:
    """Fill the channels of BLOCK_PAIRS angles from `first` on, which are numbered axis by axis."""
    axis, band = np.divmod(np.arange(first, min(first + BLOCK_PAIRS, bands[0].size)), len(bands.T))
    channels = axis * layout.axis_step + band * layout.band_step
    frequency, phase = bands[:, axis, band]
    unit = (frequency.view(np.int64) & contract.EXPONENT_BITS).view(np.float64)
    unit = np.maximum(unit, contract.LEAST_UNIT)
    phase = np.where(np.abs(phase) < contract.MOST_ANGLE, _unless_vanishing(phase), np.nan)
    rate, shift = (
        arithmetic.in_turns(frequency / unit, contract.RADIAN),
        arithmetic.phase_in_turns(phase),
    )
    height = BLOCK_PAIRS // len(axis)
    for top in range(0, len(out), height):
        positions = points[top : top + height].take(axis, axis=1).astype(np.float64, copy=False)
        part = arithmetic.part_of_turn(_unless_vanishing(positions * unit), *rate)
        s, c, rounded = arithmetic.sincos_of_part(*arithmetic.with_phase(*part, *shift))
        product = positions * frequency
        is_inside = np.maximum(np.abs(product), np.abs(product + phase)) < contract.MOST_ANGLE
        waves = _in_quadrant(s, c, rounded + layout.quarters)
        for at, wave in zip((layout.sine_at, layout.cosine_at), waves, strict=True):
            if at != contract.NOWHERE:
                out[top : top + height, at + channels] = _narrowed(wave, is_inside, out)


def _narrowed(values: Array, is_valid: Array, out: Array) -> Array:
    """Return the values in the working type of `out`, with NaN for those that are not valid."""
    return np.where(is_valid, values, np.nan).astype(f"f{max(out.itemsize, 4)}", copy=False)


def fourier(out: Array, points: Array, bands: Array, layout: FourierLayout, element: int) -> None:
    contract.check_code("element", element, _WORKING)
    with np.errstate(all="ignore"):
        for first in range(0, bands[0].size, BLOCK_PAIRS):
            _fourier_tile(out, points, bands, first, layout)
        if (at := layout.inputs_at) != contract.NOWHERE:
            out[:, at : at + points.shape[1]] = _narrowed(points, points == points, out)


def phases_of_ticks(out: Array, ticks: Array, length: int, edges: Array) -> None:
    place = phases.into_era(ticks, length, edges) if len(edges) else (ticks % length, length)
    with np.errstate(all="ignore"):
        out[0], out[1] = phases.digits_of_ticks(*place)


def phases_of_reals(out: Array, values: Array, length: float) -> None:
    with np.errstate(all="ignore"):
        out[0], out[1] = phases.digits_of_reals(values, length)


def harmonics(out: Array, digits: Array, counts: Array, element: int) -> None:
    columns = _columns(out, contract.INTERLEAVED, element)
    periods = np.repeat(np.arange(len(counts)), counts)
    numbers = np.arange(1, len(periods) + 1) - np.repeat(counts.cumsum() - counts, counts)
    height = max(BLOCK_PAIRS // len(periods), 1)
    with np.errstate(all="ignore"):
        for top in range(0, len(out), height):
            rows = slice(top, top + height)
            first, second = digits[periods, :, rows].transpose(1, 2, 0)
            pairs = _in_quadrant(*phases.harmonic_sincos(first, second, numbers))
            columns.store(rows, *pairs)


def add(out: Array, x: Array, table: Array, rows: Array, operation: Adding, element: int) -> None:
    working = _working(element)
    with np.errstate(all="ignore"):
        result = x.astype(working, copy=False) * working.type(operation.scale)
        real = rows != contract.PAD
        np.add(result, table[rows], out=result, where=True if real.all() else real[..., None])
        out[...] = result


def rotate(
    out: Array, x: Array, table: Array, rows: Array, operation: Rotating, element: int
) -> None:
    contract.check_code("pairing", operation.pairing, contract.PAIRINGS)
    width, working = table.shape[1], _working(element)
    first, second = contract.channel_slices(width, operation.pairing)
    entries = table[rows]
    cos, sin = entries[..., : width // 2], entries[..., width // 2 :]
    with np.errstate(all="ignore"):
        u, v = x[..., first].astype(working), x[..., second].astype(working)
        out[..., first] = u * cos - v * sin
        out[..., second] = u * sin + v * cos
    out[..., width:] = x[..., width:]
