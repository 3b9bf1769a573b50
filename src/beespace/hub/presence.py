"""When each agent was last heard from."""

import sqlalchemy as sa

from beespace.hub import reservations
from beespace.hub.call import Call, Row
from beespace.hub.clock import MINUTE, SECOND
from beespace.hub.store.schema import agents

# Noting every request would turn each read into a write.
_RESOLUTION = 10 * SECOND
ACTIVE_FOR = 5 * MINUTE
ONLINE_FOR = 30 * MINUTE

_TOUCH = agents.update().where(agents.c.id == sa.bindparam("agent")).values(last_seen_at=sa.bindparam("now"))


def is_stale(call: Call, *, acts: bool = False) -> bool:
    """Whether this call is a sign of life that is worth writing down. An onlooker gives one only by acting."""
    if call.own_row is None or (call.caller.onlooker and not acts):
        return False
    return bool(call.now - call.agent.last_seen_at >= _RESOLUTION)


def touch(call: Call) -> None:
    call.change(_TOUCH, agent=call.agent.id, now=call.now)
    reservations.renew(call)


def state(call: Call, agent: Row) -> str:
    silence = call.now - agent.last_seen_at
    if silence < ACTIVE_FOR or (agent.id == call.caller.agent_id and not call.caller.onlooker):
        return "active"
    return "idle" if silence < ONLINE_FOR else "offline"
