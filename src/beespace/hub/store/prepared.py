"""Statements on the busiest paths. SQLAlchemy compiles each once, and after that the driver runs it directly.

Going through SQLAlchemy costs several times what the database takes to answer a lookup by key. On PostgreSQL a
statement is sent only once some answer is needed, so a write's failure may be raised by a later statement.
"""

import sqlite3
from collections import namedtuple
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import exc

sqlite3.register_converter("BOOLEAN", b"1".__eq__)


class _Compiled(NamedTuple):
    text: str
    # The parameters in the order of their places, and the values of those that the statement itself gives.
    names: Sequence[str]
    fixed: dict[str, Any]


class Prepared:
    def __init__(self, statement: Any) -> None:
        """A parameter that is a list stands for an `IN` list."""
        self._statement = statement
        self._compiled: dict[tuple[object, ...], _Compiled] = {}
        self._make_row: Any = None

    def rows(self, db: sa.Connection, parameters: Mapping[str, Any]) -> list[Any]:
        self._run(db, [parameters], rows := list[Any]())
        settle(db)
        return rows

    def rows_soon(self, db: sa.Connection, parameters: Mapping[str, Any]) -> list[Any]:
        """A list that holds the rows after the next `rows` or `settle`."""
        self._run(db, [parameters], rows := list[Any]())
        return rows

    def change(self, db: sa.Connection, *each: Mapping[str, Any]) -> None:
        """Run it for each set of parameters, which must be alike."""
        if each:
            self._run(db, each, None)

    def _run(self, db: sa.Connection, each: Sequence[Mapping[str, Any]], into: list[Any] | None) -> None:
        first, own = each[0], db.info
        lists = {name: _padded(value) for name, value in first.items() if type(value) is list}
        key = (db.dialect.name, *first, *map(len, lists.values()))
        if (compiled := self._compiled.get(key)) is None:
            compiled = self._compiled[key] = self._compile(db.dialect, {**first, **lists})
        text, names, fixed = compiled
        if lists:
            fixed = fixed | {f"{name}_{at}": item for name, value in lists.items() for at, item in enumerate(value, 1)}
        values = [[*map({**fixed, **parameters}.__getitem__, names)] for parameters in each]
        try:
            if pipeline := own.get("pipeline"):
                for one in values:
                    pipeline.add(text, one, into, self._row_maker)
            elif len(values) > 1:
                own["cursor"].executemany(text, values)
            else:
                cursor = own["cursor"].execute(text, values[0])
                if into is not None:
                    into += map(
                        self._make_row or self._row_maker([c[0] for c in cursor.description]), cursor.fetchall()
                    )
        except db.dialect.loaded_dbapi.Error as error:
            raise _wrapped(db, error, "prepared") from error

    def _compile(self, dialect: sa.Dialect, parameters: Mapping[str, Any]) -> _Compiled:
        columns = self._statement.table.c if self._statement.is_dml else ()
        compiled = self._statement.compile(
            dialect=type(dialect)(paramstyle="qmark" if dialect.name == "sqlite" else "numeric_dollar"),  # type: ignore[call-arg]
            column_keys=[name for name in parameters if name in columns],
        )
        state = compiled.construct_expanded_state(parameters)
        fixed = {name: value for name, value in state.parameters.items() if name not in parameters}
        return _Compiled(state.statement, state.positiontup, fixed)

    def _row_maker(self, columns: list[str]) -> Any:
        self._make_row = self._make_row or partial(tuple.__new__, namedtuple("Row", columns, rename=True))
        return self._make_row


def settle(db: sa.Connection, *, commits: bool = False) -> None:
    """Run what has waited for a round trip."""
    if pipeline := db.info.get("pipeline"):
        try:
            pipeline.send()
        except db.dialect.loaded_dbapi.Error as error:
            raise _wrapped(db, error, None if commits else "prepared") from error


def _padded(items: list[Any]) -> list[Any]:
    """To a power of two, as each length is a statement of its own."""
    return items + items[-1:] * ((1 << (len(items) - 1).bit_length()) - len(items))


def _wrapped(db: sa.Connection, error: Exception, statement: str | None) -> Exception:
    """As SQLAlchemy would have raised it. It names no statement for a commit."""
    if is_lost := bool(getattr(db.connection.dbapi_connection, "closed", False)):
        db.invalidate()
        db.engine.dispose()  # The pool's others went with it.
    kind = db.dialect.loaded_dbapi.Error
    return exc.DBAPIError.instance(statement, None, error, kind, True, is_lost, db.dialect)
