"""Add the calls of the features' functions to a relation."""

from typing import Any

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyRelation, Expression, SQLExpression

from ..._columns.values import refuse_dtype, refuse_text
from .. import lists
from ..core import Request
from . import registering
from .functions import Step, kind_of
from .names import quoted

Fields = list[tuple[str, str]]  # of a struct: each name with its type

_LISTS = "list", "array"
_WIDEST_ARRAY, _MOST_FIELDS = 100_000, 128
_AS_IT_IS, _AS_DIGITS = "{0}", "CAST({0} AS VARCHAR)"  # Arrow has no integers of 128 bits
_IF_FINITE = "CASE WHEN isfinite({0}) THEN {0} END"  # an infinity is missing, as in DuckDB's hour()
_IF_FINITE_INSTANT = "CASE WHEN isfinite({0}::TIMESTAMPTZ) THEN {0} END"
#: Arrow counts an interval's hours in nanoseconds, which wrap after 292 years. Its days do not.
_IN_DAYS = "{0} - to_hours(hour({0}) // 24 * 24) + to_days(CAST(hour({0}) // 24 AS INTEGER))"
_INTEGERS = [
    sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")
]
_DATES = ["date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"]
_INSTANTS = ["timestamp with time zone", "timestamptz_ns"]
#: For each type that can be read, the SQL that sends it, and an Arrow type of the same kind.
_SOURCES = {
    **dict.fromkeys([*_INTEGERS, "float", "double", "decimal"], (_AS_IT_IS, pa.int64())),
    **dict.fromkeys(["hugeint", "uhugeint", "bignum"], (_AS_DIGITS, pa.int64())),
    **dict.fromkeys(_DATES, (_IF_FINITE, pa.timestamp("s"))),
    **dict.fromkeys(["time", "time_ns"], (_AS_IT_IS, pa.time32("s"))),
    "time with time zone": ("CAST({0} AS TIME)", pa.time32("s")),
    **dict.fromkeys(_INSTANTS, (_IF_FINITE_INSTANT, pa.timestamp("s", "UTC"))),
    "interval": (_IN_DAYS, pa.duration("s")),
    "null": (_AS_IT_IS, pa.null()),
}


def _size(column: Any) -> int | None:
    """Return the length of an array type."""
    return dict(column.children)["size"] if column.id == "array" else None


def _step(request: Request, column: Any) -> tuple[Step, str]:
    """Check one feature against its column's type. Return its step, and the SQL to send it by."""
    (feature,), takes_lists = request.features, column.id in _LISTS
    if feature._is_vector and (width := feature._settings.width) > _WIDEST_ARRAY:
        raise ValueError(
            f"into is {feature.names[0]!r}, a vector of {width} values, but DuckDB's arrays hold "
            f"at most {_WIDEST_ARRAY:,}; use fewer features, or split them among several vectors"
        )
    element = column.children[0][1] if takes_lists else column
    if (kind := element.id) in _LISTS:
        raise lists.refuse_deeper(feature)
    if kind in ("varchar", "enum"):
        raise refuse_text(feature._label, kind, "DuckDB")
    if kind not in _SOURCES:
        raise refuse_dtype(feature._label, column)
    sql, like = _SOURCES[kind]
    step = Step(request, kind_of(like), takes_digits=False)
    step.run(pa.nulls(0, like))  # checks the type
    step = step._replace(takes_digits=sql == _AS_DIGITS, takes_lists=takes_lists)
    return step, f"list_transform({{0}}, lambda item: {sql.format('item')})" if takes_lists else sql


def _narrower(groups: list[Fields], before: int) -> tuple[list[str], list[Fields]]:
    """Cut the structs that follow `before` other columns. Return each part's SQL, and its fields.

    Taking one field costs DuckDB as much as the whole struct, so taking each from a wide one takes
    quadratic time. A cast takes many for the same cost.
    """
    sql, parts = [], []
    for place, group in enumerate(groups, before + 1):
        size = max(_MOST_FIELDS // 2, -(-len(group) // _MOST_FIELDS))
        for first in range(0, len(group), size):
            parts.append(part := group[first : first + size])
            sql.append(f"CAST(#{place} AS STRUCT({', '.join(map(' '.join, part))}))")
    return sql, parts


def _project(relation: DuckDBPyRelation, sql: list[str], names: list[str]) -> DuckDBPyRelation:
    return relation.project(*map(Expression.alias, map(SQLExpression, sql), names))


def extend(relation: DuckDBPyRelation, request: Request) -> DuckDBPyRelation:
    names, types = relation.columns, relation.types
    request.check_for_sql("DuckDB", names)
    # Only a private name leads from a relation to its connection, and DuckDB 1 lacks it. There,
    # asking the relation itself for a missing attribute would look for a column.
    connection = request.connection or (relation._con if "_con" in dir(relation) else None)
    if not isinstance(connection, duckdb.DuckDBPyConnection):
        raise TypeError(
            f"connection is {request.connection!r}; pass the one that made the relation, which "
            "for duckdb.sql is duckdb.default_connection()"
        )
    # A name still finds its column after the table has changed, but only a place tells twins apart.
    own = list(map(quoted, names))
    if len({name.lower() for name in names}) < len(names):
        own = [f"#{place + 1}" for place in range(len(names))]

    steps, sources, casts = [], [], []
    for feature, place in request.places(names):
        step, sql = _step(request._replace(features=(feature,), connection=None), types[place])
        steps.append(step)
        sources.append(sql.format(own[place]))
        size = _size(types[place])  # the function gives lists for arrays too
        casts += [f"::{each[:-2]}[{size}]" if size else "" for each in step.returns.values()]
    # The sources get names first, since DuckDB 1 cannot pass a place to a macro.
    spare = request.spare_names(names)
    calls = zip(registering.register(relation, connection, steps), spare, strict=True)
    structs = [f"{name}({quoted(source)}, {number})" for (name, number), source in calls]
    sent = _project(relation, own + sources, names + spare)
    computed = _project(sent, own + structs, names + spare)
    groups = [list(step.returns.items()) for step in steps]
    while max(map(len, groups)) > _MOST_FIELDS:
        structs, groups = _narrower(groups, len(own))
        parts = [f"{spare[0]}_{i}" for i in range(len(groups))]
        computed = _project(computed, own + structs, names + parts)
    fields = [f"(#{i}).{key}" for i, group in enumerate(groups, len(own) + 1) for key, _ in group]
    return _project(computed, own + list(map(str.__add__, fields, casts)), names + request.names)
