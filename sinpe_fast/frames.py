"""Add features to a pandas, Polars, Arrow, Dask, DuckDB or Spark frame."""

import functools
import importlib
import sys
from typing import Any, Literal, TypeVar, cast

import narwhals as nw
from narwhals import dependencies
from numpy.typing import ArrayLike

from ._backends import contract
from ._encodings.public import public, public_module
from ._frames.core import MISSING, Feature, Prepared, Request
from ._inputs import checks, dtypes
from ._inputs.execution import Execution
from ._periodic import counting, times
from ._periodic import features as periodic
from ._periodic.columns import Column
from ._spec import presets
from ._spec.conventions import Layout, OddRule

__all__ = ["Periodic", "Sinusoidal", "with_features"]
public_module(__name__)

Frame = TypeVar("Frame")


class Periodic(Feature):
    """Sines and cosines of where a column's values lie in some periods, as `periodic` gives them.

    Parameters
    ----------
    column
        The name of a column, or that of a pandas index or one of its levels.
    periods
        One period, or a list. For numbers, these are numbers. For times, they are durations or
        "minute", "hour", "day", "week", "month", "quarter" and "year", which follow the wall clock.
    harmonics
        How many multiples of each period's frequency to use: a count, or one for each period.
    origin
        Where the phase is zero: 0, or 1970-01-01, by default. Named periods ignore it.
    tz
        The zone whose wall clock the named periods follow; by default, that of the values.
    missing
        What a null, NaN or NaT gives: the engine's own "null", "zero", or "raise" for an error.
    prefix
        Starts each new column's name, in place of `column`.

    Examples
    --------
    >>> Periodic("when", ["day", "week"], harmonics=[1, 1]).names
    ('when_day_sin1', 'when_day_cos1', 'when_week_sin1', 'when_week_cos1')
    """

    __slots__ = ()
    _settings: periodic.Settings

    @public
    def __init__(
        self,
        column: str | int,
        periods: Any,
        *,
        harmonics: Any = 1,
        origin: Any = None,
        tz: Any = None,
        missing: Literal["null", "zero", "raise"] = "null",
        prefix: str | None = None,
    ) -> None:
        filling = MISSING[checks.choice("missing", missing, MISSING)]
        settings = periodic.Settings.parse(periods, harmonics, origin, filling, tz)
        if len(set(settings.suffixes)) < settings.width:
            raise ValueError(f"periods is {checks.brief(periods)}; name each only once")
        arguments = {"column": column, "periods": periods, "harmonics": harmonics, "origin": origin}
        arguments |= {"tz": tz, "missing": missing, "prefix": prefix}
        super().__init__(arguments, settings, settings.suffixes)

    def _prepare(self, column: Column) -> Prepared:
        return periodic.prepare(self._label, column, self._settings)

    def _needs_own_zone(self) -> bool:
        return self._settings.follows_wall_clock and self._settings.tz is None


class Sinusoidal(Feature):
    """The sinusoidal encoding of a column of numbers, durations or dates.

    Parameters
    ----------
    column
        The name of a column, or that of a pandas index or one of its levels.
    dim
        The number of columns to add.
    unit
        What dates and durations count in: "W", "D", "h", "m", "s", "ms", "us" or "ns".
    origin
        The date that counts as 0; 1970-01-01 by default. Dates with a zone are read in UTC.
    missing
        What a null, NaN or NaT gives: the engine's own "null", "zero", or "raise" for an error.
    prefix
        Starts each new column's name, in place of `column`.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to its frequencies or to the order of its
        channels. `sinpe_fast.table` explains each.

    Examples
    --------
    >>> Sinusoidal("gap", 4).names
    ('gap_sin0', 'gap_cos0', 'gap_sin1', 'gap_cos1')
    """

    __slots__ = ()
    _settings: counting.Settings

    @public
    def __init__(
        self,
        column: str | int,
        dim: int,
        *,
        unit: str = "s",
        origin: Any = None,
        missing: Literal["null", "zero", "raise"] = "null",
        prefix: str | None = None,
        preset: str | None = None,
        base: float | None = None,
        layout: Layout | None = None,
        freq_shift: float | None = None,
        odd: OddRule | None = None,
        scale: float | None = None,
        frequencies: ArrayLike | None = None,
    ) -> None:
        convention = presets.find(preset).override(
            base, layout, freq_shift, odd, scale, frequencies
        )
        filling = MISSING[checks.choice("missing", missing, MISSING)]
        if isinstance(origin, str) and origin.lower() in ("now", "today"):
            raise ValueError(
                f"origin is {origin!r}, which each worker would read anew; pass a date"
            )
        settings = counting.Settings.parse(convention, dim, unit, origin, filling)
        arguments = {"column": column, "dim": settings.dim, "unit": unit, "origin": origin}
        arguments |= {"missing": missing, "prefix": prefix, **convention.keywords()}
        super().__init__(arguments, settings, settings.suffixes)

    def _prepare(self, column: Column) -> Prepared:
        if self._settings.origin is not None and column.kind not in (times.DATES, None):
            raise TypeError(
                f"{self._label} holds {column.kind}, which count from 0; leave origin out"
            )
        return counting.prepare(self._label, column, self._settings)


def _engine_of(frame: object) -> str:
    """Return the name of a frame's adapter. No engine is imported to find out."""
    pyarrow = sys.modules.get("pyarrow")
    if dependencies.is_pandas_dataframe(frame):
        return "pandas"
    if dependencies.is_polars_dataframe(frame) or dependencies.is_polars_lazyframe(frame):
        return "polars"
    if pyarrow and isinstance(
        frame, pyarrow.Table | pyarrow.RecordBatch | pyarrow.RecordBatchReader
    ):
        return "arrow"
    if dependencies.is_dask_dataframe(frame):
        return "dask"
    if dependencies.is_duckdb_relation(frame):
        return "duckdb"
    if dependencies.is_pyspark_dataframe(frame) or dependencies.is_pyspark_connect_dataframe(frame):
        return "spark"
    raise TypeError(
        f"frame is a {type(frame).__module__}.{type(frame).__name__}; pass a pandas, Polars, Dask "
        "or Spark frame, an Arrow table, batch or reader, or a DuckDB relation. For one column or "
        "an array, call periodic or encode"
    )


@public
def with_features(
    frame: Frame,
    *features: Periodic | Sinusoidal,
    dtype: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Frame:
    """Return a frame of the same kind, with each of the `features` after its own columns.

    The input is not changed. A lazy frame stays lazy: its schema is checked, and no row is read.

    Parameters
    ----------
    frame
        A pandas, Polars, Dask or Spark frame, an Arrow table, batch or reader, or a relation
        of DuckDB.
    dtype
        float32 (the default) or float64; also float16, except in DuckDB and Spark.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.
    """
    if not features or not all(isinstance(feature, Feature) for feature in features):
        raise TypeError(
            f"features is {checks.brief(features)}; pass one or more of frames.Periodic and "
            "frames.Sinusoidal, each as an argument of its own"
        )
    element, execution = dtypes.parse(dtype), Execution.parse(backend, threads)
    if element.code == contract.BFLOAT16:
        raise ValueError("no data frame has the dtype bfloat16; use float32 or float16")
    again = functools.partial(
        _on_batch, features, dtype=element.dtype.name, backend=backend, threads=threads
    )
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return cast(Frame, nw.from_native(again(frame.to_native())))
    adapter = importlib.import_module(f"sinpe_fast._frames.{_engine_of(frame)}")
    extended: Frame = adapter.extend(frame, Request(features, element, execution, again))
    return extended


def _on_batch(features: tuple[Periodic | Sinusoidal, ...], frame: Frame, **keywords: Any) -> Frame:
    """Pickled graphs name this, so its arguments are a stored format."""
    return with_features(frame, *features, **keywords)
