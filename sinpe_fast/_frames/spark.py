"""Spark frames. A scalar function gets each source column, so the plan stays Spark's own."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from .._columns.values import refuse_dtype, refuse_text
from . import arrow, lists
from .core import Feature, Request, require_zone

Sender = Callable[[Column], Column]


def _as_it_is(value: Column) -> Column:
    return value


def _microseconds(interval: Column) -> Column:
    return (interval.cast("interval day to second").cast("decimal(19, 6)") * 10**6).cast("long")


def _source(feature: Feature, kind: types.DataType) -> tuple[Sender, pa.DataType]:
    """Return how to send a value, and the Arrow type that it stands for.

    Times travel as integers, since pandas would get them on the session's clock and in nanoseconds.
    """
    match kind.typeName():
        case "byte" | "short" | "integer" | "long":
            return lambda value: value.cast("long"), pa.int64()
        case "float" | "double" | "decimal":
            return _as_it_is, pa.float64()
        case "date":
            return functions.unix_date, pa.date32()
        case "timestamp":
            require_zone(feature, "Spark")
            return functions.unix_micros, pa.timestamp("us", "UTC")
        case "timestamp_ntz":
            start = functions.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'")
            return lambda value: _microseconds(value - start), pa.timestamp("us")
        case "daytimeinterval":
            return _microseconds, pa.duration("us")
        case "time":
            return _as_it_is, pa.time64("us")
        case "void":
            return _as_it_is, pa.null()
        case "string" | "varchar" | "char":
            raise refuse_text(feature._label, "string", "Spark")
        case "array":
            raise lists.refuse_deeper(feature)
    raise refuse_dtype(feature._label, kind.simpleString())


def _struct(feature: Feature, request: Request, column: Column, kind: types.DataType) -> Column:
    """Return the expression for a struct of a feature's columns."""
    element = kind.elementType if isinstance(kind, types.ArrayType) else kind
    is_list, (send, like) = element is not kind, _source(feature, element)
    request.compute(feature, pa.nulls(0, like))  # checks the type
    # pandas would round integers beside a null, so those travel as zeros and a flag.
    is_integer = not (pa.types.is_floating(like) or pa.types.is_time(like) or like == pa.null())
    keywords = request.keywords

    def sent(value: Column) -> Column:
        return functions.coalesce(send(value), functions.lit(0)) if is_integer else send(value)

    def in_arrow(values: pa.Array, is_null: pa.Array) -> pa.Array:
        def decode(flat: pa.Array) -> pa.Array:
            if not is_integer:
                return flat
            ticks = np.asarray(flat, f"int{like.bit_width}")
            return pa.array(ticks, like, mask=np.asarray(arrow.elements_of(is_null), bool))

        own = Request.parse([feature], **keywords)
        return arrow.as_struct(arrow.feature_columns(feature, own, values, decode))

    def in_pandas(values: pd.Series, is_null: pd.Series) -> pd.DataFrame:
        # A batch of null lists has no other sign of being lists.
        is_blank = is_list and values.isna().all()
        blank = pa.list_(pa.null()) if is_blank else None
        struct = in_arrow(pa.array(values, blank), pa.array(is_null, blank))
        batch = pa.RecordBatch.from_struct_array(struct)
        # `to_pandas` would turn a null within a list into NaN.
        return pd.DataFrame(batch.to_pydict(), dtype=object) if is_list else batch.to_pandas()

    real = "double" if keywords["dtype"] == "float64" else "float"
    each = f"array<{real}>" if feature._is_vector else real
    each = f"array<{each}>" if is_list else each
    returns = ", ".join(f"c{i} {each}" for i in range(len(feature.names)))
    if hasattr(functions, "arrow_udf"):  # it is recent, and takes vectors several times as fast
        function: Callable[..., Column] = functions.arrow_udf(in_arrow, returns)
    else:
        function = functions.pandas_udf(in_pandas, returns)  # type: ignore[attr-defined]
    if feature._settings.missing.filler is None:  # or it may raise on rows that a join would drop
        function = function.asNondeterministic()  # type: ignore[attr-defined]
    if is_list:
        flags = functions.transform(column, lambda value: value.isNull())
        return function(functions.transform(column, sent), flags)
    return function(sent(column), column.isNull())


def extend(frame: DataFrame, request: Request) -> DataFrame:
    names, schema = frame.columns, frame.schema
    request.check_for_sql("Spark", names)
    structs, fields, spare = {}, {}, request.spare_names(names)
    places, own = request.places(names), names
    lowered = [name.lower() for name in names]
    if any(lowered.count(lowered[place]) > 1 for _, place in places):  # Spark ignores case
        frame = frame.toDF(*(own := [f"{spare[0]}_{place}" for place in range(len(names))]))
    for (feature, place), struct in zip(places, spare, strict=True):
        column = functions.col("`" + own[place].replace("`", "``") + "`")
        structs[struct] = _struct(feature, request, column, schema[place].dataType)
        for i, name in enumerate(feature.names):
            fields[name] = functions.col(struct)[f"c{i}"]
    result = frame.withColumns(structs).withColumns(fields).drop(*structs)
    return result if own is names else result.toDF(*names, *request.names)
