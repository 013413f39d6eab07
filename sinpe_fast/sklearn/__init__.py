"""A scikit-learn transformer. It needs the `sklearn` extra."""

from typing import Any, Self

import numpy as np

from .._backends import contract
from .._backends.contract import Array
from .._backends.float_mode import in_standard_mode
from .._encodings.keywords import Options, Parser, TableOptions
from .._encodings.public import documented
from .._engine import memory
from .._engine.fill import check_positions, fill
from .._engine.threads import Request
from .._inputs import checks, dtypes, extras
from .._spec import conventions

extras.require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, TransformerMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

from . import _columns  # noqa: E402

__all__ = ["SinusoidalEncoder"]

_parse = Parser("SinusoidalEncoder", TableOptions)


@documented
class SinusoidalEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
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
    """

    kinds_: list[str]
    origins_: list[Any]

    def __init__(
        self,
        dim: int = 16,
        *,
        unit: str = "s",
        origin: Any = None,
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
        checks.choice("unit", self.unit, _columns.UNITS)
        options = _parse.parse({key: getattr(self, key) for key in TableOptions.__annotations__})
        return options, conventions.sinusoid(options.convention, checks.size("dim", self.dim, 1))

    def _given_origin(self) -> Any:
        if self.origin is None:
            return None
        try:
            origin = _columns.as_time(self.origin)
            if isinstance(origin, np.datetime64) and not np.isnat(origin):
                return origin
        except (TypeError, ValueError):
            pass
        raise ValueError(f"origin must be a date, such as '2024-01-31'; got {self.origin!r}")

    def _names(self) -> list[str]:
        default = (f"x{i}" for i in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", default))

    def _read(self, X: Any, *, reset: bool) -> list[Array]:
        columns = _columns.split(X, self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return _columns.convert(columns, self._names())

    def _positions(
        self, columns: list[Array], sinusoid: conventions.Sinusoid, request: Request
    ) -> list[Array]:
        counted = []
        for name, column, kind, origin in zip(
            self._names(), columns, self.kinds_, self.origins_, strict=True
        ):
            if _columns.kind(column) != kind:
                raise TypeError(
                    f"column {name!r} holds {_columns.kind(column)}, but held {kind} in fit; "
                    "convert it, or fit again"
                )
            counted.append(_columns.count(name, column, origin, self.unit))
            check_positions(f"column {name!r}, row", counted[-1], sinusoid.limits, request)
        return counted

    @in_standard_mode
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the columns, and learn the origin of each column of dates."""
        (options, sinusoid), origin = self._prepare(), self._given_origin()
        columns = self._read(X, reset=True)
        self.kinds_ = [_columns.kind(column) for column in columns]
        self.origins_ = [
            None if kind != "dates" else column.min() if origin is None else origin
            for column, kind in zip(columns, self.kinds_, strict=True)
        ]
        self._positions(columns, sinusoid, options.request)
        return self

    @in_standard_mode
    def transform(self, X: Any) -> Array:
        """Return the features, with each column's `dim` side by side."""
        check_is_fitted(self, "origins_")
        (element, _, request, _), sinusoid = self._prepare()
        columns = self._positions(self._read(X, reset=False), sinusoid, request)
        features = memory.allocate((len(columns[0]), len(columns), sinusoid.dim), element.dtype)
        for i, positions in enumerate(columns):
            fill(features[:, i], positions, sinusoid, request)
        return features.reshape(len(features), -1)

    @in_standard_mode
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names such as `age_sin0` and `age_cos0`."""
        check_is_fitted(self, "origins_")
        names = self._names() if input_features is None else list(input_features)
        if hasattr(self, "feature_names_in_") and names != self._names():
            raise ValueError(f"input_features is not equal to feature_names_in_: got {names}")
        if len(names) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(names)}"
            )
        _, sinusoid = self._prepare()
        suffixes = ["zero"] * sinusoid.dim
        slices = contract.channel_slices(sinusoid.width, sinusoid.layout)
        for function, channels in zip(("sin", "cos"), slices, strict=True):
            suffixes[channels] = [f"{function}{k}" for k in range(len(suffixes[channels]))]
        return np.array([f"{name}_{suffix}" for name in names for suffix in suffixes], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = [dtypes.parse(self.dtype or "float32").dtype.name]
        return tags
