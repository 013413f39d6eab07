"""scikit-learn transformers. They need the `sklearn` extra."""

from typing import Any, Literal, Self

import numpy as np

from ._backends.contract import Array
from ._columns import epochs, gaps, times
from ._columns.values import Column
from ._encodings.public import public_module
from ._features import stored
from ._features.periodic import PeriodicSettings
from ._features.sinusoidal import SinusoidalSettings
from ._features.spellings import parsed_once
from ._inputs.execution import Execution
from ._interop import extras
from ._interop.float_mode import in_standard_mode
from ._spec import presets

with extras.needing("sklearn"):
    import sklearn  # noqa: F401

    extras.check_version("scikit-learn", "sklearn")
    from ._sklearn import clocks, constant
    from ._sklearn.base import ColumnEncoder

__all__ = ["PeriodicEncoder", "SinusoidalEncoder"]


@parsed_once
def _periodic(missing: Any, *others: Any) -> PeriodicSettings:
    return PeriodicSettings.parse(gaps.Missing.parse(missing, in_rows=True), *others)


@parsed_once
def _sinusoidal(
    missing: Any, preset: Any, changes: tuple[Any, ...], *others: Any
) -> SinusoidalSettings:
    convention = presets.find(preset).override(*changes)
    return SinusoidalSettings.parse(gaps.Missing.parse(missing, in_rows=True), convention, *others)


class PeriodicEncoder(ColumnEncoder):
    """Turns each column of numbers or times into periodic features, as `sinpe_fast.periodic` does.

    It never takes a period from the data. Without `tz`, named periods follow the time zone that
    each column had in `fit`, whatever zone it has later. `fit` warns of a named period that is
    constant on its data, as "hour" is on hourly data: the hour of the day has the period "day".

    Parameters
    ----------
    periods, harmonics, origin, tz, assume_utc
        The periods, such as 24, "15min" or "day", how many harmonics each has, where the phase
        is zero, and the wall clock to follow. `sinpe_fast.periodic` explains each.
    epoch
        Read numbers as Unix times, which count "D", "s", "ms", "us" or "ns" from 1970-01-01 in UTC.
    missing
        For NaN, NaT, None and nulls: "raise", or fill the features with "nan" or "zero".
    dtype
        float32 (the default), float64, float16 or bfloat16.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.

    Attributes
    ----------
    kinds_
        For each column, "numbers", "dates", "durations" or "times of day"; None if all is null.
    zoned_
        For each column, whether it has a time zone. `transform` refuses the other sort.
    zones_
        For each column, the name of its zone, a tuple if it had several, or None. After several,
        or a fixed offset other than UTC, `transform` refuses a new one unless `tz` is given.
    """

    # An encoder that was stored before these parameters existed had these values in effect.
    tz: Any = None
    assume_utc: bool = False
    epoch: epochs.Epoch | None = None

    def __init__(
        self,
        periods: Any,
        *,
        harmonics: Any = 1,
        origin: Any = None,
        tz: Any = None,
        assume_utc: bool = False,
        epoch: epochs.Epoch | None = None,
        missing: Literal["raise", "nan", "zero"] = "raise",
        dtype: Any = "float32",
        backend: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.periods = periods
        self.harmonics = harmonics
        self.origin = origin
        self.tz = tz
        self.assume_utc = assume_utc
        self.epoch = epoch
        self.missing = missing
        self.dtype = dtype
        self.backend = backend
        self.threads = threads

    def _parse(self, origin: Any) -> PeriodicSettings:
        return _periodic(
            self.missing, self.periods, self.harmonics, origin, self.tz, self.assume_utc, self.epoch
        )

    def _settings(self) -> PeriodicSettings:
        return self._parse(stored.origin(self.origin))

    def _read_column(self, name: str, values: Any) -> Column:
        column = super()._read_column(name, values)
        return column.in_utc() if self.assume_utc else column  # before it is compared with fit's

    @in_standard_mode
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the settings and the columns, and note each column's kind and time zone."""
        settings = self._parse(self.origin)
        settings.check_distinct()
        settings.check_tz_is_used()
        with self._fitting(X) as read:
            for name, column in read:
                settings.prepare(name, column)
                constant.warn(settings, name, column, Execution.parse(self.backend, self.threads))
            self.zones_ = [clocks.seen(column) for _, column in read]
        return self

    @in_standard_mode
    def transform(self, X: Any) -> Array:
        """Return the features, with each column's side by side."""
        read, settings = self._read_as_in_fit(X), self._settings()
        if settings.follows_own_zone and hasattr(self, "zones_"):  # format 2 has none
            read = [
                (name, clocks.as_in_fit(name, column, fitted))
                for (name, column), fitted in zip(read, self.zones_, strict=True)
            ]
        prepared = [settings.prepare(name, column) for name, column in read]
        return self._side_by_side(prepared, len(read[0][1].values), settings.width)


class SinusoidalEncoder(ColumnEncoder):
    """Turns each numeric, datetime or timedelta column into `dim` sinusoidal features.

    Parameters
    ----------
    dim
        The number of features for each column.
    unit
        What dates and durations count in: "W", "D", "h", "min", "s", "ms", "us" or "ns".
        If all columns hold numbers, any other than the default is refused.
    origin
        The date that counts as 0; by default, each column's earliest in `fit`. It has a time zone
        exactly if the dates have one. Durations count from zero, and numbers stand as they are.
    epoch
        Read numbers as Unix times, which count "D", "s", "ms", "us" or "ns" from 1970-01-01 in UTC.
    missing
        For NaN, NaT, None and nulls: "raise", or fill the features with "nan" or "zero".
    dtype
        float32 (the default), float64, float16 or bfloat16.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.

    Attributes
    ----------
    kinds_
        For each column, "numbers", "dates" or "durations".
    origins_
        For each column, its origin if it holds dates or Unix times, else None.
    zoned_
        For each column, whether it has a time zone. `transform` refuses the other sort.
    """

    origins_: list[np.datetime64 | None]
    # An encoder that was stored before these parameters existed had these values in effect.
    missing: str = "raise"
    epoch: epochs.Epoch | None = None

    def __init__(
        self,
        dim: int = 16,
        *,
        unit: str = "s",
        origin: Any = None,
        epoch: epochs.Epoch | None = None,
        missing: Literal["raise", "nan", "zero"] = "raise",
        dtype: Any = "float32",
        preset: str | None = None,
        base: float | None = None,
        layout: str | None = None,
        freq_shift: float | None = None,
        odd: str | None = None,
        scale: float | None = None,
        frequencies: Any = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.dim = dim
        self.unit = unit
        self.origin = origin
        self.epoch = epoch
        self.missing = missing
        self.dtype = dtype
        self.preset = preset
        self.base = base
        self.layout = layout
        self.freq_shift = freq_shift
        self.odd = odd
        self.scale = scale
        self.frequencies = frequencies
        self.backend = backend
        self.threads = threads

    def _parse(self, origin: Any) -> SinusoidalSettings:
        changes = self.base, self.layout, self.freq_shift, self.odd, self.scale, self.frequencies
        return _sinusoidal(
            self.missing, self.preset, changes, self.dim, self.unit, origin, self.epoch
        )

    def _settings(self) -> SinusoidalSettings:
        return self._parse(None)  # `origins_` has taken the place of `origin`

    @in_standard_mode
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the columns, and learn the origin of each column of dates."""
        settings = self._parse(self.origin)
        with self._fitting(X) as read:
            dated = [(name, epochs.as_instants(name, c, settings.epoch)) for name, c in read]
            settings.check_use(dated)
            self.origins_ = []
            for (name, column), (_, given) in zip(dated, read, strict=True):
                if column.missing().all():
                    gaps.survey(name, column, settings.missing)  # its refusal names the row
                    raise ValueError(f"{name} has no value to learn from; drop it, or fit on more")
                origin = settings.origin if column.kind == times.DATES else None
                if column.kind == times.DATES and origin is None:
                    origin = column.values[~column.missing()].min()
                settings.unchecked(origin).prepare(name, given)
                self.origins_.append(origin)
        return self

    @in_standard_mode
    def transform(self, X: Any) -> Array:
        """Return the features, with each column's `dim` side by side."""
        read, settings = self._read_as_in_fit(X), self._settings()
        prepared = [
            settings.unchecked(origin).prepare(name, column)
            for (name, column), origin in zip(read, self.origins_, strict=True)
        ]
        return self._side_by_side(prepared, len(read[0][1].values), settings.width)


public_module(__name__)
