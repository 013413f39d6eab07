"""Make functions known to a database, and leave the user's transaction and open result whole.

A cursor of our own registers them. It is outside any transaction, so no rollback removes a function
and no two transactions collide over one.
"""

import contextlib
import itertools
import threading
from collections.abc import Sequence
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from . import former_views, names
from .functions import FormerFunction, Function, Step

AnyFunction = Function | FormerFunction

# "side_effects" stops DuckDB 1 from calling a function on rows that the user has already dropped.
_OPTIONS: dict[str, Any] = {"type": "arrow", "null_handling": "special", "side_effects": True}
#: Binding this puts the number of the running query in a column's name, and runs no other query.
_RUNNING_QUERY = """FROM query(concat('SELECT 1 AS "', current_query_id(), '"'))"""
_NO_QUERY = str(2**64 - 1)

_lock = threading.Lock()
_stand_ins = itertools.count()
#: This is no cache: a database goes on calling a function after the cursor that registered it has
#: closed and let go of it.
_functions: dict[str, Function] = {}


def _create(owner: DuckDBPyConnection, name: str, function: AnyFunction) -> None:
    owner.create_function(name, function, None, owner.struct_type(function.returns), **_OPTIONS)


def _is_known(relation: DuckDBPyRelation, function: AnyFunction) -> bool:
    """Ask by binding a call, which reads no row and cannot abort a transaction."""
    nulls = ", ".join(["NULL"] * len(function.parameters))
    with contextlib.suppress(duckdb.CatalogException):
        return bool(relation.project(f"{function.name}({nulls})").types)
    return False


def _reveal(connection: DuckDBPyConnection, function: AnyFunction) -> bool:
    """Let a connection call a function that is newer than its transaction or its open result.

    It registers the function again as a stand-in, behind a temporary macro of the true name. So a
    view holds only that name. With a result open this returns false, as DuckDB 1 would end it.
    """
    if _is_known(connection.sql("SELECT 1"), function):
        return True
    if connection.sql(_RUNNING_QUERY).columns != [_NO_QUERY]:
        return False
    stand_in, passed = f"sinpe_fast_stand_in_{next(_stand_ins)}", ", ".join(function.parameters)
    _create(connection, stand_in, function)
    # `execute` would drop the unread rows of a finished statement.
    connection.sql(f"CREATE TEMPORARY MACRO {function.name}({passed}) AS {stand_in}({passed})")
    return True


def register(
    relation: DuckDBPyRelation, connection: DuckDBPyConnection, steps: Sequence[Step]
) -> list[tuple[str, int]]:
    """Return the name of each step's function, and the step's number in it."""
    named = [Function(names.of_function(step), step.returns) for step in steps]
    with _lock:
        needed = [_functions.setdefault(function.name, function) for function in named]
        calls = [(f.name, f.add(step)) for f, step in zip(needed, steps, strict=True)]
        # All come before any look at the connection, which fixes what its transaction sees.
        with connection.cursor() as cursor:
            former = former_views.functions_for(cursor, steps)
            every: list[AnyFunction] = [*needed, *former]
            for each in every:
                with contextlib.suppress(duckdb.CatalogException):  # it is there already
                    _create(cursor, each.name, each)
        for function in needed:
            if not _reveal(connection, function):
                raise RuntimeError(
                    "the connection has an open result, which adding a new feature would end. "
                    "Read it to its end first, as fetchall() does and fetchone() does not; or call "
                    "with_features before you open it, or open it on connection.cursor()"
                )
            if not _is_known(relation, function):
                raise ValueError(
                    "connection leads to another database or transaction; pass the relation's own"
                )
        for other in former:
            _reveal(connection, other)
    return calls
