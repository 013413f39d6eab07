"""Find a frame's adapter, without importing any other engine."""

import importlib
from typing import Any

from .._columns.libraries import is_a
from .._interop import extras
from .core import Feature, Request

#: The module of each engine's frames, their types in it, and their adapter.
_ENGINES = [
    ("pandas", ["DataFrame"], "pandas"),
    ("polars", ["DataFrame", "LazyFrame"], "polars"),
    ("pyarrow", ["Table", "RecordBatch", "RecordBatchReader"], "arrow"),
    ("dask.dataframe", ["DataFrame"], "dask"),
    ("duckdb", ["DuckDBPyRelation"], "duckdb"),
    ("pyspark.sql", ["DataFrame"], "spark"),
    ("pyspark.sql.connect.dataframe", ["DataFrame"], "spark"),
]


def extend(frame: Any, request: Request) -> Any:
    what = f"frame is a {type(frame).__module__}.{type(frame).__name__}"
    for module, types, adapter in _ENGINES:
        if is_a(frame, module, *types):
            if request.connection is not None and adapter != "duckdb":
                raise TypeError(f"connection is for a DuckDB relation, but {what}; leave it out")
            extras.check_version(module.partition(".")[0])
            return importlib.import_module(f".{adapter}", __package__).extend(frame, request)
    raise TypeError(
        f"{what}; pass a pandas, Polars, Dask or Spark frame, an Arrow table, batch or reader, or "
        "a DuckDB relation. For one column or an array, call periodic or encode"
    )


def on_batch(features: tuple[Feature, ...], frame: Any, **keywords: Any) -> Any:
    """Extend one partition. Pickled Dask graphs name this, so its arguments are a stored format."""
    from . import pandas

    return pandas.extend(frame, Request.parse(features, **keywords), for_dask=True)


def on_column(feature: Feature, values: Any, /, by_name: bool = False, **keywords: Any) -> Any:
    """Compute one step of a lazy Polars frame, whose pickles name this too."""
    from .polars import as_one_column

    return as_one_column(feature, Request.parse([feature], **keywords), values, by_name)
