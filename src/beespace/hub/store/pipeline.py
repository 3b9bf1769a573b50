"""Prepared statements on PostgreSQL. They wait in line until an answer is needed, and then share one round trip."""

import select
from collections.abc import Callable, Sequence
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

_SUCCESS = (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK)
# It is given the names of the columns, and gives what turns a tuple into a row.
RowMaker = Callable[[list[str]], Any]


class _Statement:
    def __init__(self, name: bytes, connection: psycopg.Connection[Any]) -> None:
        self.name = name
        self.transformer = Transformer(connection)
        self._make_row: Any = None

    def rows(self, result: PGresult, row_maker: RowMaker) -> list[Any]:
        self.transformer.set_pgresult(result, set_loaders=self._make_row is None)
        if self._make_row is None:
            self._make_row = row_maker([(result.fname(at) or b"").decode() for at in range(result.nfields)])
        return self.transformer.load_rows(0, result.ntuples, self._make_row)


class Pipeline:
    """For one connection. psycopg's own spends more in Python than the round trips that it saves."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection, self._pq = connection, connection.pgconn
        self._statements: dict[str, _Statement] = {}
        self._line: list[tuple[_Statement, Any, list[Any] | None, RowMaker]] = []

    def add(self, text: str, values: Sequence[Any], into: list[Any] | None, row_maker: RowMaker) -> None:
        """Its rows go `into` that list, at the next `send`."""
        if (statement := self._statements.get(text)) is None:
            name = b"beespace_%d" % len(self._statements)
            self._check(self._pq.prepare(name, text.encode()))
            statement = self._statements[text] = _Statement(name, self._connection)
        dumped = statement.transformer.dump_sequence(values, [PyFormat.TEXT] * len(values))
        self._line.append((statement, dumped, into, row_maker))

    def send(self) -> None:
        """Run all that is in line. After a failure, the server skips the rest."""
        line, self._line = self._line, []
        if len(line) == 1:
            results = [self._pq.exec_prepared(line[0][0].name, line[0][1])]
        else:
            results = self._exchange([(statement.name, values) for statement, values, *_ in line]) if line else []
        for (statement, _, into, row_maker), result in zip(line, results, strict=True):
            self._check(result)
            if into is not None:
                into += statement.rows(result, row_maker)

    def drop(self) -> None:
        self._line = []

    def _exchange(self, line: list[tuple[bytes, Any]]) -> list[PGresult]:
        pq, results = self._pq, list[PGresult]()
        try:
            pq.enter_pipeline_mode()
            for name, values in line:
                pq.send_query_prepared(name, values)
            pq.pipeline_sync()
            while pq.flush():  # The server stops reading while its answers are not read.
                self._await(select.POLLIN | select.POLLOUT)
            while len(results) <= len(line):  # The last is the answer to the sync.
                while pq.is_busy():
                    self._await(select.POLLIN)
                if (result := pq.get_result()) is not None:
                    results.append(result)
                elif self._connection.closed:
                    raise psycopg.OperationalError(pq.get_error_message())
            pq.exit_pipeline_mode()
        except BaseException:
            pq.finish()  # Nobody could tell which answer comes next.
            raise
        return results[:-1]

    def _await(self, events: int) -> None:
        """libpq would wait too, but with the GIL held."""
        poll = select.poll()
        poll.register(self._pq.socket, events)
        poll.poll()
        self._pq.consume_input()

    def _check(self, result: PGresult) -> None:
        if result.status not in _SUCCESS:
            error = psycopg.errors.error_from_result(result)
            raise psycopg.OperationalError(str(error)) if self._connection.closed else error
