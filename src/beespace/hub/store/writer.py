"""The write path: one thread, which commits in groups.

A commit costs a flush to disk, however little it holds. So the writes that queued up for a project share one
transaction, and none is answered before the commit. If one fails, the group is run again with a savepoint for each.
"""

import asyncio
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy import exc

from beespace.errors import NotFound
from beespace.hub.store.database import Database
from beespace.hub.store.prepared import Prepared
from beespace.hub.store.receipts import Receipts
from beespace.hub.store.schema import events, orgs, projects
from beespace.hub.store.wakeups import Wakeups

T = TypeVar("T")

_GROUP_SIZE = 60  # PostgreSQL slows down past 64 savepoints in a transaction.
# Refusals come in bursts, as in a race. For this long after one, savepoints are used from the start.
_WARY_SECONDS = 1.0
_LOCK_ORG = sa.select(orgs.c.id).where(orgs.c.id == sa.bindparam("org")).with_for_update(key_share=True)
_LOCK_PROJECT = Prepared(
    sa.select(projects.c.last_seq).where(projects.c.id == sa.bindparam("project")).with_for_update(key_share=True)
)
_ADVANCE = Prepared(
    projects.update().where(projects.c.id == sa.bindparam("project")).values(last_seq=sa.bindparam("seq"))
)
_APPEND = Prepared(events.insert())
_SAVEPOINT = Prepared(sa.text("SAVEPOINT job"))


@dataclass
class Transaction:
    db: sa.Connection
    last_seq: int = 0
    events: list[dict[str, Any]] = field(default_factory=list)
    woken: set[str] = field(default_factory=set)
    receipts: Receipts | None = None
    # The hashes of the group's callers' tokens, and what `tokens.standing` has read ahead of them.
    callers: list[str] = field(default_factory=list)
    standings: dict[str, Any] | None = None

    @property
    def next_seq(self) -> int:
        return self.last_seq + len(self.events) + 1


@dataclass
class _Job:
    org_id: str
    project_id: str | None
    work: Callable[[Transaction], Any]
    caller: str
    key: str | None
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class _Spoiled(Exception):
    """A write failed with no savepoint to go back to."""


class Writer:
    def __init__(self, database: Database, wakeups: Wakeups) -> None:
        self._database = database
        self._wakeups = wakeups
        self._loop = asyncio.get_running_loop()
        self._queue: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._failed_at = -_WARY_SECONDS
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def submit(
        self, org_id: str, project_id: str | None, work: Callable[[Transaction], T], caller: str, key: str | None
    ) -> asyncio.Future[T]:
        """Run `work` under the project's lock or, with no project, the org's. It may be run twice."""
        job = _Job(org_id, project_id, work, caller, key, self._loop.create_future())
        self._queue.put(job)
        return job.future

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        while True:
            jobs = [self._queue.get()]
            while len(jobs) < _GROUP_SIZE and not self._queue.empty():
                jobs.append(self._queue.get())
            groups: dict[str, list[_Job]] = {}
            for job in filter(None, jobs):
                groups.setdefault(job.project_id or job.org_id, []).append(job)
            for group in groups.values():
                woken: set[str] = set()
                try:
                    woken = self._commit(group)
                except Exception as error:
                    for job in group:
                        job.error = error
                self._loop.call_soon_threadsafe(self._answer, group, woken)
            if None in jobs:
                return

    def _commit(self, group: list[_Job]) -> set[str]:
        if time.monotonic() - self._failed_at > _WARY_SECONDS:
            with suppress(_Spoiled):
                return self._commit_with(group, _attempt_bare)
        woken = self._commit_with(group, _attempt)
        if any(job.error for job in group):
            self._failed_at = time.monotonic()
        return woken

    def _commit_with(self, group: list[_Job], attempt: Callable[[Transaction, _Job], None]) -> set[str]:
        project_id = group[0].project_id
        with self._database.writing() as db:
            transaction = Transaction(db, callers=[job.caller for job in group])
            if project_id is None:
                db.execute(_LOCK_ORG, {"org": group[0].org_id})
            elif not (locked := _LOCK_PROJECT.rows(db, {"project": project_id})):
                raise NotFound("This project was deleted. Run `beespace init` to start a new one.")
            else:
                transaction.last_seq = locked[0].last_seq
            transaction.receipts = Receipts(db, [job.key for job in group if job.key])
            for job in group:
                attempt(transaction, job)
            transaction.receipts.save()
            if project_id and transaction.events:
                _APPEND.change(db, *transaction.events)
                _ADVANCE.change(db, {"project": project_id, "seq": transaction.next_seq - 1})
                transaction.woken.add(project_id)
            self._wakeups.announce(db, transaction.woken)
        return transaction.woken

    def _answer(self, group: list[_Job], woken: set[str]) -> None:
        self._wakeups.wake(woken)
        for job in group:
            if job.future.cancelled():
                continue
            if job.error:
                job.future.set_exception(job.error)
            else:
                job.future.set_result(job.result)


def _attempt_bare(transaction: Transaction, job: _Job) -> None:
    try:
        job.result = job.work(transaction)
    except (exc.OperationalError, exc.InterfaceError):
        raise
    except Exception as error:
        raise _Spoiled from error


def _attempt(transaction: Transaction, job: _Job) -> None:
    """Run one write. If it fails, nothing of it stays, and the rest of the group goes on."""
    kept = len(transaction.events)
    _SAVEPOINT.change(transaction.db, {})
    try:
        job.result = job.work(transaction)
    except (exc.OperationalError, exc.InterfaceError):
        raise  # The database itself is in trouble, so the whole group is.
    except Exception as error:
        transaction.db.exec_driver_sql("ROLLBACK TO SAVEPOINT job")
        del transaction.events[kept:]
        job.error = RuntimeError(repr(error)) if isinstance(error, StopIteration) else error  # No future takes that.
