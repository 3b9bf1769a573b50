"""What falls due with time alone. No rule depends on this having run: reads compare against the clock."""

from collections.abc import Sequence

import sqlalchemy as sa

from beespace.hub import coordinator, edits, escalations, events, members, reservations, shares, waits
from beespace.hub.call import Call, Row
from beespace.hub.store import receipts
from beespace.hub.store.schema import projects


def projects_to_tidy(db: sa.Connection) -> Sequence[Row]:
    return db.execute(sa.select(projects.c.id, projects.c.org_id)).all()


def tidy(call: Call) -> None:
    reservations.expire(call)
    escalations.expire(call)
    coordinator.follow_up(call)
    waits.forget_old(call)
    receipts.forget_old(call.db, call.now)
    events.forget_old(call)
    edits.forget_old(call)
    shares.forget_old(call)
    members.retire_agents_of_removed(call)
