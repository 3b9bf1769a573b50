"""Writes that share a transaction behave as if each had its own."""

import asyncio
import json
import threading

from beespace.errors import Refused, Unauthorized
from beespace.hub.catalogue import OPERATIONS


def in_one_group(hub, *calls):
    """Each is a client, an operation, its arguments and a key. Gives the answers and errors."""

    async def run():
        callers = [await hub.hub.identify(client.token, client.options.get("project_id")) for client, *_ in calls]
        busy, free = threading.Event(), threading.Event()
        held = hub.hub._write(callers[0], lambda call: (busy.set(), free.wait()))
        await asyncio.to_thread(busy.wait)
        writes = [
            asyncio.create_task(hub.hub.run(OPERATIONS[name], caller, *rest))
            for caller, (_, name, *rest) in zip(callers, calls, strict=True)
        ]
        await asyncio.sleep(0)
        free.set()
        await held
        return await asyncio.gather(*writes, return_exceptions=True)

    return asyncio.run_coroutine_threadsafe(run(), hub._loop).result()


def test_a_refusal_spoils_no_other_and_a_key_counts_once(hub, alice, bob):
    mail = (alice, "mail.send", {"to": ["bob"], "body": "Once"}, "key")
    takes = [(agent, "reservation.take", {"scopes": ["a"]}, None) for agent in (bob, alice)]
    first, taken, refused, second = in_one_group(hub, mail, *takes, mail)
    assert (first.json, type(refused), taken.has_news) == (second.json, Refused, True)
    assert (bob.news(), json.loads(taken.json)[0]["alias"]) == (["Once"], "bob")


def test_an_agent_that_was_retired_earlier_in_the_group_is_refused(hub, project, alice, bob, charlie):
    def take(agent):
        return agent, "reservation.take", {"scopes": [agent.identity["alias"]]}, None

    retirements = [
        (alice, "agent.retire", {"alias": "alice"}, None),
        (project.person, "agent.retire", {"alias": "bob"}, None),
    ]
    answers = in_one_group(hub, take(charlie), retirements[0], take(alice), retirements[1], take(bob))
    assert [isinstance(answer, Unauthorized) for answer in answers] == [False, False, True, False, True]
