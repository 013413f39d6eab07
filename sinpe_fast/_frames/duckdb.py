"""DuckDB relations. A function on their own connection gets each source column, and no other."""

import contextlib
import hashlib
import threading
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyRelation, Expression, SQLExpression

from .._columns.values import refuse_dtype, refuse_text
from . import arrow
from .core import Request, require_zone

_MOST_NAMES = 1000  # to try for one function
# "side_effects" stops DuckDB 1 from calling a function on rows that the user has already dropped.
_OPTIONS = {"type": "arrow", "null_handling": "special", "side_effects": True}
_REGISTERING = threading.Lock()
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


class _Function(NamedTuple):
    """One feature as a function of DuckDB's, which returns a struct of its columns."""

    request: Request
    takes_digits: bool

    def __call__(self, values: Any) -> pa.StructArray:
        """`values` may be of any type, since a table can change after its relation was made."""
        (feature,) = self.request.features
        if getattr(values.type, "tz", None):
            require_zone(feature, "DuckDB")
        if self.takes_digits:
            values = [digits and int(digits) for digits in values.to_pylist()]
        return arrow.as_struct(feature, self.request, values)


#: Every function that was registered, by name. This is no cache: a database goes on calling one
#: after the cursor that registered it has closed and let go of it.
_functions: dict[str, _Function] = {}


def _is_known(relation: DuckDBPyRelation, name: str) -> bool:
    """Ask by binding a call, which reads no row and cannot abort a transaction."""
    with contextlib.suppress(duckdb.CatalogException):
        return bool(relation.project(f"{name}(NULL)").types)
    return False


def _is_held(connection: Any, name: str) -> bool:
    """Return whether an open transaction has added this name. To add it again would abort ours."""
    with connection.cursor() as trial, contextlib.suppress(duckdb.CatalogException):
        try:
            trial.begin().create_function(name, lambda x: x, None, "INT")  # closing rolls it back
        except duckdb.TransactionException:
            return True
    return False


def _register(relation: DuckDBPyRelation, connection: Any, function: _Function) -> str:
    """Return a function's name. It follows from the feature, so that calls and views share it."""
    (feature,), keywords = function.request.features, function.request.keywords
    digest = hashlib.sha256(repr((feature, keywords, function.takes_digits)).encode()).hexdigest()
    real = "DOUBLE" if keywords["dtype"] == "float64" else "FLOAT"
    column = f"{real}[{feature._settings.width}]" if feature._is_vector else real
    returns = duckdb.struct_type({f"c{i}": column for i in range(len(feature.names))})
    cursor = connection.cursor()  # which is outside any transaction
    for attempt in range(_MOST_NAMES):
        name = f"sinpe_fast_{digest[:16]}_{attempt}"
        if (kept := _functions.setdefault(name, function)) != function:
            continue  # another feature has the same repr
        if not _is_known(relation, name) and _is_held(connection, name):
            continue
        # A rollback removes a function, and then only another cursor can register its name again.
        # An open transaction does not see what another cursor adds, and needs the next name.
        for owner in (connection, cursor):
            if not (_is_known(relation, name) or _is_known(cursor.sql("SELECT 1"), name)):
                with contextlib.suppress(duckdb.NotImplementedException, duckdb.CatalogException):
                    owner.create_function(name, kept, None, returns, **_OPTIONS)
        if _is_known(relation, name):
            return name
        if _is_known(connection.sql("SELECT 1"), name):
            raise ValueError("connection leads to another database; pass the relation's own")
    raise RuntimeError(f"DuckDB took no function for {feature}; end the transaction and call again")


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
    own = ['"' + name.replace('"', '""') + '"' for name in names]
    if len({name.lower() for name in names}) < len(names):
        own = [f"#{place + 1}" for place in range(len(names))]

    structs, fields = [], []
    for feature, place in request.places(names):
        if (kind := types[place].id) in ("varchar", "enum"):
            raise refuse_text(feature._label, kind, "DuckDB")
        if kind not in _SOURCES:
            raise refuse_dtype(feature._label, types[place])
        sql, like = _SOURCES[kind]
        alone = request._replace(features=(feature,), connection=None)
        _Function(alone, False)(pa.nulls(0, like))  # checks the type
        with _REGISTERING:
            name = _register(relation, connection, _Function(alone, sql == _AS_DIGITS))
        structs.append(f"{name}({sql.format(own[place])})")
        fields += [f"(#{len(own) + len(structs)}).c{i}" for i in range(len(feature.names))]
    computed = _project(relation, own + structs, names + request.spare_names(names))
    return _project(computed, own + fields, names + request.names)
