"""Many agents, much data and a long run: `.ci/postgres python -m benchmarks.scale [crowd|data|soak]`."""

import asyncio
import itertools
import random
import resource
import statistics
import sys
import time
from contextlib import closing

import psutil
import sqlalchemy as sa
import uvloop

from beespace.hub.store.database import Database, note_growth
from beespace.hub.store.schema import deliveries, messages, projects
from benchmarks.subjects import rate, running
from benchmarks.throughput import CLIENTS, rates


async def crowd():
    await _crowd("in a chat wait", _wait_for_reply)
    await _crowd("on the event stream", _follow_events)


async def _wait_for_reply(hub, token, silent):
    """For one that never comes. It asks again whenever the hub lets go, as our client does."""
    listening = await hub.call(token, "chat.listen", to=[silent], wait_seconds=300)
    while True:
        await hub.call(token, "chat.wait", wait_id=listening["wait_id"])


async def _follow_events(hub, token, silent):
    async with hub.http.get(f"{hub.url}/v1/events", headers={"Authorization": f"Bearer {token}"}) as stream:
        async for _ in stream.content.iter_any():
            pass


async def _crowd(how, wait, agents=1000, per_second=200, seconds=20):
    async with running("sqlite") as hub:
        await hub.prepare(agents + 1, 0)
        process, chance, delays = psutil.Process(hub.replica.process.pid), random.Random(0), []

        async def send(due):
            await hub.send(chance.randrange(agents), chance.randrange(agents))
            delays.append(time.perf_counter() - due)  # From when it was due, so that a stall hides nothing.

        waiters = []
        for token in hub.tokens[:agents]:
            waiters.append(asyncio.create_task(wait(hub, token, f"a{agents}")))
            await hub.call(token, "agent.whoami")  # They come one by one.
        while len(process.net_connections()) < agents:
            await asyncio.sleep(0.1)
        started, sends = time.perf_counter(), []
        for due in (started + number / per_second for number in range(per_second * seconds)):
            await asyncio.sleep(due - time.perf_counter())
            sends.append(asyncio.create_task(send(due)))
        await asyncio.gather(*sends)
        assert not any(waiter.done() for waiter in waiters)
        p50, p99 = (1000 * statistics.quantiles(delays, n=100)[at] for at in (49, 98))
        print(f"{agents:,} agents {how}, {per_second} sends a second")
        print(
            f"  p50 {p50:.1f} ms, p99 {p99:.1f} ms (target 50), {process.memory_info().rss / 1e6:.0f} MB (target 250)"
        )
        for waiter in waiters:
            waiter.cancel()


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
    found = [{"import": 1 / seconds[issues]} | measured[issues] for issues in hubs]
    print(f"On {backend}, from 10,000 issues, 100,000 messages and 1,000 reservations to ten times that")
    for deed, before in found[0].items():
        after, target = found[1][deed], 12 if deed == "import" else 1.5
        figures = f"{1 / before:.1f} s, {1 / after:.1f} s" if deed == "import" else f"{before:.0f}/s, {after:.0f}/s"
        print(f"  {deed.replace('_', ' '):<22}{figures:<20}{before / after:.2f} times as slow (target {target})")


async def soak(operations=100_000):
    async with running("sqlite") as hub:
        await hub.prepare(CLIENTS, operations // 5 + 1000)
        process, free = psutil.Process(hub.replica.process.pid), itertools.count()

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
    for part in (crowd, data, soak):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            uvloop.run(part())
