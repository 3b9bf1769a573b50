"""How a project's streams share their reads."""

import asyncio

from beespace.hub.runtime import streams
from beespace.hub.runtime.call import Caller, Kind
from beespace.protocol.errors import Unavailable


class Log:
    """Ten events, and a note of each read of them."""

    def __init__(self):
        self.reads = []
        self.fault = None
        self.line = streams.Line(self._read, lambda: 100, streams.ReadLimit())

    async def _read(self, seq, callers):
        self.reads.append((seq, len(callers)))
        if self.fault:
            raise self.fault
        return streams.Reading([{"id": number, "kind": "posted"} for number in range(seq + 1, 11)], {})

    def ask(self, cursors):
        callers = (Caller(Kind.AGENT, "org", token_hash=str(number)) for number in range(len(cursors)))
        return [self.line.page_for(caller, at, asyncio.Event()) for caller, at in zip(callers, cursors, strict=True)]


def numbers(page):
    return [streamed.seq for streamed in page.events]


def test_a_group_takes_one_read_and_a_stream_from_before_the_kept_events_reads_for_itself():
    async def follow():
        log = Log()
        pages = await asyncio.gather(*log.ask([7] * 40 + [9, 10, 2]))
        assert list(map(numbers, pages)) == [[8, 9, 10]] * 40 + [[10], [], list(range(3, 11))]
        assert log.reads == [(7, 32), (10, 10), (2, 1)]

    asyncio.run(follow())


def test_neither_a_failed_read_nor_a_stream_that_left_holds_up_the_line():
    async def follow():
        log = Log()
        log.fault = Unavailable("The database is away.")
        left, failed = log.ask([9, 9])
        left.cancel()
        assert await asyncio.gather(failed, return_exceptions=True) == [log.fault]
        log.fault = None
        left, served = log.ask([9, 9])
        left.cancel()
        assert numbers(await served) == [10]

    asyncio.run(follow())
