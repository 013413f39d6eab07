"""Fill an array with periodic features, a piece of the values at a time."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .._backends.contract import DIGIT_BITS, MOST_PERIODS, MOST_TICKS, REAL_LENGTHS, Array, Backend
from .._engine import dispatch, executor, memory
from .._engine.executor import Split
from .._inputs import dtypes
from .._inputs.execution import Execution
from .._inputs.positions import bounds
from .columns import Column

_DIGIT_BYTES = 1 << 19  # for a piece; they stay in the cache between the two kernels


class Cycle(NamedTuple):
    """A period in the values' own ticks."""

    length: Fraction  # of a day, if there are edges
    edges: Array
    start: Fraction
    harmonics: int
    on_wall_clock: bool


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
    era, longest = (ticks * int(edges[-1]), ticks * int(edges[2])) if len(edges) else (ticks, ticks)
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


def fill(
    out: Array,
    column: Column,
    cycles: Sequence[Cycle],
    offsets: Callable[[Array], Array] | None,
    filler: float | None,
    execution: Execution,
) -> None:
    """Fill `out`, of any strides. `filler` is for missing values, and None if there are none."""
    element, width = dtypes.of_array("out", out.dtype), out.shape[-1]
    route = dispatch.route("harmonics", element.code, out.size, execution.backend)
    write = route.writing(out.nbytes)
    counts = np.array([cycle.harmonics for cycle in cycles], np.int64)
    starts = [_digits(cycle.start / cycle.length) for cycle in cycles]

    def step(out: Array, given: Array, nulls: Array | None, own_offsets: Array | None) -> None:
        values = _flat(given)
        if filler is not None:
            absent = Column(None, given, nulls).missing().ravel()
            values = np.where(absent, values[absent.argmin()] if not absent.all() else 0, values)
        wall = values
        if own_offsets is not None:
            wall = _shifted(values, own_offsets.ravel())
        elif offsets:
            wall = _shifted(values, offsets(values))
        digits = np.empty((len(cycles), 2, len(values)), np.int64)
        for phases, cycle, start in zip(digits, cycles, starts, strict=True):
            _divide(route.loaded.kernels, phases, wall if cycle.on_wall_clock else values, cycle)
            if any(start):
                phases -= np.array(start)[:, None]
        form = memory.form(out)
        direct = form.is_matrix or form.is_column_major
        rows = out.reshape(-1, width) if direct else np.empty((len(values), width), element.dtype)
        write(rows, digits, counts, element.code)
        if filler is not None:
            rows[absent] = filler
        if not direct:
            out[...] = rows.reshape(out.shape)

    own_offsets = column.zone if isinstance(column.zone, np.ndarray) else None
    operands = [out, column.values, column.nulls, own_offsets]
    if not (shape := column.values.shape):
        shape, operands = (1,), [array if array is None else array[None] for array in operands]
    most = executor.rows_per_piece(width * out.itemsize)
    most = min(most, _DIGIT_BYTES // (16 * len(cycles)) or 1)
    executor.job(step, shape, (0, 1, 2, 3), Split(most, route.most_threads, execution))(*operands)
