"""Find the functions that a database's views of format 4 call, and the steps that serve them."""

import collections
import contextlib
import re
from collections.abc import Iterator, Sequence

import duckdb
from duckdb import DuckDBPyConnection

from ..core import Feature
from . import former_names
from .functions import FormerFunction, Step
from .names import quoted

_NAME = re.compile(r"\b(sinpe_fast_([0-9a-f]{16})_\d+)\b")
_VIEWS = "SELECT sql, view_oid, database_name, schema_name, view_name FROM duckdb_views()"

#: These live as long as a database may call them.
_functions: dict[str, FormerFunction] = {}
#: Features that print alike were told apart by the order of their calls.
_alike: dict[str, list[Feature]] = collections.defaultdict(list)


def _missing_in(cursor: DuckDBPyConnection, view: str) -> Iterator[tuple[str, str]]:
    """Bind a view. An error names one function, so a macro of this cursor's then stands for it."""
    while True:
        try:
            cursor.sql(f"FROM {view}")
            return
        except duckdb.Error as error:
            if not (found := _NAME.search(str(error).partition("\n")[0])):
                return
        yield found[1], found[2]
        cursor.execute(f"CREATE TEMPORARY MACRO {found[1]}(source) AS NULL")


def _called(connection: DuckDBPyConnection, columns: set[str]) -> Iterator[tuple[str, str]]:
    """Yield the names that the views call, each with its digest."""
    # An attached catalog that cannot be reached is no reason to refuse a feature.
    with connection.cursor() as cursor, contextlib.suppress(duckdb.Error):
        views = cursor.execute(f"{_VIEWS} WHERE NOT internal").fetchall()
        for sql, *_ in views:
            yield from _NAME.findall(sql or "")
        # DuckDB 1 stores a relation's view without its SQL. Binding a view may open its files, so
        # only those that have a column of these features are bound.
        if silent := {oid: path for sql, oid, *path in views if not sql}:
            listed = cursor.execute("SELECT table_oid, column_name FROM duckdb_columns()")
            for oid in {oid for oid, name in listed.fetchall() if name in columns} & set(silent):
                yield from _missing_in(cursor, ".".join(map(quoted, silent[oid])))


def _own_name(step: Step) -> str | None:
    """Return the name that this very call had, unless that came from an object's address."""
    if " at 0x" in repr(step.feature._arguments.get("tz")):
        return None
    digest, number = former_names.own_digest(step), 0
    if not former_names.prints_in_full(step.feature):
        if step.feature not in _alike[digest]:
            _alike[digest].append(step.feature)
        number = _alike[digest].index(step.feature)
    return f"sinpe_fast_{digest}_{number}"


def functions_for(connection: DuckDBPyConnection, steps: Sequence[Step]) -> list[FormerFunction]:
    """Return the functions to register for these steps. The caller holds a lock."""
    # Format 4 had neither lists nor epochs.
    steps = [step for step in steps if not (step.takes_lists or step.feature._settings.epoch)]
    # A call's own name needs no search, so it also serves a database that is attached later.
    served = [(name, step) for step in steps if (name := _own_name(step))]
    called = collections.defaultdict(set)
    for name, digest in _called(connection, {n for step in steps for n in step.feature.names}):
        called[digest].add(name)
    for step in steps:
        if called and former_names.prints_in_full(step.feature):
            for digest in called.keys() & former_names.all_digests(step):
                served += [(name, step) for name in called[digest]]
    for name, step in served:
        _functions.setdefault(name, FormerFunction(name, step.returns)).add(step)
    return [_functions[name] for name in dict(served)]
