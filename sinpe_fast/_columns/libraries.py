"""Read the columns and tables of pandas, Polars and Arrow, with their zones, nulls and digits.

The dtype alone decides whether a column is refused, so an empty one stands for any other.
narwhals is slow to import, so that waits until a value comes that may be one of these.
"""

import importlib
import sys
from collections.abc import Callable, Sized
from typing import Any

import numpy as np

from .._backends.contract import Array
from . import zones
from .times import DATES, DURATIONS, NAT, NUMBERS, TIMES_OF_DAY, is_infinite, is_missing
from .values import Column, of_array, of_objects, refuse_dtype, refuse_text

_LAZY = {
    **dict.fromkeys(["narwhals", "polars"], "LazyFrame"),
    **dict.fromkeys(
        ["dask.dataframe", "pyspark.sql", "pyspark.sql.connect.dataframe"], "DataFrame"
    ),
    "duckdb": "DuckDBPyRelation",
    "ibis.expr.types": "Table",
    "sqlframe.base.dataframe": "BaseDataFrame",
}

#: The readers of the classes of column that have been met. Finding one takes longer than reading.
_READERS: dict[type, Callable[[str, Any], Column]] = {}
known_reader = _READERS.get


def _refuse_nested(name: str, dtype: Any) -> ValueError:
    return ValueError(
        f"{name} has the nested type {dtype}; flatten it, or pass its fields. frames.with_features "
        "takes a column of lists"
    )


def _of_list(name: str, items: list[Any], library: str) -> Column:
    return of_objects(name, np.fromiter(items, object, len(items)), library)


def _of_times(values: Array, nulls: Array | None, bits: int, zone: str | None) -> Column:
    """Read the dates or durations of Arrow or Polars, which have this many bits there."""
    nulls = np.zeros(len(values), bool) if nulls is None else nulls  # so that -2^63 is no NaT
    if values.dtype.kind == "m":
        return Column(DURATIONS, values, nulls)
    if bits < 64:  # NumPy has widened them, so their infinities look like dates
        nulls = nulls | is_infinite(values.view(np.int64), bits)
    return Column(DATES, values, nulls, zone or None)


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
        first = chunk.find_physical_offset()  # a slice still holds the runs of the whole column
        ends = chunk.run_ends.slice(first, chunk.find_physical_length())
        chunks.append(chunk.values.take(first + np.searchsorted(ends, rows, "right")))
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
    return Column(DURATIONS, ticks.view(f"m8[{unit}]"), nulls)


def _buffers(column: Any, dtype: str) -> tuple[Array, Array | None]:
    """View an Arrow column of a fixed width, and mark its nulls, under which any value may lie."""
    if hasattr(column, "num_chunks"):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not (size := len(column)):
        return np.empty(0, dtype), None
    (validity, data), first = column.buffers(), column.offset
    values = np.frombuffer(data, dtype, first + size)[first:]
    if not column.null_count:
        return values, None
    bits = np.frombuffer(validity, np.uint8)[first // 8 : (first + size + 7) // 8]
    return values, np.unpackbits(~bits, bitorder="little")[first % 8 :][:size].view(bool)


def _of_arrow(name: str, column: Any, library: str = "Arrow") -> Column:
    pa = sys.modules["pyarrow"]
    types, dtype = pa.types, column.type
    if types.is_timestamp(dtype):
        dates, nulls = _buffers(column, f"M8[{dtype.unit}]")
        return _of_times(dates, nulls, 64, dtype.tz)
    if types.is_int64(dtype):
        return Column(NUMBERS, *_buffers(column, "i8"))
    if types.is_date32(dtype):
        days, nulls = _buffers(column, "i4")
        return _of_times(days.astype(np.int64).view("M8[D]"), nulls, 32, None)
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
    if not (types.is_integer(dtype) or types.is_floating(dtype) or types.is_temporal(dtype)):
        raise refuse_dtype(name, dtype)
    column = _decoded(column)
    if types.is_interval(dtype):
        return _of_intervals(name, column)
    if types.is_floating(dtype):
        return of_array(name, np.asarray(column))
    if types.is_temporal(dtype) and not types.is_time(dtype):
        zone = getattr(dtype, "tz", None)
        return _of_times(np.asarray(column), np.asarray(column.is_null()), dtype.bit_width, zone)
    nulls = column.is_null() if column.null_count else None
    if types.is_integer(dtype):  # with nulls, NumPy would get them as reals
        return of_array(name, np.asarray(column if nulls is None else column.fill_null(0)), nulls)
    ticks = np.asarray(column.cast(f"int{dtype.bit_width}").fill_null(0))
    return of_array(name, ticks.astype(f"m8[{dtype.unit}]"), nulls)._replace(kind=TIMES_OF_DAY)


def _polars_nulls(column: Any) -> Array | None:
    # Its methods would read a name such as "^a.*$" as a pattern.
    return column.alias("").is_null().to_numpy() if column.null_count() else None


def _of_polars(name: str, column: Any) -> Column:
    pl, dtype = sys.modules["polars"], column.dtype
    if type(dtype) in (pl.Date, pl.Datetime, pl.Duration):
        bits, zone = 32 if type(dtype) is pl.Date else 64, getattr(dtype, "time_zone", None)
        nulls = (values := column.to_numpy()).view(np.int64) == NAT  # far quicker than `is_null`
        is_right = np.count_nonzero(nulls) == column.null_count()  # or a value is -2^63
        return _of_times(values, nulls if is_right else _polars_nulls(column), bits, zone)
    if dtype.is_float() or (type(dtype) in (pl.Int64, pl.Int32) and not column.null_count()):
        return of_array(name, column.to_numpy())
    column = column.alias("")  # as in `_polars_nulls`
    if dtype.is_nested():
        raise _refuse_nested(name, dtype)
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        raise refuse_text(name, dtype.base_type(), "Polars")
    if dtype in (pl.Null, pl.Object):
        return _of_list(name, column.to_list(), "Python")
    if dtype.is_decimal() or str(dtype).endswith("Int128"):  # NumPy has no such dtypes
        return _of_list(name, column.to_list(), "Polars")._replace(kind=NUMBERS)
    if not (dtype.is_integer() or dtype == pl.Time):
        raise refuse_dtype(name, dtype)
    ticks, nulls = column.to_physical().fill_null(0).to_numpy(), _polars_nulls(column)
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
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Column(DATES, array.asi8.view(dtype.base), None, dtype.tz)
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
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray):
        return of_array(name, array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna())
    plain = np.asarray(array)
    return of_objects(name, plain, "pandas") if plain.dtype == object else of_array(name, plain)


def _of_series(name: str, column: Any) -> Column:
    """Read a series or an index of pandas."""
    if isinstance(dtype := column.dtype, np.dtype) and dtype.kind in "iufmM":
        return of_array(name, np.asarray(column.values))
    return _of_pandas(name, column.array)


def is_a(value: Any, module: str, *types: str) -> bool:
    """Return whether a value is of one of a module's types, without importing the module."""
    found = sys.modules.get(module)
    return found is not None and isinstance(
        value, tuple([getattr(found, name, ()) for name in types])
    )


def _is_like_pandas(value: Any) -> bool:
    """Return whether a value is a frame or a column of pandas, or of a library that imitates it."""
    from narwhals.stable.v2 import dependencies

    is_column = dependencies.is_pandas_like_series(value) or dependencies.is_pandas_index(value)
    return is_column or dependencies.is_pandas_like_dataframe(value)


def _is_array(value: Any) -> bool:
    """Return whether a value is an array, which NumPy reads with its shape and nothing besides.

    Its Arrow stream may be something else: xarray's is a table, with columns for the coordinates.
    """
    if not hasattr(type(value), "__array__") or (dtype := getattr(value, "dtype", None)) is None:
        return False
    return isinstance(dtype, np.dtype) or hasattr(value, "dims") or getattr(value, "ndim", 1) != 1


def _is_lazy(value: Any) -> bool:
    """A stream without a length counts too, since reading it might use it up."""
    if any(is_a(value, *kind) for kind in _LAZY.items()):
        return True
    is_stream = hasattr(type(value), "__arrow_c_stream__")
    return is_stream and not isinstance(value, Sized) and not _is_array(value)


def _native(value: Any) -> Any:
    """Unwrap narwhals' eager objects, and take any other library's through Arrow if it can be."""
    if is_a(value, "narwhals", "Series", "DataFrame"):
        return value.to_native()
    is_stream = hasattr(type(value), "__arrow_c_stream__")
    if (
        not (is_stream or hasattr(type(value), "__arrow_c_array__"))
        or is_a(value, "pyarrow", "Array", "ChunkedArray", "Table", "RecordBatch")
        or is_a(value, "polars", "Series", "DataFrame")
        or _is_like_pandas(value)
        or _is_lazy(value)
        or _is_array(value)
    ):
        return value
    try:
        pa = importlib.import_module("pyarrow")
    except ImportError:
        return value
    if is_stream and not hasattr(pa.ChunkedArray, "__arrow_c_stream__"):
        return pa.table(value)  # the only kind of stream that pyarrow 15 reads
    column = pa.chunked_array(value if is_stream else [pa.array(value)])
    if not pa.types.is_struct(column.type):
        return column
    return pa.table(column.flatten(), [field.name for field in column.type])


def split(table: Any) -> list[Any] | None:
    """Return the columns of a table, each in its own dtype, or None for anything else."""
    if is_a(table, "pandas", "DataFrame"):
        return [column for _, column in table.items()]
    if _is_lazy(table := _native(table)):
        raise TypeError(
            "got a lazy frame; use sinpe_fast.frames.with_features, or make the call on each "
            "batch, within map_batches or map_partitions"
        )
    if _is_like_pandas(table) and table.ndim == 2:
        return [table.iloc[:, i] for i in range(table.shape[1])]
    if is_a(table, "polars", "DataFrame"):
        return table.get_columns()  # type: ignore[no-any-return]
    return list(table.columns) if is_a(table, "pyarrow", "Table", "RecordBatch") else None


def read(name: str, column: Any) -> Column | None:
    """Return a column of one of these libraries, or None for anything else."""
    column = _native(column)
    if is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return _READERS.setdefault(type(column), _of_arrow)(name, column)
    if is_a(column, "polars", "Series"):
        return _READERS.setdefault(type(column), _of_polars)(name, column)
    if is_a(column, "pandas", "Series", "Index"):
        return _READERS.setdefault(type(column), _of_series)(name, column)
    if _is_like_pandas(column) and column.ndim == 1:
        return _of_pandas(name, column.array)
    if is_a(column, "pandas.api.extensions", "ExtensionArray"):
        return _of_pandas(name, column)
    if is_a(column, "narwhals", "Expr") or is_a(column, "polars", "Expr"):
        raise TypeError(f"{name} is an expression; make the call within its map_batches")
    return None


def check_polars_holds(dtype: np.dtype[Any]) -> None:
    """Refuse a dtype that Polars would change in silence, as older ones widen float16."""
    if not hasattr(importlib.import_module("polars"), dtype.name.capitalize()):
        raise ValueError(f"this Polars has no dtype {dtype}; use dtype='float32'")


def check_whole(name: str, container: Any, array: Array) -> None:
    """Refuse an unknown container that may have lost a zone or a digit on its way to NumPy."""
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
    if array.dtype.kind == "M" and not (hasattr(dtype, "tz") or hasattr(dtype, "time_zone")):
        raise ValueError(
            f"{what}, which does not say whether its dates have a time zone, and NumPy would drop "
            f"one. If they have none, pass np.asarray({name}); otherwise {cure}"
        )
