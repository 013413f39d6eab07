"""Arrow tables, batches and batch readers."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa

from .._interop import extras
from .core import Feature, Request

extras.check_version("pyarrow")  # the other adapters need it too

Batch: TypeAlias = pa.Table | pa.RecordBatch


def feature_columns(
    feature: Feature, request: Request, values: object, is_typed: bool = True
) -> list[pa.Array]:
    """Return a feature's new columns, which share the memory that it was computed in."""
    block, nulls = request.compute(feature, values, is_typed)
    (rows, width), real = block.shape, pa.from_numpy_dtype(block.dtype)
    validity = None if nulls is None else pa.py_buffer(np.packbits(~nulls, bitorder="little"))
    if feature._is_vector:
        flat = pa.Array.from_buffers(real, block.size, [None, pa.py_buffer(block.ravel())])
        return [pa.Array.from_buffers(pa.list_(real, width), rows, [validity], children=[flat])]
    return [pa.Array.from_buffers(real, rows, [validity, pa.py_buffer(own)]) for own in block.T]


def as_struct(feature: Feature, request: Request, values: object) -> pa.StructArray:
    """Return a feature's columns as the fields c0, c1 and so on, for a scalar function."""
    columns = feature_columns(feature, request, values)
    return pa.StructArray.from_arrays(columns, [f"c{i}" for i in range(len(columns))])


def extend(frame: Batch | pa.RecordBatchReader, request: Request) -> Batch | pa.RecordBatchReader:
    if isinstance(frame, pa.RecordBatchReader):
        # `Schema.empty_table` cannot make every type.
        empty = pa.record_batch([pa.nulls(0, field.type) for field in frame.schema], frame.schema)
        batches = (extend(batch, request) for batch in frame)
        return pa.RecordBatchReader.from_batches(extend(empty, request).schema, batches)
    added = []
    for feature, place in request.places(frame.schema.names):
        added += feature_columns(feature, request, frame.column(place))
    fields = map(pa.field, request.names, [column.type for column in added])
    schema = pa.schema([*frame.schema, *fields], frame.schema.metadata)
    return type(frame).from_arrays([*frame.columns, *added], schema=schema)
