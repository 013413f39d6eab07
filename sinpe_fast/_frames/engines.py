"""Find a frame's adapter, without importing any other engine."""

import functools
import importlib
from types import ModuleType
from typing import Any

from .._columns.libraries import is_a
from .._interop import extras
from .core import Request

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


@functools.cache
def _adapter(name: str) -> ModuleType:
    return importlib.import_module(f".{name}", __package__)


def extend(frame: Any, request: Request) -> Any:
    what = f"frame is a {type(frame).__module__}.{type(frame).__name__}"
    for module, types, adapter in _ENGINES:
        if is_a(frame, module, *types):
            if request.connection is not None and adapter != "duckdb":
                raise TypeError(f"connection is for a DuckDB relation, but {what}; leave it out")
            extras.check_version(module.partition(".")[0])
            return _adapter(adapter).extend(frame, request)
    raise TypeError(
        f"{what}; pass a pandas, Polars, Dask or Spark frame, an Arrow table, batch or reader, or "
        "a DuckDB relation. For one column or an array, call periodic or encode"
    )
