"""Arrow tables, batches and batch readers."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from .core import Request, index_of

Batch: TypeAlias = pa.Table | pa.RecordBatch


def no_rows(schema: pa.Schema) -> pa.RecordBatch:
    """`Schema.empty_table` cannot make every type."""
    return pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema)


def feature_columns(request: Request, sources: Sequence[object]) -> list[pa.Array]:
    """Return all new columns, given the column that each feature reads."""
    added, kind = [], pa.from_numpy_dtype(request.element.dtype)
    for feature, values in zip(request.features, sources, strict=True):
        block, validity, nulls = request.compute(feature, values), None, 0
        if block.nulls is not None:
            validity = pa.py_buffer(np.packbits(~block.nulls, bitorder="little"))
            nulls = int(np.count_nonzero(block.nulls))
        for column in block.values:
            added.append(
                pa.Array.from_buffers(kind, len(column), [validity, pa.py_buffer(column)], nulls)
            )
    return added


def _extend_batch(batch: Batch, request: Request) -> Batch:
    schema = batch.schema
    sources = [batch.column(index_of(feature, schema.names)) for feature in request.features]
    added = feature_columns(request, sources)
    fields = [
        pa.field(name, column.type) for name, column in zip(request.names, added, strict=True)
    ]
    longer = pa.schema([*schema, *fields], schema.metadata)
    return type(batch).from_arrays([*batch.columns, *added], schema=longer)


def extend(frame: Batch | pa.RecordBatchReader, request: Request) -> Batch | pa.RecordBatchReader:
    request.check_free(frame.schema.names)
    if not isinstance(frame, pa.RecordBatchReader):
        return _extend_batch(frame, request)
    schema = _extend_batch(no_rows(frame.schema), request).schema
    batches = (_extend_batch(batch, request) for batch in frame)
    return pa.RecordBatchReader.from_batches(schema, batches)
