"""pandas frames."""

import difflib

import numpy as np
import pandas as pd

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
        frame.iloc[:, place] if place < frame.shape[1] else frame.index.get_level_values(f.column)
        for f, place in request.places([*frame.columns, *levels])
    ]


def _columns(
    feature: Feature, request: Request, values: object, index: pd.Index, for_dask: bool
) -> pd.DataFrame:
    is_typed = not len(index)  # Dask passes an empty frame to have its types checked
    if feature._is_vector and for_dask:  # which would turn objects into text
        from . import arrow  # pandas needs pyarrow for nothing else

        (vectors,) = arrow.feature_columns(feature, request, values, is_typed)
        return pd.DataFrame(pd.arrays.ArrowExtensionArray(vectors), index, copy=False)
    block, nulls = request.compute(feature, values, is_typed)
    if not feature._is_vector:  # a null is NaN here
        return pd.DataFrame(block, index, copy=False)
    # This is what `read_parquet` makes of lists. It fails on a stored Arrow type of lists.
    rows = np.fromiter(block, object, len(block))
    if nulls is not None:
        rows[nulls] = None
    return pd.DataFrame(rows, index, dtype=object, copy=False)


def extend(frame: pd.DataFrame, request: Request, for_dask: bool = False) -> pd.DataFrame:
    """Do as `assign`, which would copy each new column and take quadratic time over many."""
    pairs = zip(request.features, sources(frame, request), strict=True)
    added = [_columns(feature, request, values, frame.index, for_dask) for feature, values in pairs]
    result = pd.concat([frame, *added], axis=1, ignore_index=True)
    first, *others = request.names
    labels = frame.columns.insert(frame.shape[1], first)  # which decides the labels' dtype
    result.columns = pd.Index([*labels, *others], labels.dtype, name=labels.name)
    result.index = frame.index.view()
    return result.__finalize__(frame)
