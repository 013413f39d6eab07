"""Dask frames, each partition of which is a pandas frame."""

import functools

import dask.dataframe as dd
from dask.dataframe.dispatch import make_meta
from dask.dataframe.utils import UNKNOWN_CATEGORIES
from pandas.api.types import is_string_dtype

from .._columns.values import refuse_text
from . import pandas, steps
from .core import Request

_FOR_LISTS = "Lists need an Arrow type, which read_parquet(dtype_backend='pyarrow') gives them"


def extend(frame: dd.DataFrame, request: Request) -> dd.DataFrame:
    empty = make_meta(frame)
    for feature, source in zip(request.features, pandas.sources(empty, request), strict=True):
        if (dtype := source.dtype) == object:  # noqa: E721 (a dtype compares so)
            raise TypeError(
                f"{feature._label} has the dtype object, so only a worker could tell "
                "what it holds; convert it, as with astype('datetime64[us]') or astype('float64'). "
                f"{_FOR_LISTS}"
            )
        if dtype == "category" and UNKNOWN_CATEGORIES in dtype.categories:
            raise TypeError(f"{feature._label} has unknown categories; call .cat.as_known() on it")
        if is_string_dtype(dtype):
            error = refuse_text(feature._label, dtype, "Dask")
            raise type(error)(f"{error}. Dask also turns objects into text. {_FOR_LISTS}")
    step = functools.partial(steps.on_batch, request.features, **request.keywords)
    return frame.map_partitions(step, meta=pandas.extend(empty, request, for_dask=True))
