"""DuckDB relations. The rows leave as an Arrow stream, and return on a connection of their own.

A function within the query would be called for each 2,048 rows, which takes eight times as long.
"""

from collections.abc import Iterator

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyRelation, Expression, SQLExpression
from duckdb.sqltypes import DuckDBPyType

from . import arrow
from .core import Feature, Request, index_of, refuse_text, require_zone

_BATCH_ROWS = 1 << 16


def _column(place: int) -> Expression:
    return SQLExpression(f"#{place + 1}")


def _source(relation: DuckDBPyRelation, feature: Feature) -> Expression:
    """Return the values that a feature reads."""
    place = index_of(feature, relation.columns)
    kind = relation.types[place].id
    if kind in ("varchar", "enum"):
        raise refuse_text(feature, "strptime(column, '%d.%m.%Y %H:%M')")
    if kind == "uhugeint":  # Arrow would read its top bit as a sign
        return _column(place).cast(DuckDBPyType("hugeint"))
    if kind == "timestamp with time zone":
        require_zone(feature, "DuckDB")
    if kind.startswith(("timestamp", "date")):  # an infinity is missing, as in DuckDB's own hour()
        return SQLExpression(f"CASE WHEN isfinite(#{place + 1}) THEN #{place + 1} END")
    return _column(place)


def _schema(relation: DuckDBPyRelation) -> pa.Schema:
    return relation.limit(0).to_arrow_table().schema


def _numbered(relation: DuckDBPyRelation, columns: list[Expression]) -> DuckDBPyRelation:
    return relation.project(*(column.alias(f"c{i}") for i, column in enumerate(columns)))


class _Stream:
    """Starts the query afresh each time it is scanned. Its last columns give way to features."""

    def __init__(self, query: DuckDBPyRelation, request: Request) -> None:
        self._query, self._request = query, request
        self._schema = self._extended(pa.RecordBatch.from_pylist([], _schema(query))).schema

    def _extended(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        own = batch.num_columns - len(self._request.features)
        columns = batch.columns[:own] + arrow.feature_columns(self._request, batch.columns[own:])
        return pa.record_batch(columns, [f"c{i}" for i in range(len(columns))])

    def _batches(self) -> Iterator[pa.RecordBatch]:
        with self._query.to_arrow_reader(_BATCH_ROWS) as reader:
            yield from map(self._extended, reader)

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches()).__arrow_c_stream__()


def extend(relation: DuckDBPyRelation, request: Request) -> DuckDBPyRelation:
    request.require_native_dtype("DuckDB")
    request.check_free(relation.columns, ignoring_case=True)
    sources = [_source(relation, feature) for feature in request.features]
    types = relation.types
    own = [_column(place) for place in range(len(types))]

    # The input's connection is busy while it streams, so it cannot also read the stream.
    connection = duckdb.connect()
    shown = _schema(_numbered(relation, [*own, SQLExpression("now()")]))
    connection.execute("SET TimeZone = ?", [shown.types[-1].tz])

    # A type that would come back from Arrow as another, such as UUID or ENUM, travels as text.
    returned = connection.from_arrow(shown.empty_table()).types
    is_kept = [kind == back for kind, back in zip(types, returned, strict=False)]
    text = DuckDBPyType("varchar")
    sent = [
        column if kept else column.cast(text) for column, kept in zip(own, is_kept, strict=True)
    ]
    received = connection.from_arrow(_Stream(_numbered(relation, sent + sources), request))
    restored = [column.cast(kind) for column, kind in zip(own, types, strict=True)]
    added = [_column(len(own) + i) for i in range(len(request.names))]
    named = zip(restored + added, relation.columns + request.names, strict=True)
    return received.project(*(column.alias(name) for column, name in named))
