"""Dask frames, each partition of which is a pandas frame."""

import dask.dataframe as dd
from dask.dataframe.dispatch import make_meta
from pandas.api.types import is_string_dtype

from . import pandas
from .core import Request, refuse_text


def extend(frame: dd.DataFrame, request: Request) -> dd.DataFrame:
    empty = make_meta(frame)
    for feature in request.features:
        dtype = pandas.source(empty, feature).dtype
        if dtype == object:  # noqa: E721 (a dtype compares so)
            raise TypeError(
                f"column {feature.column!r} has the dtype object, so only a worker could tell "
                "what it holds; convert it, as with astype('datetime64[us]') or astype('float64')"
            )
        if is_string_dtype(dtype):
            raise refuse_text(feature, "dd.to_datetime(column, format='%d.%m.%Y %H:%M')")
    return frame.map_partitions(request.again, meta=pandas.extend(empty, request))
