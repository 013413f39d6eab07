"""The sinusoidal encoding of a column. Times count in a unit, more exactly than a double can."""

import contextlib
import re
from typing import Any, NamedTuple

import numpy as np

from .._backends import contract
from .._backends.arithmetic import product_error
from .._backends.contract import Array
from .._engine import executor, fill
from .._inputs import checks, dtypes
from .._inputs.execution import Execution
from .._inputs.positions import as_numbers
from .._spec import conventions
from .._spec.conventions import Convention, Sinusoid
from . import gaps, times
from .columns import Column

UNITS = ("W", "D", "h", "m", "s", "ms", "us", "ns")
_NOISE = 3 * 2.0**-53  # a smaller correction is within the rounding of making it
_SHORT_ANGLE = 2.0**-14  # over which a sine's peak is flat in float32


class Settings(NamedTuple):
    convention: Convention
    dim: int
    unit: str
    origin: np.datetime64 | None  # of dates; None stands for 1970
    missing: str

    @classmethod
    def parse(
        cls, convention: Convention, dim: Any, unit: Any, origin: Any, missing: Any
    ) -> "Settings":
        if isinstance(unit, str) and unit in ("M", "Y", "Q", "month", "year"):
            raise ValueError(
                f"unknown unit {unit!r}: months and years vary in length. For their cycles, use "
                "PeriodicEncoder(['month', 'year']) or frames.Periodic; to count time, use unit='D'"
            )
        unit, missing = (
            checks.choice("unit", unit, UNITS),
            checks.choice("missing", missing, gaps.FILLERS),
        )
        return cls(convention, checks.size("dim", dim, 1), unit, _as_origin(origin), missing)

    @property
    def sinusoid(self) -> Sinusoid:
        return conventions.sinusoid(self.convention, self.dim)

    @property
    def suffixes(self) -> list[str]:
        """The end of each feature's name."""
        sinusoid = self.sinusoid
        suffixes, slices = (
            ["zero"] * self.dim,
            contract.channel_slices(sinusoid.width, sinusoid.layout),
        )
        for function, channels in zip(("sin", "cos"), slices, strict=True):
            suffixes[channels] = [f"{function}{k}" for k in range(len(suffixes[channels]))]
        return suffixes


class Counts(NamedTuple):
    near: Array  # as doubles
    rest: Array | None = None  # what each of those lacks, if any does


def as_date(value: Any) -> np.datetime64:
    """Return a date in any form that we or NumPy read, in UTC if it has a time zone."""
    is_ours = not (times.is_missing(value) or times.is_pandas_period(value))  # NumPy reads a period
    time = times.as_time("origin", value) if is_ours else None
    if isinstance(value, str):
        if re.match(r"\s*\d{5}", value):  # NumPy would read it as a year
            raise ValueError(f"{value!r} is not of the form YYYY-MM-DD")
        with contextlib.suppress(ValueError):
            time = times.parse_date("origin", value)
    if time and (time.kind != times.DATES or abs(time.ticks) >= 2**63):
        raise ValueError(f"{value!r} is no date that NumPy can hold")
    arguments: Any = (time.ticks, time.unit) if time else (value,)
    date: np.datetime64 = np.datetime64(*arguments)
    return date


def _as_origin(value: Any) -> np.datetime64 | None:
    if value is None:
        return None
    with contextlib.suppress(TypeError, ValueError):
        if not np.isnat(origin := as_date(value)):
            return origin
    raise ValueError(f"origin must be a date, such as '2024-01-31'; got {checks.brief(value)}")


def _of_numbers(name: str, values: Array) -> Counts:
    if values.dtype.kind == "O":
        items = [int(item) if item == int(item) else item for item in values]
        values = as_numbers(f"{name}, row", np.array(items, object))
    return Counts(values)


def _of_times(name: str, values: Array, origin: Any, unit: Any) -> Counts:
    step, seconds = np.timedelta64(1, unit), f"{values.dtype.kind}8[s]"
    origin = np.zeros((), seconds)[()] if origin is None or values.dtype.kind == "m" else origin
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

    def lacking(size: Array) -> Array:
        part = size - whole
        product = part * per_unit
        rest: Array = ((left - product) - product_error(part, float(per_unit), product)) / per_unit
        return rest

    # Ticks past 2^53 were rounded before the division, which would let their unit change a bit.
    size = np.abs(near)
    size = np.where(np.abs(ticks) > 2**53, size + lacking(size), size)
    rest = lacking(size)
    return Counts(np.sign(ticks) * size, np.sign(ticks) * rest if rest.any() else None)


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


def _encode(out: Array, counts: Counts, sinusoid: Sinusoid, execution: Execution) -> None:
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


class Prepared(NamedTuple):
    """A checked column."""

    counts: Counts
    absent: Array | None  # marks the missing values, if there are any
    settings: Settings

    @property
    def has_missing(self) -> bool:
        return self.absent is not None

    def fill(self, out: Array, execution: Execution) -> None:
        _encode(out, self.counts, self.settings.sinusoid, execution)
        if self.absent is not None:
            out[np.flatnonzero(self.absent)] = gaps.FILLERS[self.settings.missing]


def prepare(name: str, column: Column, settings: Settings) -> Prepared:
    if column.kind == times.TIMES_OF_DAY:
        raise TypeError(f"{name} holds times of day; use PeriodicEncoder('day') or frames.Periodic")
    _, has_missing = gaps.survey(name, column, settings.missing)
    values, absent = column.values, column.missing() if has_missing else None
    if not values.size or (absent is not None and absent.all()):
        return Prepared(Counts(np.zeros(len(values))), absent, settings)
    if absent is not None:
        values = np.where(absent, values[absent.argmin()], values)
    if column.kind == times.NUMBERS:
        counts = _of_numbers(name, values)
    else:
        counts = _of_times(name, values, settings.origin, settings.unit)
    settings.sinusoid.limits.check(f"{name}, row", counts.near)
    return Prepared(counts, absent, settings)
