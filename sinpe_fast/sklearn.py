"""scikit-learn transformers. They need the `sklearn` extra."""

from typing import Any, Literal, Self

import numpy as np

from ._backends import contract
from ._backends.contract import Array
from ._encodings.public import public_module
from ._engine import memory
from ._engine.fill import check_positions
from ._inputs import checks, dtypes
from ._interop import extras
from ._interop.float_mode import in_standard_mode
from ._periodic import features, gaps, times
from ._periodic.columns import Column
from ._spec import conventions, presets
from ._spec.conventions import Sinusoid

with extras.needing("sklearn"):
    from ._sklearn import columns, counting
    from ._sklearn.base import ColumnEncoder

__all__ = ["PeriodicEncoder", "SinusoidalEncoder"]
public_module(__name__)


class PeriodicEncoder(ColumnEncoder):
    """Turns each column of numbers or times into periodic features, as `sinpe_fast.periodic` does.

    It learns nothing from the values, so a period is never taken from the data.

    Parameters
    ----------
    periods
        One period, or a list. For numbers, these are numbers. For times, they are durations or
        "minute", "hour", "day", "week", "month", "quarter" and "year", which follow the wall clock.
    harmonics
        How many multiples of each period's frequency to use: a count, or one for each period.
    origin
        Where the phase is zero: 0, or 1970-01-01, by default. Named periods ignore it.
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
    """

    def __init__(
        self,
        periods: Any,
        *,
        harmonics: Any = 1,
        origin: Any = None,
        missing: Literal["raise", "nan", "zero"] = "raise",
        dtype: Any = "float32",
        backend: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.periods = periods
        self.harmonics = harmonics
        self.origin = origin
        self.missing = missing
        self.dtype = dtype
        self.backend = backend
        self.threads = threads

    def _settings(self) -> features.Settings:
        return features.Settings.parse(self.periods, self.harmonics, self.origin, self.missing)

    @in_standard_mode
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the settings and the columns, and note each column's kind."""
        settings = self._settings()
        if len({period.label for period in settings.periods}) < len(settings.periods):
            raise ValueError(f"periods is {checks.brief(self.periods)}; name each only once")
        with self._fitting(X) as read:
            for name, column in read:
                features.prepare(name, column, settings)
        return self

    @in_standard_mode
    def transform(self, X: Any) -> Array:
        """Return the features, with each column's side by side."""
        read, settings = self._read_as_in_fit(X), self._settings()
        writers = [features.prepare(name, column, settings) for name, column in read]
        shape = len(read[0][1].values), len(read), settings.width
        result = memory.allocate(shape, dtypes.parse(self.dtype).dtype)
        for i, writer in enumerate(writers):
            writer.fill(result[:, i], self._execution())
        return result.reshape(len(result), -1)

    @in_standard_mode
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names such as `when_day_sin1`, `when_12h_cos2` and `angle_360_sin1`."""
        suffixes = [
            f"{period.label}_{function}{harmonic}"
            for period in self._settings().periods
            for harmonic in range(1, period.harmonics + 1)
            for function in ("sin", "cos")
        ]
        return self._feature_names(input_features, suffixes)


class SinusoidalEncoder(ColumnEncoder):
    """Turns each numeric, datetime or timedelta column into `dim` sinusoidal features.

    Parameters
    ----------
    dim
        The number of features for each column.
    unit
        What dates and durations count in: "W", "D", "h", "m", "s", "ms", "us" or "ns".
    origin
        The date that counts as 0; by default, each column's earliest in `fit`. Dates with a
        time zone are read in UTC. Durations count from zero, and numbers stand as they are.
    missing
        For NaN, NaT, None and nulls: "raise", or fill the features with "nan" or "zero".
    dtype
        float32 (the default), float64, float16 or bfloat16.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to its frequencies or to the order of its
        channels. `sinpe_fast.table` explains each.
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

    def _sinusoid(self) -> Sinusoid:
        if isinstance(self.unit, str) and self.unit in ("M", "Y", "Q", "month", "year"):
            raise ValueError(
                f"unknown unit {self.unit!r}: months and years vary in length. For their cycles, "
                "use PeriodicEncoder(['month', 'year']); to count time, use unit='D'"
            )
        checks.choice("unit", self.unit, counting.UNITS)
        checks.choice("missing", self.missing, gaps.FILLERS)
        convention = presets.find(self.preset).override(
            self.base, self.layout, self.freq_shift, self.odd, self.scale, self.frequencies
        )
        return conventions.sinusoid(convention, checks.size("dim", self.dim, 1))

    def _read_column(self, name: str, values: Any) -> Column:
        if isinstance(values, np.ndarray) and str(values.dtype) == "timedelta64":  # with no unit
            values = values.astype(f"m8[{self.unit}]")
        return columns.read(name, values, takes_text=True)

    def _counts(
        self, name: str, column: Column, origin: np.datetime64 | None, sinusoid: Sinusoid
    ) -> tuple[counting.Counts, Array | None]:
        """Return a column's checked positions, and which rows are missing if any is."""
        if column.kind == times.TIMES_OF_DAY:
            raise TypeError(f"{name} holds times of day; use PeriodicEncoder('day')")
        _, has_missing = gaps.survey(name, column, self.missing)
        values, absent = column.values, column.missing() if has_missing else None
        if absent is not None and absent.all():
            return counting.Counts(np.zeros(len(values))), absent
        if absent is not None:
            values = np.where(absent, values[absent.argmin()], values)
        if column.kind == times.NUMBERS:
            counts = counting.of_numbers(name, values)
        else:
            counts = counting.count(name, values, origin, self.unit)
        check_positions(f"{name}, row", counts.near, sinusoid.limits, self._execution())
        return counts, absent

    @in_standard_mode
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the columns, and learn the origin of each column of dates."""
        sinusoid, given = self._sinusoid(), counting.as_origin(self.origin)
        with self._fitting(X) as read:
            self.origins_ = []
            for name, column in read:
                if column.kind is None:
                    gaps.survey(name, column, self.missing)  # its refusal names the row
                    raise ValueError(f"{name} has no value to learn from; drop it, or fit on more")
                origin = given if column.kind == times.DATES else None
                if column.kind == times.DATES and origin is None:
                    origin = column.values[~column.missing()].min()
                self._counts(name, column, origin, sinusoid)
                self.origins_.append(origin)
        return self

    @in_standard_mode
    def transform(self, X: Any) -> Array:
        """Return the features, with each column's `dim` side by side."""
        read, sinusoid = self._read_as_in_fit(X), self._sinusoid()
        counted = [
            self._counts(name, column, origin, sinusoid)
            for (name, column), origin in zip(read, self.origins_, strict=True)
        ]
        result = memory.allocate(
            (len(read[0][1].values), len(read), sinusoid.dim), dtypes.parse(self.dtype).dtype
        )
        for i, (counts, absent) in enumerate(counted):
            counting.encode(result[:, i], counts, sinusoid, self._execution())
            if absent is not None:
                result[absent, i] = gaps.FILLERS[self.missing]
        return result.reshape(len(result), -1)

    @in_standard_mode
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names such as `age_sin0` and `age_cos0`."""
        sinusoid = self._sinusoid()
        suffixes = ["zero"] * sinusoid.dim
        slices = contract.channel_slices(sinusoid.width, sinusoid.layout)
        for function, channels in zip(("sin", "cos"), slices, strict=True):
            suffixes[channels] = [f"{function}{k}" for k in range(len(suffixes[channels]))]
        return self._feature_names(input_features, suffixes)
