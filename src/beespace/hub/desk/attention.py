"""What needs a person, most pressing first."""

from typing import Any

import sqlalchemy as sa
from typing_extensions import TypedDict

from beespace.hub import conflicts, escalations, mail, overview
from beespace.hub.call import Call
from beespace.hub.clock import MINUTE
from beespace.hub.messages import IS_OWED
from beespace.hub.operation import PEOPLE, Nothing, operation
from beespace.hub.store.schema import agents, deliveries, issues, messages

ACK_OVERDUE_AFTER = 15 * MINUTE
_MOST = 20


class Needs(TypedDict):
    total: int
    escalations: list[escalations.Escalation]
    # At a permission prompt, rate-limited, or gone with a claim.
    stuck: list[overview.Member]
    # BLOCKED mail that nobody has acknowledged, and other acknowledgements that are overdue.
    unanswered: list[mail.Tracked]
    # Issues that one of the agents set to blocked.
    blocked: list[dict[str, Any]]
    conflicts: list[conflicts.Conflict]


@operation("desk.needs", PEOPLE)
def needs(call: Call, request: Nothing) -> Needs:
    """Up to twenty of each kind, and how many there are in all."""
    asked, team = escalations.listing(call, escalations.Listing()), overview.who(call, overview.Who())
    stuck = [
        m for m in team if m["state"] in ("needs_permission", "rate_limited") or (m["state"] == "gone" and m["claims"])
    ]
    owed = (
        sa.select(deliveries.c.seq)
        .where(deliveries.c.project_id == call.project_id, IS_OWED)
        .join(agents, (agents.c.id == deliveries.c.agent_id) & agents.c.retired_at.is_(None))
    )
    is_pressing = (messages.c.category == "BLOCKED") | (messages.c.created_at < call.now - ACK_OVERDUE_AFTER)
    late = sa.select(messages).where(messages.c.project_id == call.project_id, messages.c.seq.in_(owed), is_pressing)
    late_count = call.db.execute(late.with_only_columns(sa.func.count())).scalar_one()
    halted = sa.select(*issues.c["id", "title", "assignee"]).filter_by(project_id=call.project_id, status="blocked")
    blocked = call.rows(halted.where(issues.c.assignee.in_([member["alias"].lower() for member in team])))
    clashes = [conflict for conflict in conflicts.listing(call, request)["conflicts"] if not conflict["muted"]]
    return Needs(
        total=len(asked) + len(stuck) + late_count + len(blocked) + len(clashes),
        escalations=asked[:_MOST],
        stuck=stuck[:_MOST],
        unanswered=mail.track(call, call.rows(late.order_by(messages.c.seq.desc()).limit(_MOST))),
        blocked=[row._asdict() for row in blocked[:_MOST]],
        conflicts=clashes[:_MOST],
    )
