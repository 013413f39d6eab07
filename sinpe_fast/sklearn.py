"""scikit-learn transformers. They need the `sklearn` extra."""

from typing import Any, Literal, Self

import numpy as np

from ._backends import contract
from ._backends.contract import Array
from ._encodings.keywords import DtypeOptions, Options, Parser, TableOptions
from ._encodings.public import documented
from ._engine import memory
from ._engine.fill import check_positions
from ._engine.threads import Request
from ._inputs import checks
from ._interop import extras
from ._interop.float_mode import in_standard_mode
from ._periodic import features as periodic
from ._periodic import gaps, times
from ._periodic.columns import Column
from ._spec import conventions

extras.require("sklearn", "sklearn")

from ._sklearn import columns as _columns  # noqa: E402
from ._sklearn import counting as _counting
from ._sklearn.base import ColumnEncoder  # noqa: E402

__all__ = ["PeriodicEncoder", "SinusoidalEncoder"]

_sinusoid_options = Parser("SinusoidalEncoder", TableOptions)
_periodic_options = Parser("PeriodicEncoder", DtypeOptions)


@documented
class PeriodicEncoder(ColumnEncoder):
    """Turns each column of numbers or times into periodic features, as `sinpe_fast.periodic` does.

    It learns nothing from the values, so a period is never taken from the data.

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

    def _prepare(self) -> tuple[Options, periodic.Settings]:
        keywords = {key: getattr(self, key) for key in DtypeOptions.__annotations__}
        settings = periodic.Settings.parse(self.periods, self.harmonics, self.origin, self.missing)
        return _periodic_options.parse(keywords), settings

    @in_standard_mode
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the settings and the columns, and note each column's kind."""
        _, settings = self._prepare()
        if len({period.label for period in settings.periods}) < len(settings.periods):
            raise ValueError(f"periods is {checks.brief(self.periods)}; name each only once")
        with self._fitting(X) as read:
            for name, column in read:
                periodic.prepare(name, column, settings)
        return self

    @in_standard_mode
    def transform(self, X: Any) -> Array:
        """Return the features, with each column's side by side."""
        read, ((element, _, request, _), settings) = self._read_as_in_fit(X), self._prepare()
        writers = [periodic.prepare(name, column, settings) for name, column in read]
        shape = len(read[0][1].values), len(read), settings.width
        features = memory.allocate(shape, element.dtype)
        for i, write in enumerate(writers):
            write(features[:, i], request)
        return features.reshape(len(features), -1)

    @in_standard_mode
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names such as `when_day_sin1`, `when_12h_cos2` and `angle_360_sin1`."""
        suffixes = [
            f"{period.label}_{function}{harmonic}"
            for period in self._prepare()[1].periods
            for harmonic in range(1, period.harmonics + 1)
            for function in ("sin", "cos")
        ]
        return self._feature_names(input_features, suffixes)


@documented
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

    Attributes
    ----------
    kinds_
        For each column, "numbers", "dates" or "durations".
    origins_
        For each column, its origin if it holds dates, else None.
    zoned_
        For each column, whether it has a time zone. `transform` refuses the other sort.
    """

    origins_: list[Any]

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

    def _prepare(self) -> tuple[Options, conventions.Sinusoid]:
        if isinstance(self.unit, str) and self.unit in ("M", "Y", "Q", "month", "year"):
            raise ValueError(
                f"unknown unit {self.unit!r}: months and years vary in length. For their cycles, "
                "use PeriodicEncoder(['month', 'year']); to count time, use unit='D'"
            )
        checks.choice("unit", self.unit, _counting.UNITS)
        checks.choice("missing", self.missing, gaps.FILLERS)
        keywords = {key: getattr(self, key) for key in TableOptions.__annotations__}
        options = _sinusoid_options.parse(keywords)
        return options, conventions.sinusoid(options.convention, checks.size("dim", self.dim, 1))

    def _read_column(self, name: str, values: Any) -> Column:
        if isinstance(values, np.ndarray) and str(values.dtype) == "timedelta64":  # with no unit
            values = values.astype(f"m8[{self.unit}]")
        return _columns.read(name, values, takes_text=True)

    def _counts(
        self,
        name: str,
        column: Column,
        origin: Any,
        sinusoid: conventions.Sinusoid,
        request: Request,
    ) -> tuple[_counting.Counts, Array | None]:
        """Return a column's checked positions, and which rows are missing if any is."""
        if column.kind == times.TIMES_OF_DAY:
            raise TypeError(f"{name} holds times of day; use PeriodicEncoder('day')")
        _, has_missing = gaps.survey(name, column, self.missing)
        values, absent = column.values, column.missing() if has_missing else None
        if absent is not None and absent.all():
            return _counting.Counts(np.zeros(len(values))), absent
        if absent is not None:
            values = np.where(absent, values[absent.argmin()], values)
        if column.kind == times.NUMBERS:
            counts = _counting.of_numbers(name, values)
        else:
            counts = _counting.count(name, values, origin, self.unit)
        check_positions(f"{name}, row", counts.near, sinusoid.limits, request)
        return counts, absent

    @in_standard_mode
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the columns, and learn the origin of each column of dates."""
        (options, sinusoid), given = self._prepare(), _counting.as_origin(self.origin)
        with self._fitting(X) as read:
            self.origins_ = []
            for name, column in read:
                if column.kind is None:
                    gaps.survey(name, column, self.missing)  # its refusal names the row
                    raise ValueError(f"{name} has no value to learn from; drop it, or fit on more")
                origin = given if column.kind == times.DATES else None
                if column.kind == times.DATES and origin is None:
                    origin = column.values[~column.missing()].min()
                self._counts(name, column, origin, sinusoid, options.request)
                self.origins_.append(origin)
        return self

    @in_standard_mode
    def transform(self, X: Any) -> Array:
        """Return the features, with each column's `dim` side by side."""
        read, ((element, _, request, _), sinusoid) = self._read_as_in_fit(X), self._prepare()
        counted = [
            self._counts(name, column, origin, sinusoid, request)
            for (name, column), origin in zip(read, self.origins_, strict=True)
        ]
        features = memory.allocate((len(read[0][1].values), len(read), sinusoid.dim), element.dtype)
        for i, (counts, absent) in enumerate(counted):
            _counting.encode(features[:, i], counts, sinusoid, request)
            if absent is not None:
                features[absent, i] = gaps.FILLERS[self.missing]
        return features.reshape(len(features), -1)

    @in_standard_mode
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names such as `age_sin0` and `age_cos0`."""
        _, sinusoid = self._prepare()
        suffixes = ["zero"] * sinusoid.dim
        slices = contract.channel_slices(sinusoid.width, sinusoid.layout)
        for function, channels in zip(("sin", "cos"), slices, strict=True):
            suffixes[channels] = [f"{function}{k}" for k in range(len(suffixes[channels]))]
        return self._feature_names(input_features, suffixes)
