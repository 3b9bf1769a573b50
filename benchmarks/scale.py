"""Many agents, much data and a long run: `.ci/postgres python -m benchmarks.scale [crowd|streams|data|soak]`."""

import asyncio
import bisect
import itertools
import random
import re
import resource
import statistics
import sys
import time
from collections import defaultdict
from contextlib import closing
from functools import partial

import sqlalchemy as sa
import uvloop

from beespace.hub.store.database import Database, note_growth
from beespace.hub.store.schema import deliveries, messages, projects
from benchmarks.subjects import processor_seconds, rate, running
from benchmarks.throughput import CLIENTS, rates

_EVENT_ID = re.compile(rb"\n?id: (\d+)\n")


async def crowd():
    await _crowd("in a chat wait", _wait_for_reply)


async def streams():
    for backend in ("sqlite", "postgresql"):
        arrivals = defaultdict(list)
        await _crowd("on the event stream", partial(_follow_events, arrivals), backend, arrivals)


async def _wait_for_reply(hub, token, silent):
    """For one that never comes. It asks again whenever the hub lets go, as our client does."""
    listening = await hub.call(token, "chat.listen", to=[silent], wait_seconds=300)
    while True:
        await hub.call(token, "chat.wait", wait_id=listening["wait_id"])


async def _follow_events(arrivals, hub, token, silent):
    """Note in `arrivals`, for each piece that comes, the number of its last event and the time."""
    async with hub.http.get(f"{hub.url}/v1/events", headers={"Authorization": f"Bearer {token}"}) as stream:
        async for piece in stream.content.iter_any():
            if last := _EVENT_ID.match(piece, max(piece.rfind(b"\nid: "), 0)):
                arrivals[token].append((int(last[1]), time.perf_counter()))


async def _crowd(how, wait, backend="sqlite", arrivals=None, agents=1000, per_second=200, seconds=20):
    async with running(backend) as hub:
        await hub.prepare(agents + 1, 0)
        process, chance, delays = hub.process, random.Random(0), []

        async def send(due):
            """Returns the number of its event, and when it was due."""
            sent = await hub.send(chance.randrange(agents), chance.randrange(agents))
            delays.append(time.perf_counter() - due)  # From when it was due, so that a stall hides nothing.
            return int(sent["id"].removeprefix("m")), due

        waiters = []
        for token in hub.tokens[:agents]:
            waiters.append(asyncio.create_task(wait(hub, token, f"a{agents}")))
            await hub.call(token, "agent.whoami")  # They come one by one.
        while len(process.net_connections()) < agents or (arrivals is not None and len(arrivals) < agents):
            await asyncio.sleep(0.1)
        started, spent, sends = time.perf_counter(), processor_seconds(process), []
        for due in (started + number / per_second for number in range(per_second * seconds)):
            await asyncio.sleep(due - time.perf_counter())
            sends.append(asyncio.create_task(send(due)))
        sent = await asyncio.gather(*sends)
        share = (processor_seconds(process) - spent) / (time.perf_counter() - started)
        assert not any(waiter.done() for waiter in waiters)
        p50, p99 = (1000 * statistics.quantiles(delays, n=100)[at] for at in (49, 98))
        megabytes = process.memory_info().rss / 1e6
        print(f"{agents:,} agents {how}, {per_second} sends a second, on {backend}")
        print(
            f"  p50 {p50:.1f} ms, p99 {p99:.1f} ms (target 50), {megabytes:.0f} MB (target 250), {share:.0%} of a core"
        )
        if arrivals is not None:
            await _report_reach("Meanwhile", arrivals, sent[::10])
            alone = []
            for _ in range(20):
                await asyncio.sleep(0.5)
                alone.append(await send(time.perf_counter()))
            await _report_reach("With nothing else going on", arrivals, alone)
        for waiter in waiters:
            waiter.cancel()


async def _report_reach(when, arrivals, sent):
    """From when each send was due until the last of the streams had its event."""
    newest = max(seq for seq, _ in sent)
    while any(pieces[-1][0] < newest for pieces in arrivals.values()):
        await asyncio.sleep(0.1)
    delays = [
        max(pieces[bisect.bisect(pieces, (seq, 0))][1] for pieces in arrivals.values()) - due for seq, due in sent
    ]
    figures = f"p50 {statistics.median(delays):.2f} s, slowest {max(delays):.2f} s"
    print(f"  {when}, an event reaches the last stream: {figures} (target 0.25)", flush=True)


async def data():
    for backend in ("sqlite", "postgresql"):
        await _data(backend)


async def _data(backend):
    async with running(backend) as small, running(backend) as large:
        hubs = {10_000: small, 100_000: large}
        for hub in hubs.values():
            await hub.prepare(CLIENTS + 100, 0)
        seconds = dict.fromkeys(hubs, 0)
        for fifth, (issues, hub) in itertools.product(range(5), hubs.items()):
            seconds[issues] += await hub.load(range(fifth * issues // 5, (fifth + 1) * issues // 5))
        for issues, hub in hubs.items():
            for agent, token in enumerate(hub.tokens[CLIENTS:]):
                scopes = [f"src/part{agent}/{number}/**" for number in range(issues // 1000)]
                await hub.call(token, "reservation.take", scopes=scopes)
            for number in range(1000):
                await hub.send(number % CLIENTS, (number + 1) % CLIENTS)
            await asyncio.to_thread(_multiply_mail, hub.replica.database, issues // 100)
        measured = await rates(hubs, 10_000)
    found = [
        {"import": 1 / seconds[issues]} | {deed: figure.per_second for deed, figure in measured[issues].items()}
        for issues in hubs
    ]
    print(f"On {backend}, from 10,000 issues, 100,000 messages and 1,000 reservations to ten times that")
    for deed, before in found[0].items():
        after, target = found[1][deed], 12 if deed == "import" else 1.5
        figures = f"{1 / before:.1f} s, {1 / after:.1f} s" if deed == "import" else f"{before:.0f}/s, {after:.0f}/s"
        print(f"  {deed.replace('_', ' '):<22}{figures:<20}{before / after:.2f} times as slow (target {target})")


async def soak(operations=100_000):
    async with running("sqlite") as hub:
        await hub.prepare(CLIENTS, operations // 5 + 1000)
        process, free = hub.process, itertools.count()

        async def five(client):
            await hub.send(client, (client + 1) % CLIENTS)
            await hub.call(hub.tokens[client], "mail.open")
            await hub.reserve_and_release(client)
            await hub.claim(client, next(free))

        print(f"{operations:,} mixed operations")
        for fifth in range(1, 6):
            await rate(five, CLIENTS, 600, operations // 25)
            figures = f"{process.memory_info().rss / 1e6:.1f} MB, {process.num_fds()} descriptors"
            print(f"  After {fifth * operations // 5:>7,}: {figures}", flush=True)


def _multiply_mail(url, times):
    """Copy what was really sent, which is far quicker than sending it all."""
    with closing(Database(url)) as database, database.writing() as db:
        project_id, last = db.execute(sa.select(projects.c.id, projects.c.last_seq)).one()
        for table in (messages, deliveries):
            shifted = [column + sa.bindparam("shift") if column.name == "seq" else column for column in table.c]
            sent = sa.select(*shifted).where(table.c.project_id == project_id, table.c.seq <= last)
            copying = table.insert().from_select(table.c.keys(), sent)
            for copy in range(1, times):
                db.execute(copying, {"shift": copy * last})
        db.execute(projects.update().values(last_seq=last * times))
        note_growth(db, messages, deliveries)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    for part in (crowd, streams, data, soak):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            uvloop.run(part())
