"""Arrow tables, batches and batch readers."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._backends.contract import Array
from .._caches import cached
from .._interop import extras
from . import lists
from .core import Feature, Request

extras.check_version("pyarrow")  # the other adapters need it too

Batch: TypeAlias = pa.Table | pa.RecordBatch
Values: TypeAlias = pa.Array | pa.ChunkedArray

_LARGE_LISTS = pa.LargeListType, getattr(pa, "LargeListViewType", ())  # pyarrow 15 has no views
_LISTS = pa.ListType, pa.FixedSizeListType, getattr(pa, "ListViewType", ()), _LARGE_LISTS
_MOST_IN_SMALL_LISTS = 2**31 - 1


def holds_lists(kind: pa.DataType) -> bool:
    return isinstance(kind, _LISTS) and not isinstance(kind, pa.MapType)


def elements_of(values: Values) -> Values:
    """Return the elements of a column's lists, without any that lie hidden under a null list."""
    return pc.list_flatten(values) if holds_lists(values.type) else values


def _validity(nulls: Array | None) -> pa.Buffer | None:
    return None if nulls is None else pa.py_buffer(np.packbits(~nulls, bitorder="little"))


def _in_lists_like(source: Values, columns: list[pa.Array]) -> list[pa.Array]:
    """Put the source's lists around columns that have a value for each of its elements."""
    rows, kind, each = len(source), source.type, columns[0].type
    nulls = np.asarray(source.is_null()) if source.null_count else None
    buffers = [_validity(nulls)]
    if pa.types.is_fixed_size_list(kind):
        kind = pa.list_(each, kind.list_size)
        if nulls is not None:  # here a null list takes up room too
            hidden = np.repeat(nulls, kind.list_size)
            places = pa.array(np.cumsum(~hidden) - 1, mask=hidden)
            columns = [column.take(places) for column in columns]
    else:
        offsets = lists.offsets_of(np.asarray(pc.list_value_length(source).fill_null(0)))
        # Chunks of small lists may together hold more than one such can count.
        is_large = isinstance(kind, _LARGE_LISTS) or offsets[-1] > _MOST_IN_SMALL_LISTS
        kind = pa.large_list(each) if is_large else pa.list_(each)
        buffers.append(pa.py_buffer(offsets if is_large else offsets.astype(np.int32)))
    return [pa.Array.from_buffers(kind, rows, buffers, children=[column]) for column in columns]


def flat_columns(
    feature: Feature, request: Request, values: object, is_typed: bool = True
) -> list[pa.Array]:
    """Return a feature's new columns, which share the memory that it was computed in."""
    block, nulls = request.compute(feature, values, is_typed)
    (rows, width), real = block.shape, pa.from_numpy_dtype(block.dtype)
    validity, data, make = _validity(nulls), pa.py_buffer(block.ravel("K")), pa.Array.from_buffers
    if feature._is_vector:
        flat = make(real, block.size, [None, data])
        return [make(pa.list_(real, width), rows, [validity], children=[flat])]
    size = rows * block.itemsize
    return [make(real, rows, [validity, data.slice(i * size, size)]) for i in range(width)]


def feature_columns(
    feature: Feature,
    request: Request,
    values: Values,
    decode: Callable[[Values], object] = lambda sent: sent,
) -> list[pa.Array]:
    """Do as `flat_columns`, for lists too. `decode` undoes what an engine did to send values."""
    if not holds_lists(values.type):
        return flat_columns(feature, request, decode(values))
    if holds_lists(values.type.value_type):
        raise lists.refuse_deeper(feature)
    with lists.counting_elements():
        return _in_lists_like(values, flat_columns(feature, request, decode(elements_of(values))))


@cached
def _struct_type(each: pa.DataType, count: int) -> pa.DataType:
    return pa.struct([(f"c{i}", each) for i in range(count)])


def as_struct(columns: list[pa.Array]) -> pa.StructArray:
    """Return a feature's columns as the fields c0, c1 and so on, for a scalar function."""
    kind = _struct_type(columns[0].type, len(columns))
    return pa.Array.from_buffers(kind, len(columns[0]), [None], children=columns)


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
