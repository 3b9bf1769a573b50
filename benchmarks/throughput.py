"""Beside the floor and BeadHub, in one run: `python -m benchmarks.throughput [SUBJECT…]`."""

import asyncio
import itertools
import random
import statistics
import sys
import time

import uvloop

from benchmarks.subjects import rate, running

CLIENTS, SECONDS, ROUNDS, ISSUES = 20, 2, 3, 20_000
TIMES_BEADHUB = {"sqlite": 6, "postgresql": 3}


async def rates(subject, first_issue=0, issues=ISSUES):
    """The median of a few rounds of each deed."""
    free = itertools.count(first_issue)
    deeds = {
        "send": lambda client: subject.send(client, (client + 1) % CLIENTS),
        "inbox": lambda client: subject.inbox(client),
        "reserve_and_release": lambda client: subject.reserve_and_release(client),
        "claim": lambda client: subject.claim(client, next(free)),
    }
    for _ in range(20):  # It also warms the server up.
        await asyncio.gather(*map(deeds["send"], range(CLIENTS)))
    found = {}
    for name in filter(lambda name: hasattr(subject, name), deeds):
        most = issues // ROUNDS if name == "claim" else None
        found[name] = statistics.median([await rate(deeds[name], CLIENTS, SECONDS, most) for _ in range(ROUNDS)])
    return found


async def wake_ms(subject):
    """From just before the reply is sent until the waiter has it."""
    chance, delays = random.Random(0), []
    for _ in range(40):
        wait, reply = await subject.ask()
        waiting = asyncio.create_task(wait())
        await asyncio.sleep(chance.uniform(0.1, 0.2))  # At no set point of anyone's polling.
        started, replying = time.perf_counter(), asyncio.ensure_future(reply())
        await waiting
        delays.append(time.perf_counter() - started)
        await replying
    return 1000 * statistics.median(delays)


async def main(names):
    found, wakes = {}, {}
    for name in names:
        async with running(name) as subject:
            await subject.prepare(CLIENTS, ISSUES)
            found[name] = await rates(subject)
            if name != "floor":
                wakes[name] = await wake_ms(subject)
        print(f"{name}, {CLIENTS} clients")
        for deed, figure in found[name].items():
            notes = []
            if name in TIMES_BEADHUB and "beadhub" in found:
                notes.append(f"{figure / found['beadhub'][deed]:.1f} times BeadHub (target {TIMES_BEADHUB[name]})")
            if (name, deed) == ("sqlite", "send") and "floor" in found:
                notes.append(f"{figure / found['floor'][deed]:.0%} of the floor (target 45%)")
            print(f"  {deed.replace('_', ' '):<22}{figure:7.0f}/s  {', '.join(notes)}", flush=True)
        if name in wakes:
            is_compared = name in TIMES_BEADHUB and "beadhub" in wakes
            share = f"{wakes[name] / wakes['beadhub']:.0%} of BeadHub's (target 10%)" if is_compared else ""
            print(f"  {'chat wakes, p50':<22}{wakes[name]:6.1f} ms  {share}", flush=True)


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1:] or ["floor", "beadhub", "sqlite", "postgresql"]))
