"""Sines and cosines of where a number or a time lies within its periods."""

import datetime
import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from .._backends.contract import Array
from .._encodings.public import public
from .._engine import lazy, memory
from .._inputs import arrays, checks, dtypes
from .._inputs.arrays import AnyArray
from .._inputs.execution import Execution
from . import columns, fill, gaps, times, zones
from . import periods as spec
from .columns import Column


class Settings(NamedTuple):
    periods: tuple[spec.Period, ...]
    origin: times.Time | Fraction | None
    missing: str

    @classmethod
    def parse(cls, periods: Any, harmonics: Any, origin: Any, missing: Any) -> "Settings":
        parsed = spec.parse(periods, harmonics)
        choice = checks.choice("missing", missing, gaps.FILLERS)
        return cls(parsed, spec.parse_origin(origin, parsed), choice)

    @property
    def width(self) -> int:
        return 2 * sum(period.harmonics for period in self.periods)


def prepare(name: str, column: Column, settings: Settings) -> Callable[[Array, Execution], None]:
    """Check a column, and return the function that writes its features into an array."""
    ends, has_missing = gaps.survey(name, column, settings.missing)
    column = column.as_nulls() if has_missing and not ends else column
    tick = times.tick_seconds(column.values.dtype) if column.values.dtype.kind in "mM" else 1
    cycles = [
        fill.Cycle(
            period.length / tick,
            spec.edges(period.months),
            spec.start(period, settings.origin, name, column) / tick,
            period.harmonics,
            period.is_named,
        )
        for period in settings.periods
    ]
    offsets = None
    is_local = any(cycle.on_wall_clock for cycle in cycles)
    if ends and is_local and isinstance(column.zone, datetime.tzinfo | str):
        offsets = zones.offsets(name, column.zone, int(1 / tick), ends, column.values.size)
    filler = gaps.FILLERS[settings.missing] if has_missing else None
    return lambda out, execution: fill.fill(out, column, cycles, offsets, filler, execution)


@public
def periodic(
    values: Any,
    periods: Any,
    *,
    harmonics: Any = 1,
    origin: Any = None,
    missing: Literal["raise", "nan", "zero"] = "raise",
    out: Any = None,
    dtype: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Return sines and cosines of each value's phase in each period, along a new last axis.

    They run period by period, then harmonic by harmonic, sine before cosine. Whole periods
    change no bit, and quarter turns give exactly 0, 1 and -1.

    Parameters
    ----------
    values
        Numbers, dates, durations or times of day: an array, a list, or a pandas, Polars or
        Arrow column or table.
    periods
        One period, or a list. For numbers, these are numbers. For times, they are durations or
        "minute", "hour", "day", "week", "month", "quarter" and "year", which follow the wall clock.
    harmonics
        How many multiples of each period's frequency to use: a count, or one for each period.
    origin
        Where the phase is zero: 0, or 1970-01-01, by default. Named periods ignore it.
    missing
        For NaN, NaT, None and nulls: "raise", or fill the features with "nan" or "zero".
    out
        An array of the result's shape and dtype to fill and return.
    dtype
        float32 (the default), float64, float16 or bfloat16.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.

    Examples
    --------
    >>> periodic([0, 6, 30], 24)
    array([[0., 1.],
           [1., 0.],
           [1., 0.]], dtype=float32)
    >>> periodic(np.datetime64("2024-01-01T18:00"), ["day", "year"]).round(2)
    array([-1.  ,  0.  ,  0.01,  1.  ], dtype=float32)
    """
    element, execution = dtypes.parse(dtype), Execution.parse(backend, threads)
    settings = Settings.parse(periods, harmonics, origin, missing)
    if arrays.is_dask(values):
        call = functools.partial(
            periodic,
            periods=periods,
            harmonics=harmonics,
            origin=origin,
            missing=missing,
            dtype=dtype,
            backend=backend,
            threads=threads,
        )
        return lazy.map_rows(call, "values", values, out)
    table = columns.split(values)
    parts = (
        {"values": values} if table is None else {f"values[:, {i}]": c for i, c in enumerate(table)}
    )
    read = [columns.read(name, part) for name, part in parts.items()]
    shape = read[0].values.shape if table is None else tuple(values.shape)
    if out is not None:
        target = memory.writable(out)
        read = [c._replace(values=memory.apart_from(c.values, target)) for c in read]
    writers = [prepare(name, column, settings) for name, column in zip(parts, read, strict=True)]
    result = memory.encodings_result(out, (*shape, settings.width), element)
    for i, write in enumerate(writers if math.prod(shape) else ()):
        write(result if table is None else result[:, i], execution.on(values, out))
    return arrays.like(values, result, out)
