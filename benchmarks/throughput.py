"""Beside the floor and BeadHub, in one run: `python -m benchmarks.throughput [SUBJECT…]`."""

import asyncio
import itertools
import random
import statistics
import sys
import time
from contextlib import AsyncExitStack
from functools import partial
from typing import NamedTuple

import uvloop

from benchmarks.subjects import processor_seconds, rate, running

CLIENTS, SECONDS, ROUNDS, ISSUES = 20, 2, 5, 20_000
TIMES_BEADHUB = {"sqlite": 10, "postgresql": 5}


class Figure(NamedTuple):
    per_second: float
    # Of the server's own process, for one deed. A busy machine changes this far less than the rate.
    processor_microseconds: float


async def rates(subjects, issues=ISSUES):
    """For each, the median of a few rounds of each deed. They take turns, as a shared machine's speed drifts."""
    free, found = {name: itertools.count() for name in subjects}, {name: {} for name in subjects}
    deeds = {
        "send": lambda name, client: subjects[name].send(client, (client + 1) % CLIENTS),
        "inbox": lambda name, client: subjects[name].inbox(client),
        "reserve_and_release": lambda name, client: subjects[name].reserve_and_release(client),
        "claim": lambda name, client: subjects[name].claim(client, next(free[name])),
    }
    for name, _ in itertools.product(subjects, range(20)):  # It fills the inboxes, and warms the server up.
        await asyncio.gather(*(deeds["send"](name, client) for client in range(CLIENTS)))
    for deed, _, name in itertools.product(deeds, range(ROUNDS), subjects):
        if hasattr(subjects[name], deed):
            most = issues // ROUNDS if deed == "claim" else None
            found[name].setdefault(deed, []).append(await _round(subjects[name], partial(deeds[deed], name), most))
    return {name: {deed: _median(each) for deed, each in own.items()} for name, own in found.items()}


async def _round(subject, deed, most):
    started, spent = time.perf_counter(), processor_seconds(subject.process)
    per_second = await rate(deed, CLIENTS, SECONDS, most)
    done = per_second * (time.perf_counter() - started)
    return Figure(per_second, 1e6 * (processor_seconds(subject.process) - spent) / done)


def _median(figures):
    return Figure(*map(statistics.median, zip(*figures, strict=True)))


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
    async with AsyncExitStack() as stack:
        subjects = {name: await stack.enter_async_context(running(name)) for name in names}
        for subject in subjects.values():
            await subject.prepare(CLIENTS, ISSUES)
        found = await rates(subjects)
        wakes = {name: await wake_ms(subject) for name, subject in subjects.items() if name != "floor"}
    for name in names:
        print(f"{name}, {CLIENTS} clients")
        for deed, (per_second, microseconds) in found[name].items():
            notes = [f"{microseconds:5.0f} µs of its processor"]
            if name in TIMES_BEADHUB and "beadhub" in found:
                times = per_second / found["beadhub"][deed].per_second
                notes.append(f"{times:.1f} times BeadHub (target {TIMES_BEADHUB[name]})")
            if (name, deed) == ("sqlite", "send") and "floor" in found:
                notes.append(f"{per_second / found['floor'][deed].per_second:.0%} of the floor (target 70%)")
            print(f"  {deed.replace('_', ' '):<22}{per_second:7.0f}/s  {', '.join(notes)}", flush=True)
        if name in wakes:
            is_compared = name in TIMES_BEADHUB and "beadhub" in wakes
            share = f"{wakes[name] / wakes['beadhub']:.0%} of BeadHub's (target 10%)" if is_compared else ""
            print(f"  {'chat wakes, p50':<22}{wakes[name]:6.1f} ms  {share}", flush=True)


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1:] or ["floor", "beadhub", "sqlite", "postgresql"]))
