"""Fill an array with periodic features, a piece of the values at a time."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .._backends.contract import DIGIT_BITS, MOST_PERIODS, MOST_TICKS, REAL_LENGTHS, Array, Backend
from .._caches import cached
from .._columns.clocks import Offsets
from .._columns.gaps import patched
from .._columns.times import Time, tick_seconds
from .._columns.values import Column
from .._compute.machine import executor, memory
from .._compute.machine.executor import Split
from .._compute.planning import dispatch
from .._inputs import dtypes
from .._inputs.dtypes import DType
from .._inputs.execution import Execution
from .._inputs.positions import bounds
from . import periods as spec
from .periods import Period

_DIGIT_BYTES = 1 << 19  # for a piece; they stay in the cache between the two kernels
# Each period costs a call for each piece. Were all taken at once, more periods would also mean
# shorter pieces, and the time would grow with their square.
_GROUP_PERIODS = 8
_GRAIN = 64  # rows; so that no cache line of a column is shared between pieces


class Cycle(NamedTuple):
    """A period in the values' own ticks."""

    length: Fraction  # of a day, if there are edges
    edges: Array
    start: Array | None  # the digits of the phase from which it counts, unless they are 0
    on_wall_clock: bool
    era: int  # after which it repeats, in units of 1 / length.denominator
    longest: int  # of its periods, in the same units

    @classmethod
    def of(cls, period: Period, start: Fraction, tick: Fraction) -> "Cycle":
        length, days = period.length / tick, spec.edges(period.months)
        digits = _digits(start / period.length)
        era, longest = (int(days[-1]), int(days[2])) if len(days) else (1, 1)
        return cls(
            length,
            days,
            np.array(digits, np.int64)[:, None] if any(digits) else None,
            period.is_named,
            era * length.numerator,
            longest * length.numerator,
        )


class Group(NamedTuple):
    """The periods that one call of the kernel writes."""

    cycles: tuple[Cycle, ...]
    harmonics: Array
    features: slice

    def most_rows(self, itemsize: int) -> int:
        row_bytes = (self.features.stop - self.features.start) * itemsize
        return min(executor.rows_per_piece(row_bytes), _DIGIT_BYTES // (16 * len(self.cycles)))


@cached
def plan(
    periods: tuple[Period, ...], origin: Time | Fraction | None, kind: str | None, dtype: DType
) -> tuple[Group, ...]:
    """Return the periods that have harmonics, as cycles for values of this kind and dtype."""
    tick = tick_seconds(dtype) if dtype.kind in "mM" else Fraction(1)
    active, groups, first = [period for period in periods if period.harmonics], [], 0
    for i in range(0, len(active), _GROUP_PERIODS):
        members = active[i : i + _GROUP_PERIODS]
        cycles = tuple(
            Cycle.of(period, spec.start(period, origin, kind), tick) for period in members
        )
        harmonics = np.array([period.harmonics for period in members], np.int64)
        last = first + 2 * int(harmonics.sum())
        groups.append(Group(cycles, harmonics, slice(first, last)))
        first = last
    return tuple(groups)


def _digits(phase: Fraction) -> tuple[int, int]:
    return divmod(int(phase % 1 * (1 << 2 * DIGIT_BITS)), 1 << DIGIT_BITS)


def _in_python(value: float | Fraction, length: Fraction, edges: Array) -> tuple[int, int]:
    """Do as the kernels, for what lies outside their ranges."""
    count = Fraction(value) / length
    if not len(edges):
        return _digits(count)
    days = count % int(edges[-1])
    first, last = edges[edges.searchsorted(int(days), "right") - 1 :][:2].tolist()
    return _digits((days - first) / (last - first))


def _is_double(length: Fraction) -> bool:
    return REAL_LENGTHS[0] < length < REAL_LENGTHS[1] and Fraction(float(length)) == length


def _divide(kernels: Backend, out: Array, values: Array, cycle: Cycle) -> None:
    """Write the phases by the quickest way that is exact. All give the same digits."""
    length, edges, kind = cycle.length, cycle.edges, values.dtype.kind
    ticks, factor = length.numerator, length.denominator
    era, longest = cycle.era, cycle.longest
    is_whole = factor == 1 and values.dtype != np.uint64
    if kind in "iu" and longest < MOST_TICKS and (is_whole or era * factor < 2**63):
        values = values if is_whole else values % values.dtype.type(era) * values.dtype.type(factor)
        kernels.phases_of_ticks(out, values.astype(np.int64, copy=False), ticks, edges)
        return
    largest = max(map(abs, bounds(values))) if kind != "O" else math.inf
    if not len(edges) and _is_double(length) and (kind == "f" or largest <= 2**53):
        real, values = float(length), values.astype(np.float64, copy=False)
        if largest > MOST_PERIODS * real:
            values = np.fmod(values, real)  # which is exact
        kernels.phases_of_reals(out, values, real)
    else:
        out.T[:] = [_in_python(value, length, edges) for value in values.tolist()]


def _flat(values: Array) -> Array:
    """Return a vector of 64 bits, or of Python's numbers."""
    kind = values.dtype.kind
    if kind in "mM":
        values, kind = values.view(np.int64), "i"
    wide = {"f": "f8", "O": "O", "u": "u8" if values.itemsize == 8 else "i8"}.get(kind, "i8")
    return values.astype(wide, order="C", copy=not values.flags.aligned).ravel()


def _shifted(ticks: Array, offsets: Array) -> Array:
    if max(map(abs, bounds(ticks))) + max(map(abs, bounds(offsets))) >= 2**63:
        ticks, offsets = ticks.astype(object), offsets.astype(object)
    wall: Array = ticks + offsets
    return wall


class PeriodicColumn(NamedTuple):
    """A checked column, with the plan for its features."""

    column: Column
    offsets: Offsets | None
    filler: float | None  # for missing values; None if there are none
    groups: tuple[Group, ...]

    @property
    def absent(self) -> Array | None:
        """Mark the missing values, if there are any."""
        return None if self.filler is None else self.column.missing()

    def fill(self, out: Array, execution: Execution) -> None:
        if out.size:
            _fill(out, self, execution)


def _fill(out: Array, source: PeriodicColumn, execution: Execution) -> None:
    element = dtypes.of_array("out", out.dtype)
    kernel = dispatch.choose("harmonics", element.code, out.size, execution.backend)
    harmonics, (column, offsets, filler, groups) = kernel.writing(out.nbytes), source

    def write(out: Array, group: Group, values: Array, wall: Array, gaps: Array | None) -> None:
        digits = np.empty((len(group.cycles), 2, len(values)), np.int64)
        for i, cycle in enumerate(group.cycles):
            ticks = wall if cycle.on_wall_clock else values
            _divide(kernel.build.kernels, digits[i], ticks, cycle)
            if cycle.start is not None:
                digits[i] -= cycle.start
        width = out.shape[-1]
        form = memory.form(out)
        direct = form.is_matrix or form.is_column_major
        rows = out.reshape(-1, width) if direct else np.empty((len(values), width), element.dtype)
        harmonics(rows, digits, group.harmonics, element.code)
        if gaps is not None:
            rows[gaps] = filler
        if not direct:
            out[...] = rows.reshape(out.shape)

    def step(out: Array, given: Array, nulls: Array | None, own_offsets: Array | None) -> None:
        values, gaps = _flat(given), None
        if filler is not None:
            absent = Column(None, given, nulls).missing().ravel()
            values, gaps = patched(values, absent), np.flatnonzero(absent)
        wall = values
        if own_offsets is not None:
            wall = _shifted(values, own_offsets.ravel())
        elif callable(offsets):
            wall = _shifted(values, offsets(values))
        for group in groups:
            write(out[..., group.features], group, values, wall, gaps)

    own_offsets = offsets if isinstance(offsets, np.ndarray) else None
    operands = [out, column.values, column.nulls, own_offsets]
    if not (shape := column.values.shape):
        shape, operands = (1,), [array if array is None else array[None] for array in operands]
    most = min(group.most_rows(out.itemsize) for group in groups)
    split = Split(most, kernel.most_threads, execution, _GRAIN)
    executor.job(step, shape, (0, 1, 2, 3), split)(*operands)
