"""What a project's streams share, so that a thousand of them cost little more than one."""

import asyncio
import bisect
import time
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from pydantic_core import to_json

from beespace.hub.runtime import events
from beespace.hub.runtime.call import Caller
from beespace.protocol.activity import Event
from beespace.protocol.errors import BeespaceError
from beespace.protocol.events import Gap

# An event takes over a kilobyte. Streams fall behind only when there are many, and one that does reads for itself.
_KEPT_FOR_EACH_STREAM = 50
_KEPT = 2000
# A write waits for no more than one group to be sent its pages.
_GROUP_SIZE = 32
# Streams take turns at this pace, which is about half of what one core manages. Many streams so get their events later
# and in bigger pages, and leave time for writes.
_SECONDS_FOR_A_READ = 0.002
_SECONDS_FOR_A_STREAM = 0.000_09


class Streamed(NamedTuple):
    seq: int
    event: Event
    # As a server-sent event. It is written once, however many streams send it.
    frame: bytes


class Recent:
    """The latest events that any stream of one project has read, with no gap between them."""

    def __init__(self) -> None:
        self._kept: list[Streamed] = []

    def end_from(self, seq: int) -> int:
        """How far the kept events take a stream that is at `seq`."""
        return max(seq, self._kept[-1].seq) if self._reaches_back_to(seq) else seq

    def after(self, seq: int) -> list[Streamed]:
        if not self._reaches_back_to(seq):
            return []
        return self._kept[bisect.bisect(self._kept, seq, key=lambda kept: kept.seq) :]

    def add(self, read: list[Event], stream_count: int) -> list[Streamed]:
        page = [Streamed(event["id"], event, b"id: %d\ndata: %s\n\n" % (event["id"], to_json(event))) for event in read]
        last = self._kept[-1].seq if self._kept else 0
        new = [streamed for streamed in page if streamed.seq > last and streamed.event["kind"] != Gap.kind]
        if new and new[0].seq == last + 1:
            self._kept = [*self._kept, *new][-min(_KEPT_FOR_EACH_STREAM * stream_count, _KEPT) :]
        elif new:
            self._kept = new
        return page

    def _reaches_back_to(self, seq: int) -> bool:
        return bool(self._kept) and seq + 1 >= self._kept[0].seq


class Reading(NamedTuple):
    """What one read for a group of streams found."""

    events: list[Event]
    # Those of the group's callers who have lost their access, and why.
    refusals: Mapping[Caller, BeespaceError]


class Page(NamedTuple):
    events: list[Streamed]
    is_cut_short: bool


class ReadLimit:
    """Spaces out the reads of all of a hub's streams."""

    def __init__(self) -> None:
        self._free_at = 0.0

    async def wait(self, stream_count: int) -> None:
        now = time.monotonic()
        read_at = max(now, self._free_at)
        self._free_at = read_at + _SECONDS_FOR_A_READ + stream_count * _SECONDS_FOR_A_STREAM
        await asyncio.sleep(read_at - now)  # Even a wait of no time lets other work run between two reads.


class _Place(NamedTuple):
    """A stream's place in the line."""

    caller: Caller
    cursor: int
    woken: asyncio.Event
    page: asyncio.Future[Page]


class Line:
    """The streams of one project that are due a page. Neighbours that need the same events share one read."""

    def __init__(
        self,
        read: Callable[[int, Collection[Caller]], Awaitable[Reading]],
        count_streams: Callable[[], int],
        limit: ReadLimit,
    ) -> None:
        """`read` gives the events that follow a number, and tests the access of these callers after that."""
        self._read = read
        self._count_streams = count_streams
        self._limit = limit
        self._recent = Recent()
        self._places: deque[_Place] = deque()
        self._serving: asyncio.Task[None] | None = None

    def page_for(self, caller: Caller, cursor: int, woken: asyncio.Event) -> Awaitable[Page]:
        """The events after `cursor`, or the caller's refusal. `woken` is cleared just before they are read."""
        place = _Place(caller, cursor, woken, asyncio.get_running_loop().create_future())
        self._places.append(place)
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        return place.page

    async def _serve(self) -> None:
        while self._places:
            start = self._recent.end_from(self._places[0].cursor)
            group: list[_Place] = []
            while self._places and len(group) < _GROUP_SIZE and self._recent.end_from(self._places[0].cursor) == start:
                group.append(self._places.popleft())
            await self._limit.wait(len(group))
            try:
                await self._serve_group(group, start)
            except Exception as error:
                for place in group:
                    if not place.page.done():
                        place.page.set_exception(error)

    async def _serve_group(self, group: Sequence[_Place], start: int) -> None:
        for place in group:
            place.woken.clear()
        # Even with nothing more to find, this read ends the stream of a revoked token.
        reading = await self._read(start, {place.caller for place in group})
        earlier = {cursor: self._recent.after(cursor) for cursor in {place.cursor for place in group}}
        newer = self._recent.add(reading.events, self._count_streams())
        pages = {cursor: Page(kept + newer, len(newer) >= events.PAGE) for cursor, kept in earlier.items()}
        for place in group:
            if place.page.cancelled():
                continue
            if refusal := reading.refusals.get(place.caller):
                place.page.set_exception(refusal)
            else:
                place.page.set_result(pages[place.cursor])
