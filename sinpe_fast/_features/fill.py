"""Fill an array with periodic features, a piece of the values at a time."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .._backends.contract import DIGIT_BITS, MOST_PERIODS, MOST_TICKS, REAL_LENGTHS, Array, Backend
from .._columns.clocks import Clock, Offsets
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
_WIDE: dict[str, type] = {"f": np.float64, "O": object, "i": np.int64, "u": np.int64}


class Cycle(NamedTuple):
    """A period in the values' own ticks."""

    length: Fraction  # of a day, if there are edges
    edges: Array
    start: Array | None  # the digits of the phase from which it counts, unless they are 0
    on_wall_clock: bool
    era: int  # after which it repeats, in units of 1 / length.denominator
    longest: int  # of its periods, in the same units
    ticks: int  # its length, if the kernel can divide by that as it is; else 0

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
            length.numerator if length.denominator == 1 and longest * length < MOST_TICKS else 0,
        )


class Group(NamedTuple):
    """The periods that one call of the kernel writes."""

    cycles: tuple[Cycle, ...]
    harmonics: Array
    features: slice

    def most_rows(self, itemsize: int) -> int:
        row_bytes = (self.features.stop - self.features.start) * itemsize
        return min(executor.rows_per_piece(row_bytes), _DIGIT_BYTES // (16 * len(self.cycles)))


def groups(
    periods: tuple[Period, ...], origin: Time | Fraction | None, kind: str | None, dtype: DType
) -> tuple[Group, ...]:
    """Return the periods that have harmonics, as cycles for values of this kind and dtype."""
    tick = tick_seconds(dtype) if dtype.kind in "mM" else Fraction(1)
    active, found, first = [period for period in periods if period.harmonics], [], 0
    for i in range(0, len(active), _GROUP_PERIODS):
        members = active[i : i + _GROUP_PERIODS]
        cycles = tuple(
            Cycle.of(period, spec.start(period, origin, kind), tick) for period in members
        )
        harmonics = np.array([period.harmonics for period in members], np.int64)
        last = first + 2 * int(harmonics.sum())
        found.append(Group(cycles, harmonics, slice(first, last)))
        first = last
    return tuple(found)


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
    if cycle.ticks and values.dtype.kind == "i":
        kernels.phases_of_ticks(out, values, cycle.ticks, cycle.edges)
        return
    length, edges, kind = cycle.length, cycle.edges, values.dtype.kind
    ticks, factor = length.numerator, length.denominator
    era, longest = cycle.era, cycle.longest
    if kind in "iu" and longest < MOST_TICKS and era * factor < 2**63:
        values = values % values.dtype.type(era) * values.dtype.type(factor)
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
    wide = np.uint64 if kind == "u" and values.itemsize == 8 else _WIDE[kind]
    return values.astype(wide, order="C", copy=not values.flags.aligned).ravel()


def _on_both_clocks(values: Array, absent: Array | None, offsets: Offsets) -> tuple[Array, Array]:
    """Return the values without gaps, as they are and as the wall clock shows them."""
    values = values if absent is None else patched(values, absent)
    shifts = np.asarray(offsets.each(values) if isinstance(offsets, Clock) else offsets)
    if not (largest := max(map(abs, bounds(shifts)))):
        return values, values
    if max(map(abs, bounds(values))) + largest >= 2**63:
        return values, values.astype(object) + shifts.astype(object)
    return values, values + shifts


class PeriodicColumn(NamedTuple):
    """A checked column, with the plan for its features."""

    column: Column
    offsets: Offsets
    filler: float | None  # for missing values; None if there are none
    groups: tuple[Group, ...]

    @property
    def absent(self) -> Array | None:
        """Mark the missing values, if there are any."""
        return None if self.filler is None else self.column.missing()

    def fill(self, out: Array, execution: Execution) -> None:
        if not out.size:
            return
        code = dtypes.of_array("out", out.dtype).code
        kernel = dispatch.choose("harmonics", code, out.size, execution.backend)
        step = _Filling(self, kernel, code, out.nbytes).step
        column, offsets = self.column, self.offsets
        operands = [
            out,
            column.values,
            column.nulls,
            offsets if type(offsets) is np.ndarray else None,
        ]
        if not (shape := column.values.shape):
            shape, operands = (1,), [array if array is None else array[None] for array in operands]
        most = min([group.most_rows(out.itemsize) for group in self.groups])
        split = Split(most, kernel.most_threads, execution, _GRAIN)
        executor.job(step, shape, (0, 1, 2, 3), split)(*operands)


def _is_direct(out: Array) -> bool:
    """Return whether a kernel can write the rows where they are."""
    flags = out.flags
    if flags.c_contiguous or (flags.f_contiguous and out.ndim == 2):
        return flags.aligned and out.dtype.isnative
    form = memory.form(out)
    return form.is_matrix or form.is_column_major


class _Filling(NamedTuple):
    """One call's work on a column."""

    source: PeriodicColumn
    kernel: dispatch.Kernel
    code: int
    nbytes: int  # of the whole result

    def step(self, out: Array, given: Array, nulls: Array | None, own: Array | None) -> None:
        """Fill a piece. `own` has its values' offsets, if each brings one."""
        _, offsets, filler, groups = self.source
        values, offsets = _flat(given), offsets if own is None else own.ravel()
        absent = None if filler is None else Column(None, given, nulls).missing().ravel()
        ticks = None
        for group in groups:
            part = out if len(groups) == 1 else out[..., group.features]
            shape, direct = (len(values), part.shape[-1]), _is_direct(part)
            rows = part.reshape(shape) if direct else np.empty(shape, out.dtype.newbyteorder("="))
            if ticks or not self._in_one_pass(rows, group, values, absent, offsets):
                ticks = ticks or _on_both_clocks(values, absent, offsets)
                self._in_steps(rows, group, *ticks)
            if absent is not None:
                rows[absent.nonzero()[0]] = filler
            if not direct:
                part[...] = rows.reshape(part.shape)

    def _in_one_pass(
        self, rows: Array, group: Group, values: Array, absent: Array | None, offsets: Offsets
    ) -> bool:
        """Offer the work to the kernel that does all the steps, which only Cython has."""
        run = getattr(self.kernel.build.kernels, "periodic_of_ticks", None)
        if run is None or values.dtype.kind != "i" or isinstance(offsets, np.ndarray):
            return False
        clock = offsets if isinstance(offsets, int) else offsets.known_rules()
        return bool(
            run(rows, values, absent, group, clock, self.code, self.kernel.streams(self.nbytes))
        )

    def _in_steps(self, rows: Array, group: Group, values: Array, wall: Array) -> None:
        digits = np.empty((len(group.cycles), 2, len(values)), np.int64)
        for i, cycle in enumerate(group.cycles):
            _divide(
                self.kernel.build.kernels, digits[i], wall if cycle.on_wall_clock else values, cycle
            )
            if cycle.start is not None:
                digits[i] -= cycle.start
        self.kernel.writing(self.nbytes)(rows, digits, group.harmonics, self.code)
