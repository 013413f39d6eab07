"""pandas frames."""

import difflib
import itertools
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_object_dtype

from .._backends.contract import Array
from .._caches import cached
from .._columns.times import is_missing
from .._inputs import checks
from . import lists
from .core import Feature, Request


def sources(frame: pd.DataFrame, request: Request) -> "list[pd.Series | pd.Index]":
    """Return each feature's column; or, if there is none of that name, a level of the index."""
    if frame.columns.nlevels > 1:
        raise ValueError("the frame's columns have several levels; flatten them to one first")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        for name in (feature.column for feature in request.features if feature.column not in frame):
            if not difflib.get_close_matches(str(name).lower(), map(str, frame.columns)):  # no typo
                cure = f"to read its index, name that with rename_axis({name!r})"
                raise ValueError(f"the frame has no column {name!r}; {cure}")
    return [
        frame[f.column] if place < len(frame.columns) else frame.index.get_level_values(f.column)
        for f, place in request.places(frame.columns.tolist() + levels)
    ]


def _of_flat(feature: Feature, request: Request, values: object, is_typed: bool) -> Array:
    """Return a matrix with a column for each new column. A null is NaN there, or None."""
    block, nulls = request.compute(feature, values, is_typed)
    if not feature._is_vector:
        return block
    # This is what `read_parquet` makes of lists. It fails on a stored Arrow type of lists.
    rows = np.fromiter(block, object, len(block))
    if nulls is not None:
        rows[nulls] = None
    return rows[:, None]


def _is_list(item: object) -> bool:
    return is_list_like(item) and hasattr(item, "__len__") and not isinstance(item, Mapping | Set)


def _holds_lists(objects: Array) -> bool:
    """Judge by the first value that is there."""
    return next((_is_list(item) for item in objects if not is_missing(item)), False)


def _elements(feature: Feature, rows: list[Any]) -> object:
    """Join lists and arrays without rounding, as NumPy would do to integers beside reals."""
    if any(getattr(row, "ndim", 1) > 1 for row in rows):
        raise lists.refuse_deeper(feature)
    dtypes = {row.dtype if type(row) is np.ndarray else np.dtype(object) for row in rows}
    if len(dtypes) == 1 and dtypes != {np.dtype(object)}:
        return np.concatenate(rows)
    items = [None if item is np.ma.masked else item for row in rows for item in row]
    samples = dict(zip(map(type, items), items, strict=True))
    if any(map(_is_list, samples.values())):
        raise lists.refuse_deeper(feature)
    if samples.keys() in ({int}, {float}):  # which are read quickly from a list
        return items
    return pd.Series(np.fromiter(items, object, len(items)), dtype=object, copy=False)


def _of_lists(feature: Feature, request: Request, objects: Array) -> Array:
    """Do as `_of_flat` for an object column of lists. Each list becomes an array."""
    present = np.fromiter(map(_is_list, objects), bool, len(objects))
    for place in np.flatnonzero(~present):
        if not is_missing(objects[place]):
            raise TypeError(
                f"{feature._label} holds lists, but row {place} is {checks.brief(objects[place])}; "
                "put a list or None in each row"
            )
    rows = objects[present].tolist()
    elements = _elements(feature, [row for row in rows if len(row)])
    with lists.counting_elements():
        flat = _of_flat(feature, request, elements, is_typed=False)
    ends = lists.offsets_of(np.fromiter(map(len, rows), np.int64, len(rows))).tolist()
    spans = list(itertools.starmap(slice, itertools.pairwise(ends)))
    added = np.full((flat.shape[1], len(objects)), None)
    for target, column in zip(added, flat.T, strict=True):
        target[present] = np.fromiter(map(column.__getitem__, spans), object, len(spans))
    return added.T


def _in_arrow(columns: list[Any], index: pd.Index) -> pd.DataFrame:
    arrays = map(pd.arrays.ArrowExtensionArray, columns)
    return pd.DataFrame(dict(enumerate(arrays)), index, copy=False)


def _columns(
    feature: Feature, request: Request, values: Any, index: pd.Index, for_dask: bool
) -> pd.DataFrame:
    is_typed = not len(index)  # Dask passes an empty frame to have its types checked
    dtype, needs_arrow = values.dtype, feature._is_vector and for_dask  # Dask makes objects text
    if needs_arrow or isinstance(dtype, pd.ArrowDtype):
        from . import arrow  # pandas needs pyarrow for nothing else

        if isinstance(dtype, pd.ArrowDtype) and arrow.holds_lists(dtype.pyarrow_dtype):
            source = values.array.__arrow_array__()
            return _in_arrow(arrow.feature_columns(feature, request, source), index)
        if needs_arrow:
            return _in_arrow(arrow.flat_columns(feature, request, values, is_typed), index)
    if is_object_dtype(dtype) and _holds_lists(objects := values.to_numpy()):
        added = _of_lists(feature, request, objects)
    else:
        added = _of_flat(feature, request, values, is_typed)
    return pd.DataFrame(added, index, dtype=added.dtype, copy=False)


@cached
def _text_labels(labels: tuple[str, ...], dtype: pd.StringDtype) -> pd.Index:
    return pd.Index(labels, dtype)


def _labels(own: pd.Index, names: list[str]) -> pd.Index:
    if isinstance(own.dtype, pd.StringDtype):  # making these takes as long as one row's features
        return _text_labels((*own.tolist(), *names), own.dtype).copy(own.name, deep=True)
    dtype = own.insert(len(own), names[0]).dtype  # as the first new label leaves it
    return pd.Index([*own, *names], dtype, name=own.name)


def extend(frame: pd.DataFrame, request: Request, for_dask: bool = False) -> pd.DataFrame:
    """Do as `assign`, which would copy each new column and take quadratic time over many."""
    pairs = zip(request.features, sources(frame, request), strict=True)
    added = [_columns(feature, request, values, frame.index, for_dask) for feature, values in pairs]
    result = pd.concat([frame, *added], axis=1, ignore_index=True)
    result.columns = _labels(frame.columns, request.names)
    result.index = frame.index.view()
    return result.__finalize__(frame)
