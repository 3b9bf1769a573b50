"""Statements on the busiest paths. SQLAlchemy compiles each once, and after that the driver runs it directly.

Going through SQLAlchemy costs several times what the database takes to answer a lookup by key.
"""

import sqlite3
import time
from collections import namedtuple
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc
from sqlalchemy.dialects import sqlite

# PostgreSQL keeps the plan that it made when a table was small.
_REPLAN_SECONDS = 2
_NAMED_SQLITE = sqlite.dialect(paramstyle="named")

sqlite3.register_converter("BOOLEAN", b"1".__eq__)


class Prepared:
    def __init__(self, statement: Any) -> None:
        """A parameter that is a list stands for an `IN` list."""
        self._statement = statement
        self._compiled: dict[tuple[object, ...], tuple[str, dict[str, Any]]] = {}
        self._row: Any = None

    def rows(self, db: sa.Connection, parameters: Mapping[str, Any]) -> list[Any]:
        cursor = self._run(db, [parameters])
        if self._row is None:
            self._row = partial(tuple.__new__, namedtuple("Row", [c[0] for c in cursor.description], rename=True))
        try:
            return list(map(self._row, cursor.fetchall()))
        except sqlite3.Error as error:
            raise _wrapped(db, error) from error

    def change(self, db: sa.Connection, *each: Mapping[str, Any]) -> int:
        """Run it for each set of parameters, which must be alike, and count the rows that it touched."""
        return int(self._run(db, each).rowcount) if each else 0

    def _run(self, db: sa.Connection, each: Sequence[Mapping[str, Any]]) -> Any:
        first, is_sqlite = each[0], db.dialect.name == "sqlite"
        lists = [(name, value) for name, value in first.items() if type(value) is list]
        key = (is_sqlite, *first, *(len(value) for _, value in lists))
        if (known := self._compiled.get(key)) is None:
            known = self._compiled[key] = self._compile(_NAMED_SQLITE if is_sqlite else db.dialect, first)
        text, fixed = known
        if lists:
            fixed = fixed | {f"{name}_{at}": item for name, value in lists for at, item in enumerate(value, 1)}
        try:
            cursor = _cursor(db)
            if len(each) > 1:
                cursor.executemany(text, [{**fixed, **parameters} for parameters in each])
            elif is_sqlite:
                cursor.execute(text, {**fixed, **first})
            else:
                cursor.execute(text, {**fixed, **first}, prepare=True)
        except db.dialect.loaded_dbapi.Error as error:
            raise _wrapped(db, error) from error
        return cursor

    def _compile(self, dialect: sa.Dialect, parameters: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        columns = self._statement.table.c if self._statement.is_dml else ()
        compiled = self._statement.compile(
            dialect=dialect, column_keys=[name for name in parameters if name in columns]
        )
        state = compiled.construct_expanded_state(parameters)
        return state.statement, {name: value for name, value in state.parameters.items() if name not in parameters}


_DISCARD_PLANS = Prepared(sa.text("DISCARD PLANS"))


def refresh_plans(db: sa.Connection) -> None:
    if db.dialect.name == "postgresql" and time.monotonic() - db.info.get("planned_at", 0) > _REPLAN_SECONDS:
        db.info["planned_at"] = time.monotonic()
        _DISCARD_PLANS.change(db, {})


def _cursor(db: sa.Connection) -> Any:
    """psycopg looks up how to convert each type anew for each cursor."""
    own = db.connection
    if (cursor := own.info.get("cursor")) is None:
        cursor = own.info["cursor"] = own.cursor()
    return cursor


def _wrapped(db: sa.Connection, error: Exception) -> Exception:
    """As SQLAlchemy would have raised it."""
    if is_lost := bool(getattr(db.connection.dbapi_connection, "closed", False)):
        db.invalidate()
        db.engine.dispose()  # The pool's others went with it.
    kind = db.dialect.loaded_dbapi.Error
    return exc.DBAPIError.instance("prepared", None, error, kind, True, is_lost, db.dialect)
