"""scikit-learn transformers. They need the `sklearn` extra."""

import warnings
from typing import Any, Literal, Self

import numpy as np

from . import _compat
from ._backends.contract import Array
from ._columns import gaps, times, zones
from ._columns.values import Column
from ._encodings.public import public_module
from ._features.periodic import PeriodicSettings
from ._features.sinusoidal import SinusoidalSettings
from ._interop import extras
from ._interop.float_mode import in_standard_mode
from ._spec import presets

with extras.needing("sklearn"):
    import sklearn  # noqa: F401

    extras.check_version("scikit-learn", "sklearn")
    from ._sklearn import columns
    from ._sklearn.base import ColumnEncoder

__all__ = ["PeriodicEncoder", "SinusoidalEncoder"]


class PeriodicEncoder(ColumnEncoder):
    """Turns each column of numbers or times into periodic features, as `sinpe_fast.periodic` does.

    It learns nothing from the values, so a period is never taken from the data.

    Parameters
    ----------
    periods, harmonics, origin, tz, assume_utc
        The periods, such as 24, "15min" or "day", how many harmonics each has, where the phase
        is zero, and the wall clock to follow. `sinpe_fast.periodic` explains each.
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
        For each column, the name of its zone or None. Without `tz`, `transform` warns of another.
    """

    def __init__(
        self,
        periods: Any,
        *,
        harmonics: Any = 1,
        origin: Any = None,
        tz: Any = None,
        assume_utc: bool = False,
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
        self.missing = missing
        self.dtype = dtype
        self.backend = backend
        self.threads = threads

    def _settings(self) -> PeriodicSettings:
        missing = gaps.Missing.parse(self.missing, in_rows=True)
        return PeriodicSettings.parse(
            missing, self.periods, self.harmonics, self.origin, self.tz, self.assume_utc
        )

    def _read_column(self, name: str, values: Any) -> Column:
        column = columns.read(name, values, takes_text=False)
        return column.in_utc() if self.assume_utc else column  # before it is compared with fit's

    @in_standard_mode
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the settings and the columns, and note each column's kind."""
        settings = self._settings()
        settings.check_distinct()
        settings.warn_of_unused_tz()
        with self._fitting(X) as read:
            for name, column in read:
                settings.prepare(name, column)
            self.zones_ = [zones.name(column.zone) for _, column in read]
        return self

    def _warn_of_other_zones(self, read: list[tuple[str, Column]]) -> None:
        for (name, column), fitted in zip(read, getattr(self, "zones_", ()), strict=False):
            found = zones.name(column.zone)
            if not fitted or not found or found == fitted:
                continue
            # A batch of dates with offsets may lie on one side of a clock change, or on both.
            if zones.MIXED in (found, fitted) and (found[0] in "+-" or fitted[0] in "+-"):
                continue
            cure = "the zone's name as tz" if fitted == zones.MIXED else f"tz={fitted!r}"
            warnings.warn(
                f"{name} has the time zone {found}, but had {fitted} in fit, so its features "
                f"follow another wall clock; pass {cure} to the encoder, or convert the column",
                UserWarning,
                stacklevel=5,  # past our wrapper and that of set_output
            )

    @in_standard_mode
    def transform(self, X: Any) -> Array:
        """Return the features, with each column's side by side."""
        read, settings = self._read_as_in_fit(X), self._settings()
        if settings.follows_own_zone:
            self._warn_of_other_zones(read)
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
    origin
        The date that counts as 0; by default, each column's earliest in `fit`. Dates with a
        time zone are read in UTC. Durations count from zero, and numbers stand as they are.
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
        For each column, its origin if it holds dates, else None.
    zoned_
        For each column, whether it has a time zone. `transform` refuses the other sort.
    """

    origins_: list[np.datetime64 | None]

    def __init__(
        self,
        dim: int = 16,
        *,
        unit: str = "s",
        origin: Any = None,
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

    def _settings(self) -> SinusoidalSettings:
        convention = presets.find(self.preset).override(
            self.base, self.layout, self.freq_shift, self.odd, self.scale, self.frequencies
        )
        missing = gaps.Missing.parse(self.missing, in_rows=True)
        origin = columns.of_word(self.origin)
        return SinusoidalSettings.parse(missing, convention, self.dim, self.unit, origin)

    def _read_column(self, name: str, values: Any) -> Column:
        if isinstance(values, np.ndarray) and str(values.dtype) == "timedelta64":  # with no unit
            values = values.astype(f"m8[{self._settings().unit}]")
        return columns.read(name, values, takes_text=True)

    @in_standard_mode
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the columns, and learn the origin of each column of dates."""
        settings = self._settings()
        with self._fitting(X) as read:
            self.origins_ = []
            for name, column in read:
                if column.kind is None:
                    gaps.survey(name, column, settings.missing)  # its refusal names the row
                    raise ValueError(f"{name} has no value to learn from; drop it, or fit on more")
                origin = settings.origin if column.kind == times.DATES else None
                if column.kind == times.DATES and origin is None:
                    origin = column.values[~column.missing()].min()
                settings._replace(origin=origin).prepare(name, column)
                self.origins_.append(origin)
        return self

    @in_standard_mode
    def transform(self, X: Any) -> Array:
        """Return the features, with each column's `dim` side by side."""
        read, settings = self._read_as_in_fit(X), self._settings()
        prepared = [
            settings._replace(origin=origin).prepare(name, column)
            for (name, column), origin in zip(read, self.origins_, strict=True)
        ]
        return self._side_by_side(prepared, len(read[0][1].values), settings.width)


public_module(__name__)
_compat.keep_names(__name__)
