"""Read the columns and tables of pandas, Polars and Arrow, with their zones, nulls and digits.

The dtype alone decides whether a column is refused, so an empty one stands for any other.
narwhals is slow to import, so that waits until a value comes that may be one of these.
"""

import importlib
import sys
import warnings
from collections.abc import Sized
from typing import Any

import numpy as np

from .._backends.contract import Array
from . import zones
from .times import NUMBERS, TIMES_OF_DAY, is_missing
from .values import Column, of_array, of_objects, refuse_dtype, refuse_text

_LAZY = (
    *("polars_lazyframe", "dask_dataframe", "duckdb_relation", "ibis_table"),
    *("pyspark_dataframe", "pyspark_connect_dataframe", "sqlframe_dataframe"),
)


def _refuse_nested(name: str, dtype: Any) -> ValueError:
    return ValueError(f"{name} has the nested type {dtype}; flatten it, or pass its fields")


def _of_list(name: str, items: list[Any], library: str) -> Column:
    return of_objects(name, np.fromiter(items, object, len(items)), library)


def _of_dates(name: str, dates: Array, bits: int, zone: str | None) -> Column:
    """DuckDB writes infinity as the largest integer, of either sign. It counts as missing.

    In nanoseconds, that integer is a real date in 2262, which pandas calls `Timestamp.max`.
    """
    ticks, largest, infinite = dates.view(np.int64), 2 ** (bits - 1) - 1, None
    if (
        ticks.size
        and dates.dtype != "M8[ns]"
        and (ticks.max() == largest or ticks.min() <= -largest)
    ):
        infinite = (ticks == largest) | (ticks == -largest)
    nulls = infinite if infinite is not None and infinite.any() else None
    return of_array(name, dates, nulls)._replace(zone=zone or None)


def _decoded(column: Any) -> Any:
    """Undo Arrow's dictionary and run-end encodings."""
    pa = sys.modules["pyarrow"]
    if pa.types.is_dictionary(column.type):
        return _decoded(column.cast(column.type.value_type))
    if not pa.types.is_run_end_encoded(column.type):
        return column
    chunks = []
    for chunk in column.chunks if isinstance(column, pa.ChunkedArray) else [column]:
        rows = np.arange(chunk.offset, chunk.offset + len(chunk))
        chunks.append(chunk.values.take(np.searchsorted(chunk.run_ends, rows, "right")))
    return _decoded(pa.chunked_array(chunks, column.type.value_type))


def _of_intervals(name: str, column: Any) -> Column:
    """Read Arrow's months, days and nanoseconds, as DuckDB gives the difference of two dates."""
    pa = sys.modules["pyarrow"]
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    fields = np.frombuffer(column.buffers()[1] or b"", "i4, i4, i8", column.offset + len(column))
    fields, nulls = fields[column.offset :], np.asarray(column.is_null())
    months, days, nanoseconds = (np.where(nulls, 0, fields[key]) for key in ("f0", "f1", "f2"))
    if months.any():
        raise ValueError(f"{name} holds an interval of months, which vary in length; use days")
    unit, scale = ("ns", 1) if (nanoseconds % 1000).any() else ("us", 1000)
    per_day = 86400 * 10**9 // scale
    if (np.abs(days * float(per_day) + nanoseconds / scale) > 9e18).any():
        raise ValueError(f"{name} holds an interval too long to count in {unit!r}; check it")
    ticks = days.astype(np.int64) * per_day + nanoseconds // scale
    return of_array(name, ticks.view(f"m8[{unit}]"), nulls if nulls.any() else None)


def _of_arrow(name: str, column: Any, library: str = "Arrow") -> Column:
    pa = sys.modules["pyarrow"]
    types, dtype = pa.types, column.type
    while types.is_dictionary(dtype) or types.is_run_end_encoded(dtype):
        dtype = dtype.value_type
    if types.is_nested(dtype) or isinstance(dtype, pa.BaseExtensionType):
        raise _refuse_nested(name, dtype)
    if str(dtype) in ("string", "large_string", "string_view"):
        raise refuse_text(name, dtype, library)
    if types.is_null(dtype):
        return _of_list(name, [None] * len(column), library)
    if types.is_decimal(dtype):
        return _of_list(name, column.to_pylist(), library)._replace(kind=NUMBERS)
    if types.is_timestamp(dtype) or types.is_date(dtype):
        zone = dtype.tz if types.is_timestamp(dtype) else None
        return _of_dates(name, np.asarray(_decoded(column)), dtype.bit_width, zone)
    if types.is_interval(dtype):
        return _of_intervals(name, _decoded(column))
    if types.is_floating(dtype) or types.is_duration(dtype):
        return of_array(name, np.asarray(_decoded(column)))
    if not (types.is_integer(dtype) or types.is_time(dtype)):
        raise refuse_dtype(name, dtype)
    column = _decoded(column)
    nulls = column.is_null() if column.null_count else None
    if types.is_integer(dtype):  # with nulls, NumPy would get them as reals
        return of_array(name, np.asarray(column if nulls is None else column.fill_null(0)), nulls)
    ticks = np.asarray(column.cast(f"int{dtype.bit_width}").fill_null(0))
    return of_array(name, ticks.astype(f"m8[{dtype.unit}]"), nulls)._replace(kind=TIMES_OF_DAY)


def _of_polars(name: str, column: Any) -> Column:
    pl, dtype = sys.modules["polars"], column.dtype
    column = column.alias("")  # its methods would read a name such as "^a.*$" as a pattern
    if dtype.is_nested():
        raise _refuse_nested(name, dtype)
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        raise refuse_text(name, dtype.base_type(), "Polars")
    if dtype in (pl.Null, pl.Object):
        return _of_list(name, column.to_list(), "Python")
    if dtype.is_decimal() or str(dtype).endswith("Int128"):  # NumPy has no such dtypes
        return _of_list(name, column.to_list(), "Polars")._replace(kind=NUMBERS)
    if dtype == pl.Date:
        return _of_dates(name, column.to_numpy(), 32, None)
    if dtype == pl.Datetime:
        return _of_dates(name, column.to_numpy(), 64, dtype.time_zone)
    if dtype.is_float() or dtype == pl.Duration:
        return of_array(name, column.to_numpy())
    if not (dtype.is_integer() or dtype == pl.Time):
        raise refuse_dtype(name, dtype)
    nulls = column.is_null().to_numpy() if column.null_count() else None
    ticks = (
        column.to_physical() if nulls is None else column.to_physical().fill_null(0)
    ).to_numpy()
    if dtype.is_integer():
        return of_array(name, ticks, nulls)
    return of_array(name, ticks.view("m8[ns]"), nulls)._replace(kind=TIMES_OF_DAY)


def _of_categorical(name: str, array: Any) -> Column:
    is_objects = array.categories.dtype == object  # then a refusal gives a category's index
    known = _of_pandas(f"{name}.categories" if is_objects else name, array.categories.array)
    codes, zone = array.codes, known.zone
    if not len(known.values):
        return known._replace(values=np.zeros(len(codes), known.values.dtype), nulls=codes < 0)
    if isinstance(zone, zones.OwnOffsets):
        zone = zone._replace(ticks=zone.ticks[codes])
    nulls = codes < 0 if known.nulls is None else (codes < 0) | known.nulls[codes]
    return Column(known.kind, known.values[codes], nulls, zone)


def _of_pandas(name: str, array: Any) -> Column:
    pd, dtype = sys.modules["pandas"], array.dtype
    if isinstance(dtype, pd.ArrowDtype):
        return _of_arrow(name, array.__arrow_array__(), "pandas")
    if isinstance(dtype, pd.CategoricalDtype):
        return _of_categorical(name, array)
    if isinstance(dtype, pd.StringDtype):
        raise refuse_text(name, dtype, "pandas")
    if isinstance(dtype, pd.BooleanDtype | pd.IntervalDtype):
        raise refuse_dtype(name, dtype)
    if isinstance(dtype, pd.PeriodDtype):
        return of_array(name, np.asarray(array.to_timestamp(how="start")))
    if isinstance(dtype, pd.DatetimeTZDtype):
        return of_array(name, np.asarray(array.tz_convert(None)))._replace(zone=dtype.tz)
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray):
        return of_array(name, array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna())
    plain = np.asarray(array)
    return of_objects(name, plain, "pandas") if plain.dtype == object else of_array(name, plain)


def _is_a(value: Any, module: str, *types: str) -> bool:
    """For the types that narwhals does not recognise. No value is of a module not yet imported."""
    found = sys.modules.get(module)
    return found is not None and isinstance(value, tuple(getattr(found, name) for name in types))


def _native(value: Any) -> Any:
    """Unwrap narwhals' objects, and take any other library's through Arrow if it offers that."""
    import narwhals as nw

    if isinstance(value, nw.Series | nw.DataFrame | nw.LazyFrame):
        return value.to_native()
    is_known = (
        nw.dependencies.is_pandas_like_series(value)
        or nw.dependencies.is_pandas_like_dataframe(value)
        or _is_a(value, "polars", "Series", "DataFrame", "LazyFrame")
        or _is_a(value, "pyarrow", "Array", "ChunkedArray", "Table", "RecordBatch")
        or _is_a(value, "pandas", "Index")
        or _is_a(value, "pandas.api.extensions", "ExtensionArray")
    )
    is_stream = hasattr(type(value), "__arrow_c_stream__")
    if is_known or not (is_stream or hasattr(type(value), "__arrow_c_array__")):
        return value
    if _is_lazy(value):
        return value
    try:
        pa = importlib.import_module("pyarrow")
    except ImportError:
        return value
    column = pa.chunked_array(value if is_stream else [pa.array(value)])
    if not pa.types.is_struct(column.type):
        return column
    return pa.table(column.flatten(), [field.name for field in column.type])


def _is_lazy(value: Any) -> bool:
    """A stream without a length counts too, since reading it might use it up."""
    import narwhals as nw

    if hasattr(type(value), "__arrow_c_stream__") and not isinstance(value, Sized):
        return True
    return any(getattr(nw.dependencies, f"is_{kind}")(value) for kind in _LAZY)


def split(table: Any) -> list[Any] | None:
    """Return the columns of a table, each in its own dtype, or None for anything else."""
    import narwhals as nw

    if isinstance(table, nw.LazyFrame) or _is_lazy(table := _native(table)):
        raise TypeError(
            "got a lazy frame; use sinpe_fast.frames.with_features, or make the call on each "
            "batch, within map_batches or map_partitions"
        )
    if nw.dependencies.is_pandas_like_dataframe(table):
        return [table.iloc[:, i] for i in range(table.shape[1])]
    if nw.dependencies.is_polars_dataframe(table):
        return table.get_columns()
    if _is_a(table, "pyarrow", "Table", "RecordBatch"):
        return list(table.columns)
    return None


def read(name: str, column: Any) -> Column | None:
    """Return a column of one of these libraries, or None for anything else."""
    import narwhals as nw

    column = _native(column)
    if _is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return _of_arrow(name, column)
    if nw.dependencies.is_polars_series(column):
        return _of_polars(name, column)
    if nw.dependencies.is_pandas_like_series(column) or nw.dependencies.is_pandas_like_index(
        column
    ):
        return _of_pandas(name, column.array)
    if _is_a(column, "pandas.api.extensions", "ExtensionArray"):
        return _of_pandas(name, column)
    if isinstance(column, nw.Expr) or _is_a(column, "polars", "Expr"):
        raise TypeError(f"{name} is an expression; make the call within its map_batches")
    return None


def check_whole(name: str, container: Any, array: Array) -> None:
    """Refuse an unknown container that lost a zone or a digit on its way to this NumPy array."""
    dtype = getattr(container, "dtype", None)
    if isinstance(dtype, np.dtype) or isinstance(container, list | tuple):
        return
    what = f"{name} is a {type(container).__name__}"
    cure = "pass a pandas, Polars or Arrow column"
    if array.dtype.kind == "f" and "int" in str(dtype).lower() and (abs(array) >= 2**53).any():
        raise ValueError(f"{what} of dtype {dtype}, which NumPy gets rounded; {cure}")
    if (getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)) and not all(
        getattr(item, "tzinfo", None) or is_missing(item) for item in array.flat
    ):
        raise ValueError(f"{what} of dtype {dtype}, which NumPy gets without its zone; {cure}")
    if array.dtype.kind != "M":
        return
    warnings.warn(
        f"{what}, which does not say whether its dates have a time zone, so they are read as "
        f"having none. If that is right, pass np.asarray({name}); otherwise {cure}",
        stacklevel=2,
    )
