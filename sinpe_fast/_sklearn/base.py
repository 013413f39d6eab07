"""What the two encoders share: columns, their names, and their kinds from fit to transform."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._backends.contract import Array
from .._columns import libraries
from .._columns.values import Column
from .._compute.machine import memory
from .._features.kinds import CheckedColumn, FeatureSettings
from .._inputs import dtypes
from .._inputs.execution import Execution
from .._interop.float_mode import in_standard_mode
from . import columns


class ColumnEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    dtype: Any
    missing: str
    backend: str | None
    threads: int | None
    kinds_: list[str | None]
    zoned_: list[bool]

    def _names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{i}" for i in range(self.n_features_in_)]

    def _read(self, X: Any, *, reset: bool) -> Iterator[tuple[str, Column]]:
        parts = columns.split(X, self)
        # scikit-learn takes longer to find that the names are those of `fit` than we to compute.
        if reset or not hasattr(self, "feature_names_in_") or columns.names(X) != self._names():
            validate_data(self, X, reset=reset, skip_check_array=True)
        for name, part in zip(self._names(), parts, strict=True):
            yield (label := f"column {str(name)!r}"), self._read_column(label, part)

    def _read_column(self, name: str, values: Any) -> Column:
        return columns.read(name, values)

    def _settings(self) -> FeatureSettings:
        """Return the settings of a fitted encoder, which an earlier release may have accepted."""
        raise NotImplementedError

    @contextlib.contextmanager
    def _fitting(self, X: Any) -> Iterator[list[tuple[str, Column]]]:
        """Check the shared settings, and yield the columns. A failed fit changes nothing."""
        dtypes.parse(self.dtype)
        Execution.parse(self.backend, self.threads)
        before = dict(vars(self))
        try:
            read = [
                (name, c.as_nulls() if c.missing().all() else c)
                for name, c in self._read(X, reset=True)
            ]
            self.kinds_ = [column.kind for _, column in read]
            self.zoned_ = [column.zone is not None for _, column in read]
            yield read
        except BaseException:
            self.__dict__ = before
            raise

    def _read_as_in_fit(self, X: Any) -> list[tuple[str, Column]]:
        if not hasattr(self, "kinds_"):
            check_is_fitted(self, "kinds_")
        read = list(self._read(X, reset=False))
        for i, ((name, column), kind) in enumerate(zip(read, self.kinds_, strict=True)):
            is_zoned = column.zone is not None
            if column.kind != kind and kind is not None:
                found, fitted = column.kind, kind
            elif hasattr(self, "zoned_") and kind is not None and is_zoned != self.zoned_[i]:
                found, fitted = (
                    f"dates {'with' if z else 'without'} a time zone"
                    for z in (is_zoned, not is_zoned)
                )
            else:
                continue
            if not column.missing().all():  # a batch of nulls has whatever dtype it was given
                raise TypeError(
                    f"{name} holds {found}, but held {fitted} in fit; convert it, or fit again"
                )
            read[i] = name, column.as_nulls()
        return read

    def _side_by_side(self, prepared: Sequence[CheckedColumn], rows: int, width: int) -> Array:
        """Return each column's features. For `set_output`, a frame can adopt them as they lie."""
        element, execution = dtypes.parse(self.dtype), Execution.parse(self.backend, self.threads)
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        output = chosen or get_config()["transform_output"]
        if output == "polars":
            libraries.check_polars_holds(element.dtype)
        if output == "default":
            result = memory.allocate((rows, len(prepared) * width), element.dtype)
        else:
            result = memory.allocate((len(prepared) * width, rows), element.dtype).T
        for i, column in enumerate(prepared):
            column.fill(result[:, i * width : (i + 1) * width], execution)
        return result

    @in_standard_mode
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names such as `when_day_sin1` and `when_12h_cos2`, or `age_sin0`."""
        check_is_fitted(self, "kinds_")
        names = self._names() if input_features is None else list(input_features)
        if hasattr(self, "feature_names_in_") and names != self._names():
            raise ValueError(f"input_features is not equal to feature_names_in_: got {names}")
        if len(names) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(names)}"
            )
        suffixes = self._settings().suffixes
        return np.array([f"{name}_{suffix}" for name in names for suffix in suffixes], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "raise"
        with contextlib.suppress(ValueError, ImportError):  # `fit` reports a bad dtype
            tags.transformer_tags.preserves_dtype = [dtypes.parse(self.dtype).dtype.name]
        return tags
