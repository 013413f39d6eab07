"""DuckDB relations. The rows leave as an Arrow stream, and return on a connection of their own.

A function within the query would be called for each 2,048 rows, which takes eight times as long.
"""

from collections.abc import Iterator

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyRelation, Expression, SQLExpression
from duckdb.sqltypes import HUGEINT, VARCHAR, DuckDBPyType

from .._periodic.values import refuse_dtype, refuse_text
from . import arrow
from .core import Feature, Request, index_of, require_zone

_BATCH_ROWS = 1 << 16
_SETTINGS = "TimeZone", "threads", "memory_limit"  # the result's connection takes these over
#: Arrow counts an interval's hours in nanoseconds, which wrap after 292 years. Its days do not.
_IN_DAYS = "{0} - to_hours(hour({0}) // 24 * 24) + to_days(CAST(hour({0}) // 24 AS INTEGER))"


def _column(place: int) -> Expression:
    return SQLExpression(f"#{place + 1}")


def _source(relation: DuckDBPyRelation, feature: Feature) -> Expression:
    """Return the values that a feature reads."""
    place = index_of(feature, relation.columns)
    kind = relation.types[place].id
    if kind in ("varchar", "enum"):
        raise refuse_text(feature._label, kind, "DuckDB")
    if kind == "uuid":
        raise refuse_dtype(feature._label, kind)
    if kind == "interval":
        return SQLExpression(_IN_DAYS.format(f"#{place + 1}"))
    if kind == "uhugeint":  # Arrow would read its top bit as a sign
        return _column(place).cast(HUGEINT)
    if kind == "timestamp with time zone":
        require_zone(feature, "DuckDB")
    if kind.startswith(("timestamp", "date")):  # an infinity is missing, as in DuckDB's own hour()
        return SQLExpression(f"CASE WHEN isfinite(#{place + 1}) THEN #{place + 1} END")
    return _column(place)


def _holds(kind: DuckDBPyType, name: str) -> bool:
    """Return whether a type is the named one, or has it within."""
    is_nested = kind.id in ("array", "list", "map", "struct", "union")
    inner = (child for _, child in kind.children) if is_nested else ()
    return kind.id == name or any(isinstance(c, DuckDBPyType) and _holds(c, name) for c in inner)


def _connect_like(relation: DuckDBPyRelation) -> duckdb.DuckDBPyConnection:
    """The input's connection is busy while it streams, so it cannot also read the stream.

    A new database takes some tens of milliseconds. But in a shared one, unrelated results would
    share their memory limit, their settings and their tables.
    """
    asking = ", ".join(f"current_setting('{name}')" for name in _SETTINGS)
    ((_, *values),) = relation.limit(0).aggregate(f"count(*), {asking}").fetchall()
    connection = duckdb.connect()
    for name, value in zip(_SETTINGS, values, strict=True):
        connection.execute(f"SET {name} = ?", [value])
    return connection


def _schema(relation: DuckDBPyRelation) -> pa.Schema:
    return relation.limit(0).to_arrow_table().schema


def _numbered(relation: DuckDBPyRelation, columns: list[Expression]) -> DuckDBPyRelation:
    return relation.project(*(column.alias(f"c{i}") for i, column in enumerate(columns)))


class _Stream:
    """Starts the query afresh each time it is scanned. Its last columns give way to features."""

    def __init__(self, query: DuckDBPyRelation, request: Request) -> None:
        self._query, self._request = query, request
        self._schema = self._extended(arrow.no_rows(_schema(query))).schema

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
    for name, kind in zip(relation.columns, types, strict=True):
        if _holds(kind, "variant"):
            raise TypeError(f"column {name!r} is a VARIANT, which Arrow garbles; cast it to JSON")

    # A type that Arrow would change, such as UUID or ENUM, or might wrap, travels as text.
    connection = _connect_like(relation)
    returned = connection.from_arrow(arrow.no_rows(_schema(_numbered(relation, own)))).types
    sent = [
        column if kind == back and not _holds(kind, "interval") else column.cast(VARCHAR)
        for column, kind, back in zip(own, types, returned, strict=True)
    ]
    received = connection.from_arrow(_Stream(_numbered(relation, sent + sources), request))
    restored = [column.cast(kind) for column, kind in zip(own, types, strict=True)]
    added = [_column(len(own) + i) for i in range(len(request.names))]
    named = zip(restored + added, relation.columns + request.names, strict=True)
    return received.project(*(column.alias(name) for column, name in named))
