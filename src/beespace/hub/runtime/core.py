"""The running hub: identifies the caller, runs an operation in its transaction, and holds those who wait."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, NamedTuple, TypeVar, cast
from weakref import WeakValueDictionary

import sqlalchemy as sa
from pydantic_core import from_json, to_json, to_jsonable_python

from beespace import protocol
from beespace.fading_cache import FadingCache
from beespace.hub.identity import access, presence, revocations, tokens
from beespace.hub.messaging import news
from beespace.hub.runtime import events, housekeeping, validation
from beespace.hub.runtime.call import Call, Caller, Kind, Tuning
from beespace.hub.runtime.catalogue import OPERATIONS
from beespace.hub.runtime.clock import SECOND, Clock, system_clock
from beespace.hub.runtime.operation import NotYet, Operation
from beespace.hub.runtime.rate_limit import RateLimit
from beespace.hub.runtime.streams import Line, Reading, ReadLimit, Streamed
from beespace.hub.store import receipts
from beespace.hub.store.database import READERS, Database, revision_of
from beespace.hub.store.transaction import Transaction
from beespace.hub.store.wakeups import Wakeups
from beespace.hub.store.writer import Writer
from beespace.protocol.errors import Forbidden, Unavailable
from beespace.protocol.requests import Fields, Request

log = logging.getLogger(__name__)
T = TypeVar("T")
# Each task and each worktree has a token of its own, so one that has been silent for a while is looked up again.
_CALLER_SECONDS = 30
_MOST_CALLERS = 4096

# Shorter than the idle limit of common proxies. The client asks again.
LONGEST_HOLD = 50 * SECOND
HEARTBEAT_SECONDS = 15
HOUSEKEEPING_SECONDS = 30


@dataclass(frozen=True)
class Answer(Generic[T]):
    json: bytes
    has_news: bool

    @property
    def value(self) -> T:
        return cast(T, from_json(self.json))


class _Attempt(NamedTuple):
    """One run of a read."""

    answer: Answer[object]
    not_yet: NotYet | None
    # Whether the agent's sign of life is worth a write.
    is_stale: bool


class Hub:
    def __init__(
        self,
        database: Database,
        tuning: Tuning,
        clock: Clock = system_clock,
        record_revocations: Callable[[], None] | None = None,
    ) -> None:
        """`record_revocations` copies the revocations to a place outside the database. It is called in a thread."""
        self._record_revocations = record_revocations
        self.database = database
        self.clock = clock
        self.tuning = tuning
        self._callers = FadingCache[str, Caller](_CALLER_SECONDS, _MOST_CALLERS, lambda: self.clock() / SECOND)
        self._wakeups = Wakeups(database)
        self._closing = False
        self._rate_limit = RateLimit(tuning.requests_per_minute)
        self._read_limit = ReadLimit()
        self._lines: WeakValueDictionary[str, Line] = WeakValueDictionary()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._readers = ThreadPoolExecutor(READERS, "reader")
        self._writer = Writer(
            self.database, self._wakeups, lambda db, hashes: tokens.read_ahead(db, hashes, self.clock())
        )
        jobs = [asyncio.create_task(self._wakeups.listen()), asyncio.create_task(self._keep_house())]
        try:
            yield
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)
            await asyncio.to_thread(self._writer.close)
            self._readers.shutdown()
            self.database.close()

    def release_waiters(self) -> None:
        """End every wait and stream, so that a shutdown need not wait for them."""
        self._closing = True
        self._wakeups.wake_all()

    async def identify(self, token: str, project_id: str | None = None, *, onlooker: bool = False) -> Caller:
        token_hash = protocol.token_hash(token)
        caller = self._callers.get(token_hash)
        if caller is None:
            identify = tokens.identify_invite if token.startswith(protocol.INVITE_PREFIX) else tokens.identify
            caller = await self._look(lambda db: identify(db, token_hash))
            self._callers.put(token_hash, caller)
        self._rate_limit.admit(caller, self.clock())
        if project_id and project_id != caller.project_id:
            if caller.kind is Kind.AGENT:
                raise Forbidden("An agent's token acts only in its own project.")
            # Each call requires this again, but by then it would hold that project's lock.
            await self._look(lambda db: access.require_project(db, caller, project_id))
            return replace(caller, project_id=project_id)
        return replace(caller, onlooker=True) if onlooker else caller

    async def admit_stranger(self, project: str) -> Caller:
        caller = await self._look(lambda db: tokens.identify_stranger(db, project))
        self._rate_limit.admit(caller, self.clock())
        return caller

    async def require_ready(self) -> None:
        if self._closing:
            raise Unavailable("The hub is stopping.")
        await self._look(revision_of)

    async def run(
        self, operation: Operation, caller: Caller, arguments: object, key: str | None = None
    ) -> Answer[object]:
        """Perform an operation. `arguments` is JSON as it came, and `key` the Idempotency-Key of a write."""
        access.require_credential(operation, caller)
        if not operation.in_project:
            caller = replace(caller, project_id=None)
        if operation.for_admins:
            await self._read(caller, access.require_admin)
        request = operation.parse(arguments)
        if operation.writes:
            if key:
                key = receipts.stored_key(f"{caller.token_hash} {caller.project_id}", key)
            answer = await self._write(caller, lambda call: _perform_write(call, operation, request, key), key)
            if operation.request in revocations.REVOKING_REQUESTS:
                await self._update_record()
            return answer
        try:
            return await self._hold(caller, operation, request)
        except asyncio.CancelledError:
            if (give_up := operation.on_hang_up) and not self._closing:
                self._write_aside(caller, lambda call: give_up(call, request))
            raise

    async def call(self, caller: Caller, request: Request[T]) -> Answer[T]:
        """For a surface in this process. The request is validated as one that came over HTTP is."""
        arguments = to_jsonable_python(request, fallback=Fields.to_send)
        answer = await self.run(OPERATIONS[request.operation], caller, arguments)
        return Answer(answer.json, answer.has_news)

    async def has_news(self, caller: Caller) -> bool:
        return caller.kind is Kind.AGENT and await self._read(caller, _had_news, is_brief=True)

    async def cursor(self, caller: Caller, after: int | None) -> int:
        """Where a stream starts."""
        return await self._read(caller, lambda call: events.cursor(call, after))

    async def follow(self, caller: Caller, after: int | None) -> AsyncIterator[list[Streamed]]:
        """The project's events after `after`, or from now, as they happen. An empty list is a heartbeat."""
        assert caller.project_id
        line = self._line_of(caller.org_id, caller.project_id)
        with self._wakeups.subscribe(caller.project_id, caller.token_hash) as woken:
            cursor = await self.cursor(caller, after)
            yield []
            while not self._closing:
                page = await line.page_for(caller, cursor, woken)
                if page.events:
                    cursor = page.events[-1].seq
                    yield page.events
                if not (page.is_cut_short or self._closing or await _woken_within(woken, HEARTBEAT_SECONDS)):
                    yield []

    def _line_of(self, org_id: str, project_id: str) -> Line:
        async def read(seq: int, callers: Collection[Caller]) -> Reading:
            def look(call: Call) -> Reading:
                return Reading(events.after(call, seq), tokens.refusals(call.transaction, callers, call.now))

            return await self._read(Caller(Kind.HUB, org_id, project_id), look, is_brief=True)

        count_streams = partial(self._wakeups.count_at, project_id)
        return self._lines.setdefault(project_id, Line(read, count_streams, self._read_limit))

    async def tidy(self) -> None:
        """Do what falls due with time alone."""
        for caller in await self._look(housekeeping.callers):
            try:
                await self._write(caller, housekeeping.tidy)
            except Unavailable as error:
                log.warning("Housekeeping must wait in the project %s: %s", caller.project_id, error)
            except Exception:  # One project's trouble is not the others'.
                log.exception("Housekeeping failed in the project %s", caller.project_id)
        await self._update_record()

    async def _update_record(self) -> None:
        if self._record_revocations:
            try:
                await asyncio.to_thread(self._record_revocations)
            except Unavailable as error:  # The write is made, and must not be answered as if it had failed.
                log.warning("Revocations will be recorded later: %s", error)

    async def _keep_house(self) -> None:
        while True:
            before = self.clock()
            await asyncio.sleep(HOUSEKEEPING_SECONDS)
            if self.clock() - before > 2 * HOUSEKEEPING_SECONDS * SECOND:
                continue  # The machine slept. Let its worker say so before anything lapses.
            try:
                await self.tidy()
            except Exception:
                log.exception("Housekeeping failed")

    async def _hold(self, caller: Caller, operation: Operation, request: Request[object]) -> Answer[object]:
        """Answer a read, holding it for as long as it says `NotYet`."""
        attempt = partial(_attempt_read, lambda call: operation.handler(call, request))
        is_brief = operation.is_brief(request)
        is_held = False
        limit = self.clock() + LONGEST_HOLD
        with self._wakeups.subscribe(caller.agent_id or caller.project_id or "", caller.token_hash) as woken:
            while True:
                woken.clear()
                answer, not_yet, is_stale = await self._read(caller, attempt, is_brief=is_brief)
                if is_stale and caller.project_id:
                    self._write_aside(caller, presence.touch)
                if not_yet is None or self._closing or self.clock() >= limit:
                    return answer
                if operation.on_hold and not is_held:
                    self._write_aside(caller, partial(operation.on_hold, request=request))
                is_held = True
                await _woken_within(woken, (min(not_yet.until, limit) - self.clock()) / SECOND)
                if woken.by and (handed := self._answer_handed_over(caller, not_yet, woken.by)):
                    return handed

    def _answer_handed_over(self, caller: Caller, not_yet: NotYet, waker: Transaction) -> Answer[object] | None:
        """The answer to a wait, if the write that woke it left all that is needed."""
        result = not_yet.shortcut(waker.handed)
        if result is None:
            return None
        for agent in waker.waiters:
            if agent.hash == caller.token_hash:
                tokens.require_valid(agent, self.clock())
                return Answer(to_json(result), agent.first_news is not None)
        return None

    def _call(self, transaction: Transaction, caller: Caller) -> Call:
        now = self.clock()
        return Call(transaction, caller, now, self.tuning, tokens.standing(transaction, caller, now))

    def _write(self, caller: Caller, work: Callable[[Call], T], key: str | None = None) -> asyncio.Future[T]:
        return self._writer.submit(
            caller.org_id,
            caller.project_id,
            lambda transaction: work(self._call(transaction, caller)),
            caller.token_hash if caller.kind is Kind.AGENT else "",
            key,
        )

    def _write_aside(self, caller: Caller, work: Callable[[Call], object]) -> None:
        """A write that nobody waits for, and that may be lost."""
        self._write(caller, work).add_done_callback(lambda future: future.exception())

    async def _read(self, caller: Caller, look: Callable[[Call], T], *, is_brief: bool = False) -> T:
        return await self._look(lambda db: look(self._call(Transaction(db), caller)), is_brief=is_brief)

    async def _look(self, look: Callable[[sa.Connection], T], *, is_brief: bool = False) -> T:
        def run() -> T:
            with self.database.glancing() if is_brief else self.database.reading() as db:
                return look(db)

        if is_brief and not self.database.is_postgres:
            return run()  # Handing it to a thread would cost more than it does.
        return await asyncio.get_running_loop().run_in_executor(self._readers, run)


def _attempt_read(look: Callable[[Call], object], call: Call) -> _Attempt:
    not_yet = None
    try:
        result = look(call)
    except NotYet as raised:
        not_yet = raised.with_traceback(None)  # The traceback would keep the read's rows for as long as it waits.
        result = raised.meanwhile
    is_stale = not call.caller.onlooker and presence.is_stale(call)
    return _Attempt(Answer(to_json(result), _had_news(call)), not_yet, is_stale)


def _perform_write(call: Call, operation: Operation, request: Request[object], key: str | None) -> Answer[object]:
    def write() -> bytes:
        return to_json(operation.handler(call, request))

    if operation.for_admins:
        access.require_admin(call)  # An earlier write in the queue may have taken that right away.
    if operation.is_sign_of_life(call.caller, request) and presence.is_stale(call):
        presence.touch(call)
    if key:
        whole_request = operation.name + validation.dump(request).decode()
        answer = call.transaction.receipts.once(key, whole_request, call.now, write)
    else:
        answer = write()
    return Answer(answer, _has_news_after_write(call))


def _has_news_after_write(call: Call) -> bool:
    """Ask the database only if the write may have changed that. Whatever brings an agent news also wakes it."""
    had_news = _had_news(call)
    was_woken = call.caller.agent_id in call.transaction.woken
    if call.took_news or (was_woken and not had_news):
        return news.is_waiting(call)
    return had_news


def _had_news(call: Call) -> bool:
    """Whether the calling agent had news as the call began."""
    return call.agent_or_none is not None and call.agent_or_none.first_news is not None


async def _woken_within(woken: asyncio.Event, seconds: float) -> bool:
    if woken.is_set():
        return True
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await woken.wait()
    return woken.is_set()
