"""The sinusoidal encoding of a column. Times count in a unit, more exactly than a double can."""

import dataclasses
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple, cast

import numpy as np

from .._backends import contract
from .._backends.arithmetic import product_error
from .._backends.contract import Array
from .._caches import cached
from .._columns import epochs, gaps, times
from .._columns.values import Column
from .._compute.machine import executor
from .._compute.running import fill
from .._inputs import checks, dtypes
from .._inputs.dtypes import DType
from .._inputs.execution import Execution
from .._inputs.positions import as_numbers, bounds
from .._spec import conventions
from .._spec.conventions import Convention, Sinusoid
from .periods import check_zone_of_origin

UNITS = ("W", "D", "h", "min", "m", "s", "ms", "us", "ns")
_ZERO = {"M": np.datetime64(0, "s"), "m": np.timedelta64(0, "s")}
_NOISE = 3 * 2.0**-53  # a smaller correction is within the rounding of making it
_SHORT_ANGLE = 2.0**-14  # over which a sine's peak is flat in float32


@dataclasses.dataclass(frozen=True, slots=True)
class SinusoidalSettings:
    convention: Convention
    width: int
    unit: str  # as NumPy names it
    origin: np.datetime64 | None  # of dates; None stands for 1970
    origin_is_zoned: bool
    missing: gaps.Missing
    epoch: str | None
    #: Whether `prepare` calls `check_use`. An encoder does so in `fit`, a stored feature never.
    checks_use: bool = dataclasses.field(default=True, compare=False)
    follows_own_zone = False

    @classmethod
    def parse(
        cls,
        missing: gaps.Missing,
        convention: Convention,
        dim: Any,
        unit: Any,
        origin: Any,
        epoch: Any = None,
    ) -> "SinusoidalSettings":
        if isinstance(unit, str) and unit in ("M", "Y", "Q", "month", "year"):
            raise ValueError(
                f"unknown unit {unit!r}: months and years vary in length. For their cycles, use "
                "PeriodicEncoder(['month', 'year']) or frames.Periodic; to count time, use unit='D'"
            )
        unit = checks.choice("unit", unit, UNITS).replace("min", "m")
        date, is_zoned = (None, False) if origin is None else _date("origin", origin)
        width = checks.size("dim", dim, 1, is_dim=True)
        return cls(convention, width, unit, date, is_zoned, missing, epochs.parse(epoch))

    def unchecked(self, origin: np.datetime64 | None) -> "SinusoidalSettings":
        """Return settings that count from this origin, and whose use needs no more checking."""
        return dataclasses.replace(self, origin=origin, checks_use=False)

    @property
    def sinusoid(self) -> Sinusoid:
        return conventions.sinusoid(self.convention, self.width)

    @property
    def suffixes(self) -> list[str]:
        suffixes = ["zero"] * self.width
        slices = contract.channel_slices(self.sinusoid.width, self.sinusoid.layout)
        for function, channels in zip(("sin", "cos"), slices, strict=True):
            suffixes[channels] = [f"{function}{k}" for k in range(len(suffixes[channels]))]
        return suffixes

    def check_use(self, columns: Sequence[tuple[str, Column]]) -> None:
        """Refuse a unit or an origin that no column uses, and an origin on another clock."""
        kinds, (name, first) = {column.kind for _, column in columns}, columns[0]
        if None in kinds:
            return
        if self.unit != "s" and kinds == {times.NUMBERS}:
            raise TypeError(
                f"unit is {self.unit!r}, but {name} holds numbers, which are encoded as they are; "
                f"leave unit out, or pass dates or durations. {epochs.HINT}"
            )
        if self.origin is None:
            return
        if times.DATES not in kinds:
            raise _refuse_origin(name, first)
        for name, column in columns:
            if column.kind == times.DATES:
                check_zone_of_origin(self.origin_is_zoned, name, column)

    def prepare(self, name: str, column: Column) -> "SinusoidalColumn":
        column = epochs.as_instants(name, column, self.epoch)
        ends, has_missing = gaps.survey(name, column, self.missing)
        column = column.as_nulls() if has_missing and not ends else column
        if column.kind == times.TIMES_OF_DAY:
            cure = "use PeriodicEncoder('day') or frames.Periodic"
            raise TypeError(f"{name} holds times of day; {cure}")
        if self.origin is not None and column.kind not in (times.DATES, None):
            raise _refuse_origin(name, column)
        if self.checks_use:
            self.check_use([(name, column)])
        absent = column.missing() if has_missing else None
        values = column.values if absent is None else gaps.patched(column.values, absent)
        if not ends:
            counts = Counts(np.zeros(len(values)))
        elif column.kind == times.NUMBERS:
            counts = _of_numbers(name, values)
        else:
            counts = _of_times(name, values, ends, self.origin, self.unit)
        self.sinusoid.limits.check(f"{name}, row", counts.near)
        return SinusoidalColumn(counts, absent, self)


class Counts(NamedTuple):
    near: Array  # as doubles
    rest: Array | None = None  # what each of those lacks, if any does


def _date(name: str, value: Any) -> tuple[np.datetime64, bool]:
    """Return a date as NumPy holds it, and whether it had a time zone. If so, it is now in UTC."""
    time = times.parse(name, value)
    if not time or time.kind != times.DATES or not times.NAT < time.ticks < 2**63:
        raise ValueError(f"{name} must be a date, such as '2024-01-31'; got {checks.brief(value)}")
    date = cast(np.datetime64, np.array(time.ticks, f"M8[{time.unit}]")[()])
    return date, time.offset is not None


def _refuse_origin(name: str, column: Column) -> TypeError:
    hint = f". {epochs.HINT}" if column.kind == times.NUMBERS else ""
    return TypeError(f"{name} holds {column.kind}, which count from 0; leave origin out{hint}")


def _of_numbers(name: str, values: Array) -> Counts:
    if values.dtype.kind != "O":
        return Counts(values)
    items = [int(item) if item == int(item) else item for item in values]
    near = as_numbers(f"{name}, row", np.array(items, object))
    pairs = zip(items, near.tolist(), strict=True)
    rest = np.array([float(Fraction(item) - Fraction(double)) for item, double in pairs])
    return Counts(near, rest if rest.any() else None)


class Counting(NamedTuple):
    """The plan for times of one dtype: `value * scale - origin` are the ticks since the origin."""

    scale: int
    origin: int
    per_unit: int
    most: int  # if neither term is larger, nothing overflows


_NO_COUNTING = Counting(1, 0, 1, most=-1)


@cached
def _counting(dtype: DType, origin_dtype: DType, origin: int, unit: str) -> Counting:
    if np.datetime_data(origin_dtype)[0] not in times.SECONDS:  # a stored encoder's may be a month
        return _NO_COUNTING
    own, of_origin = times.tick_seconds(dtype), times.tick_seconds(origin_dtype)
    tick = min(own, of_origin, times.SECONDS[unit])
    scale, shift, per_unit = own / tick, of_origin / tick, times.SECONDS[unit] / tick
    if any(n.denominator > 1 or n >= 2**53 for n in (scale, shift, per_unit)):
        return _NO_COUNTING
    return Counting(int(scale), int(origin * shift), int(per_unit), min(2**62 - 1, 2**49 // tick))


def _far_ticks(name: str, values: Array, origin: Any, unit: Any) -> tuple[Array, int]:
    """Return the ticks since the origin and those in a unit, or refuse ticks that overflow."""
    step, seconds = np.timedelta64(1, unit), f"{values.dtype.kind}8[s]"
    try:
        rough = (values.astype(seconds) - origin.astype(seconds)) / np.timedelta64(1, "s")
        elapsed = values - origin
        elapsed = elapsed.astype(np.promote_types(elapsed.dtype, step.dtype), copy=False)
        # Ticks that overflow wrap round silently; a count in whole seconds shows it.
        wrapped = not (np.abs(elapsed / step * (step / np.timedelta64(1, "s")) - rough) <= 2).all()
    except OverflowError:
        wrapped = True
    if wrapped:
        raise ValueError(
            f"{name} lies too far from {origin} to count in ticks of {values.dtype}; "
            "give the column, origin and unit a coarser resolution"
        )
    return elapsed.view(np.int64), int(times.SECONDS[unit] / times.tick_seconds(elapsed.dtype))


def _of_times(name: str, values: Array, ends: tuple[int, ...], origin: Any, unit: Any) -> Counts:
    kind = values.dtype.kind
    origin = _ZERO[kind] if origin is None or kind == "m" else origin
    scale, start, per_unit, most = _counting(
        values.dtype, origin.dtype, int(origin.view(np.int64)), unit
    )
    if max(-ends[0] * scale, ends[1] * scale, abs(start)) <= most:
        ticks = values.view(np.int64) * scale - start
    else:
        ticks, per_unit = _far_ticks(name, values, origin, unit)
    sign, ticks = np.sign(ticks), np.abs(ticks)
    whole = ticks // per_unit
    left, largest = ticks - whole * per_unit, bounds(ticks)[1]
    if largest // per_unit > 2**53:
        return Counts(sign * whole)  # to be refused as it is, and not once rounded

    def lacking(size: Array) -> Array:
        part = size - whole
        product = part * per_unit
        rest: Array = ((left - product) - product_error(part, float(per_unit), product)) / per_unit
        return rest

    size = ticks / per_unit
    # Ticks past 2^53 were rounded before the division, which would let their unit change a bit.
    if largest > 2**53:
        size = np.where(ticks > 2**53, size + lacking(size), size)
    rest = lacking(size)
    return Counts(sign * size, sign * rest if np.count_nonzero(rest) else None)


def _corrected(near: Array, rest: Array, sinusoid: Sinusoid, execution: Execution) -> Array:
    """Return float64 encodings of near + rest, by the sums of angles."""
    pairs = sinusoid.whole_pairs(contract.INTERLEAVED)
    a, b = (fill.encodings(p, pairs, dtypes.FLOAT64.dtype, execution) for p in (near, rest))
    sin_a, cos_a, sin_b, cos_b = a[:, 0::2], a[:, 1::2], b[:, 0::2], b[:, 1::2]
    # The small change is added last, and 1 - cos b is found without cancellation.
    drop, turned = np.where(cos_b > 0, sin_b**2 / (1 + np.abs(cos_b)), 1 - cos_b), a.copy()
    turned[:, 0::2] += cos_a * sin_b - sin_a * drop
    turned[:, 1::2] -= sin_a * sin_b + cos_a * drop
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
            other = np.empty_like(rows)  # in their order, or comparing would take the longest
            fill.fill(other, np.where(is_close, beyond, near), sinusoid, execution)
            redo &= ~is_close | (other != rows).any(1)
        if redo.any():
            rows[redo] = dtypes.round_to(
                _corrected(near[redo], rest[redo], sinusoid, execution), element
            )


class SinusoidalColumn(NamedTuple):
    """A checked column."""

    counts: Counts
    absent: Array | None  # marks the missing values, if there are any
    settings: SinusoidalSettings

    def fill(self, out: Array, execution: Execution) -> None:
        _encode(out, self.counts, self.settings.sinusoid, execution)
        if self.absent is not None:
            out[np.flatnonzero(self.absent)] = self.settings.missing.filler
