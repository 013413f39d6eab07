"""Add features to a pandas, Polars, Arrow, Dask, DuckDB or Spark frame."""

from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from numpy.typing import ArrayLike

from . import _compat
from ._columns.epochs import Epoch
from ._columns.gaps import Missing
from ._encodings.public import public, public_module
from ._features import stored
from ._features.periodic import PeriodicSettings
from ._features.sinusoidal import SinusoidalSettings
from ._frames import engines
from ._frames.core import Feature, Request
from ._inputs import checks
from ._interop import extras
from ._spec import presets
from ._spec.conventions import Layout, OddRule

if TYPE_CHECKING:
    import polars as pl

__all__ = ["Periodic", "Sinusoidal", "with_features"]
public_module(__name__)
_compat.keep_names(__name__)

Frame = TypeVar("Frame")


class _Feature(Feature):
    """What a feature offers beyond the core, which knows no engine."""

    __slots__ = ()

    def expr(self, values: "pl.Expr | None" = None) -> "pl.Expr":
        """Return a Polars expression for the feature's columns, in float32 and under its `names`.

        It is elementwise, and takes no lists.

        Parameters
        ----------
        values
            An expression to encode in place of the feature's column.
        """
        extras.check_version("polars")
        from ._frames import polars

        return polars.expression(self, values)


class Periodic(_Feature):
    """Sines and cosines of where a column's values lie in some periods, as `periodic` gives them.

    Parameters
    ----------
    column
        The name of a column, or that of a pandas index or one of its levels.
    periods, harmonics, origin, tz, assume_utc
        The periods, such as 24, "15min" or "day", how many harmonics each has, where the phase
        is zero, and the wall clock to follow. `sinpe_fast.periodic` explains each.
    epoch
        Read numbers as Unix times, which count "D", "s", "ms", "us" or "ns" from 1970-01-01 in UTC.
    missing
        What a null, NaN or NaT gives: the engine's own "null", "zero", or "raise" for an error.
    prefix
        Starts each new column's name, in place of `column`.
    into
        The name of one column that holds each row's features as a vector, in place of many.

    Examples
    --------
    >>> Periodic("when", ["day", "week"], harmonics=[1, 1]).names
    ('when_day_sin1', 'when_day_cos1', 'when_week_sin1', 'when_week_cos1')
    """

    __slots__ = ()

    @public
    def __init__(
        self,
        column: str | int,
        periods: Any,
        *,
        harmonics: Any = 1,
        origin: Any = None,
        tz: Any = None,
        assume_utc: bool = False,
        epoch: Epoch | None = None,
        missing: Literal["null", "zero", "raise"] = "null",
        prefix: str | None = None,
        into: str | None = None,
    ) -> None:
        gaps = Missing.parse(missing, "null", in_rows=True)
        start = stored.origin(origin) if self._is_stored else origin
        settings = PeriodicSettings.parse(gaps, periods, harmonics, start, tz, assume_utc, epoch)
        settings.check_distinct()
        if not self._is_stored:
            settings.check_tz_is_used()
        own = {"periods": periods, "harmonics": harmonics, "origin": origin, "tz": tz}
        super().__init__(
            column,
            prefix,
            into,
            settings,
            **own,
            assume_utc=assume_utc,
            epoch=epoch,
            missing=missing,
        )


class Sinusoidal(_Feature):
    """The sinusoidal encoding of a column of numbers, durations or dates.

    Parameters
    ----------
    column
        The name of a column, or that of a pandas index or one of its levels.
    dim
        The number of features.
    unit
        What dates and durations count in: "W", "D", "h", "min", "s", "ms", "us" or "ns".
        Numbers are encoded as they are, so for those any other than the default is refused.
    origin
        The date that counts as 0; 1970-01-01 by default. It has a time zone exactly if the
        column has one.
    epoch
        Read numbers as Unix times, which count "D", "s", "ms", "us" or "ns" from 1970-01-01 in UTC.
    missing
        What a null, NaN or NaT gives: the engine's own "null", "zero", or "raise" for an error.
    prefix
        Starts each new column's name, in place of `column`.
    into
        The name of one column that holds each row's features as a vector, in place of many.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.

    Examples
    --------
    >>> Sinusoidal("gap", 4).names
    ('gap_sin0', 'gap_cos0', 'gap_sin1', 'gap_cos1')
    """

    __slots__ = ()

    @public
    def __init__(
        self,
        column: str | int,
        dim: int,
        *,
        unit: str = "s",
        origin: Any = None,
        epoch: Epoch | None = None,
        missing: Literal["null", "zero", "raise"] = "null",
        prefix: str | None = None,
        into: str | None = None,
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
        gaps = Missing.parse(missing, "null", in_rows=True)
        start = stored.origin(origin) if self._is_stored else origin
        settings = SinusoidalSettings.parse(gaps, convention, dim, unit, start, epoch)
        if self._is_stored:
            settings = settings.unchecked(settings.origin)
        own = {"dim": settings.width, "unit": unit, "origin": origin, "epoch": epoch}
        super().__init__(
            column, prefix, into, settings, **own, missing=missing, **convention.keywords()
        )


@public
def with_features(
    frame: Frame,
    *features: Periodic | Sinusoidal,
    dtype: Any = None,
    backend: str | None = None,
    threads: int | None = None,
    connection: Any = None,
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
    connection
        The DuckDB connection that made the relation. DuckDB 2 finds it by itself.
    """
    if not features or not all(isinstance(feature, Feature) for feature in features):
        raise TypeError(
            f"features is {checks.brief(features)}; pass one or more of frames.Periodic and "
            "frames.Sinusoidal, each as an argument of its own"
        )
    request = Request.parse(features, dtype, backend, threads)._replace(connection=connection)
    return cast(Frame, engines.extend(frame, request))
