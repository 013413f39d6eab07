"""Encode dates and durations as counts of a unit, which a double alone may not hold."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from .._backends import contract
from .._backends.arithmetic import product_error
from .._backends.contract import Array
from .._engine import executor, fill
from .._inputs import dtypes
from .._inputs.checks import brief
from .._inputs.execution import Execution
from .._inputs.positions import as_numbers
from .._periodic import times
from .._spec.conventions import Sinusoid
from .columns import as_date

UNITS = ("W", "D", "h", "m", "s", "ms", "us", "ns")
_NOISE = 3 * 2.0**-53  # a smaller correction is within the rounding of making it
_SHORT_ANGLE = 2.0**-14  # over which a sine's peak is flat in float32


class Counts(NamedTuple):
    near: Array  # as doubles
    rest: Array | None = None  # what each of those lacks, if any does


def as_origin(value: Any) -> np.datetime64 | None:
    if value is None:
        return None
    with contextlib.suppress(TypeError, ValueError):
        if not np.isnat(origin := as_date(value)):
            return origin
    raise ValueError(f"origin must be a date, such as '2024-01-31'; got {brief(value)}")


def of_numbers(name: str, values: Array) -> Counts:
    if values.dtype.kind == "O":
        items = [int(item) if item == int(item) else item for item in values]
        values = as_numbers(f"{name}, row", np.array(items, object))
    return Counts(values)


def count(name: str, values: Array, origin: Any, unit: Any) -> Counts:
    step, seconds = np.timedelta64(1, unit), f"{values.dtype.kind}8[s]"
    origin = np.timedelta64(0, "s") if origin is None else origin
    try:
        rough = (values.astype(seconds) - origin.astype(seconds)) / np.timedelta64(1, "s")
        elapsed = values - origin
        elapsed = elapsed.astype(np.promote_types(elapsed.dtype, step.dtype), copy=False)
        near: Array = elapsed / step
        # Ticks that overflow wrap round silently; a count in whole seconds shows it.
        wrapped = not (np.abs(near * (step / np.timedelta64(1, "s")) - rough) <= 2).all()
    except OverflowError:
        wrapped = True
    if wrapped:
        raise ValueError(
            f"{name} lies too far from {origin} to count in ticks of {values.dtype}; "
            "give the column, origin and unit a coarser resolution"
        )
    ticks = elapsed.view(np.int64)
    per_unit = int(times.SECONDS[unit] / times.tick_seconds(elapsed.dtype))
    whole, left = np.divmod(np.abs(ticks), per_unit)
    if whole.max() > 2**53:
        return Counts(np.sign(ticks) * whole)  # to be refused as it is, and not once rounded
    part = np.abs(near) - whole
    product = part * per_unit
    rest = ((left - product) - product_error(part, float(per_unit), product)) / per_unit
    return Counts(near, np.sign(ticks) * rest if rest.any() else None)


def _corrected(near: Array, rest: Array, sinusoid: Sinusoid, execution: Execution) -> Array:
    """Return float64 encodings of near + rest, by the sums of angles."""
    pairs = sinusoid.whole_pairs(contract.INTERLEAVED)
    a, b = (fill.encodings(p, pairs, dtypes.FLOAT64.dtype, execution) for p in (near, rest))
    turned = np.empty_like(a)
    turned[:, 0::2] = a[:, 0::2] * b[:, 1::2] + a[:, 1::2] * b[:, 0::2]
    turned[:, 1::2] = a[:, 1::2] * b[:, 1::2] - a[:, 0::2] * b[:, 0::2]
    best = np.where(np.abs(turned - a) <= _NOISE, a, turned.clip(-1, 1))
    rows = np.zeros((len(a), sinusoid.dim))
    sines, cosines = contract.channel_slices(sinusoid.width, sinusoid.layout)
    rows[:, sines], rows[:, cosines] = best[:, 0::2], best[:, 1 : sinusoid.width : 2]
    return rows


def encode(out: Array, counts: Counts, sinusoid: Sinusoid, execution: Execution) -> None:
    fill.fill(out, counts.near, sinusoid, execution)
    if counts.rest is None or not sinusoid.width:
        return
    element, fastest = dtypes.of_array("out", out.dtype), np.abs(sinusoid.radians).max()
    for (box,) in executor.boxes(out.shape[:1], executor.rows_per_piece(32 * sinusoid.dim)):
        rows, near, rest = out[box], counts.near[box], counts.rest[box]
        redo = rest != 0
        if element != dtypes.FLOAT64:  # where doubles on both sides of a count agree, it does too
            beyond = np.nextafter(near + rest, np.copysign(np.inf, rest))
            is_close = np.abs(beyond - near) * fastest < _SHORT_ANGLE
            is_close &= np.abs(beyond) <= sinusoid.limits.reach
            other = fill.encodings(np.where(is_close, beyond, near), sinusoid, out.dtype, execution)
            redo &= ~is_close | (other != rows).any(1)
        if redo.any():
            rows[redo] = dtypes.round_to(
                _corrected(near[redo], rest[redo], sinusoid, execution), element
            )
