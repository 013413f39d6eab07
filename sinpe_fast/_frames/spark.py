"""Spark frames, each batch of which reaches a worker as Arrow."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, types
from pyspark.sql.pandas.types import to_arrow_type

from .._periodic.values import refuse_text
from .core import Request, index_of, require_zone


def extend(frame: DataFrame, request: Request) -> DataFrame:
    request.require_native_dtype("Spark")
    names, fields, again = frame.columns, frame.schema.fields, request.again
    request.check_free(names, ignoring_case=True)
    for feature in request.features:
        kind = fields[index_of(feature, names)].dataType
        if isinstance(kind, types.StringType | types.VarcharType | types.CharType):
            raise refuse_text(feature._label, "string", "Spark")
        if isinstance(kind, types.TimestampType):
            require_zone(feature, "Spark")
        request.compute(feature, pa.nulls(0, to_arrow_type(kind, timezone="UTC")))

    # Spark would read a dot or a backtick in a name as syntax, so the columns travel by number.
    numbers = [f"c{i}" for i in range(len(names) + len(request.names))]
    numbered = frame.toDF(*numbers[: len(names)])
    real = types.DoubleType() if request.element.dtype.itemsize == 8 else types.FloatType()
    added = [types.StructField(number, real) for number in numbers[len(names) :]]

    def extended(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield again(batch.rename_columns(names)).rename_columns(numbers)

    schema = types.StructType([*numbered.schema.fields, *added])
    return numbered.mapInArrow(extended, schema).toDF(*names, *request.names)
