"""Sines and cosines of where a number or a time lies within its periods."""

import datetime
import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal, NamedTuple, Unpack

from .._backends.contract import Array
from .._encodings.keywords import DtypeOptions, Parser
from .._encodings.public import public
from .._engine import memory
from .._engine.threads import Request
from .._inputs import arrays, checks
from . import columns, gaps, times, zones
from . import fill as engine
from . import periods as spec
from .columns import Column

_periodic_options = Parser("periodic", DtypeOptions)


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


def prepare(name: str, column: Column, settings: Settings) -> Callable[[Array, Request], None]:
    """Check a column, and return the function that writes its features into an array."""
    ends, has_missing = gaps.survey(name, column, settings.missing)
    column = column.as_nulls() if has_missing and not ends else column
    tick = times.tick_seconds(column.values.dtype) if column.values.dtype.kind in "mM" else 1
    cycles = [
        engine.Cycle(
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
    return lambda out, request: engine.fill(out, column, cycles, offsets, filler, request)


@public
def periodic(
    values: Any,
    periods: Any,
    *,
    harmonics: Any = 1,
    origin: Any = None,
    missing: Literal["raise", "nan", "zero"] = "raise",
    out: Any = None,
    **options: Unpack[DtypeOptions],
) -> Any:
    """Return sines and cosines of each value's phase in each period, along a new last axis.

    They run period by period, then harmonic by harmonic, sine before cosine. Whole periods
    change no bit, and quarter turns give exactly 0, 1 and -1.

    Parameters
    ----------
    values
        Numbers, dates, durations or times of day: an array, a list, or a pandas, Polars or
        Arrow column or table.

    Examples
    --------
    >>> periodic([0, 6, 30], 24)
    array([[0., 1.],
           [1., 0.],
           [1., 0.]], dtype=float32)
    >>> periodic(np.datetime64("2024-01-01T18:00"), ["day", "year"]).round(2)
    array([-1.  ,  0.  ,  0.01,  1.  ], dtype=float32)
    """
    element, _, request, _ = _periodic_options.parse(options)
    settings = Settings.parse(periods, harmonics, origin, missing)
    if arrays.is_dask(values):
        from .._engine import lazy

        given = {"periods": periods, "harmonics": harmonics, "origin": origin, "missing": missing}
        return lazy.map_rows(functools.partial(periodic, **given, **options), "values", values, out)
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
        write(result if table is None else result[:, i], request.on(values, out))
    return arrays.like(values, result, out)
