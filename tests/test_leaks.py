"""The background process keeps nothing in memory for an agent, a worktree or a file that is long gone."""

import asyncio
import gc
import re
import threading
import time
import uuid
import weakref

from starlette.requests import Request

from beespace import home
from beespace.client import credentials
from beespace.fading_cache import FadingCache
from beespace.hub.reservations import globs
from beespace.server.api import requests
from beespace.worker import heap
from beespace.worker.secrets import additions, blobs
from beespace.worker.snapshots.schedule import SnapshotSchedule
from tests.support.repos import Checkout


def test_the_hub_forgets_a_silent_token_and_still_serves_it(hub, project):
    agents = []
    for _ in range(6):
        hub.advance(minutes=1)
        agents.append(project.agent())
        agents[-1]("mail.list")
    assert len(hub.hub._callers) <= 4  # Those of the last two agents, and the two tokens that registered them.
    assert agents[0]("mail.list") == []


def test_the_strings_of_a_request_are_not_kept_for_the_next():
    async def receive():
        return {"type": "http.request", "body": b'["an agent\'s id"]'}

    first, second = (
        asyncio.run(requests.arguments(Request({"type": "http", "headers": []}, receive))) for _ in range(2)
    )
    assert first == second == ["an agent's id"]
    assert first[0] is not second[0]


def test_a_plain_path_has_its_stem_without_being_remembered():
    remembered = globs.parse.cache_info()
    stems = [globs.stem(path) for path in ("src/Cart.py", "docs/", "a//b}", "Ünï/c],d")]
    assert globs.parse.cache_info() == remembered
    # An escaped letter is that letter, but makes the glob one that is parsed.
    assert stems == [globs.stem(path) for path in (r"\src/Cart.py", r"\docs/", r"\a//b}", r"\Ünï/c],d")]


def test_a_store_forgets_the_head_of_a_workspace_that_has_left(tmp_path):
    staying = Checkout.new(tmp_path / "main", {"a": "a\n"})
    leaving = staying.worktree("brief")
    schedule = SnapshotSchedule(staying.store, None, threading.Condition(), print)
    schedule.serve([staying.agent, leaving.agent])
    staying.snapshot()
    remembered = dict(staying.store._imported)
    leaving.snapshot()
    assert staying.store._imported != remembered
    schedule.serve([staying.agent])
    assert staying.store._imported == remembered


def test_an_agents_files_are_deleted_without_a_pattern_for_each_agent():
    def come_and_go():
        agent_id = uuid.uuid4().hex
        for name in (f"{agent_id}.json", f"{agent_id}-snapshot", f"{agent_id}0.json"):
            home.touch(home.path("known", name))
        credentials.forget_traces(agent_id)
        return [file.name for file in home.path("known").iterdir() if agent_id in file.name] == [f"{agent_id}0.json"]

    come_and_go()
    patterns = set(re._cache)
    assert come_and_go()
    assert set(re._cache) == patterns


def test_the_judgement_of_a_file_that_nobody_asks_about_is_dropped(tmp_path, monkeypatch):
    now = 0
    remembered = FadingCache(blobs._REMEMBERED_SECONDS, blobs._MOST_REMEMBERED, lambda: now)
    monkeypatch.setattr(blobs, "_remembered", remembered)
    main = Checkout.new(tmp_path / "main", {"a": "a\n"})
    for hour in range(4):
        now = 3600 * hour
        snapshot = main.write({"a": f"{hour}\n"}).snapshot()
        blobs.judge(
            main.store.run, [change.new for change in additions.changes(main.store.run, snapshot.head, snapshot.tree)]
        )
    assert len(remembered) == 2


def test_old_garbage_is_collected_once_there_is_enough_of_it():
    class Ring:
        def __init__(self, size):
            self.links = [self, *(object() for _ in range(size))]

    gc.collect()
    sweeper = heap.Sweeper()
    rings = [Ring(10)]
    gc.collect(1)  # What survives this is looked at only by a full collection.
    small = weakref.ref(rings.pop())
    sweeper.sweep(time.monotonic() + 60)
    assert small()

    large = weakref.ref(Ring(50_000))
    sweeper.sweep(time.monotonic() + 120)
    assert (small(), large()) == (None, None)
