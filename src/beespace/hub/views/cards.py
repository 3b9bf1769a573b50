"""An issue's card in the Sessions Hub, and which of the six states it is in."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from beespace.hub.identity import agents, presence
from beespace.hub.issues import claims, readiness, table
from beespace.hub.landings import record as landings
from beespace.hub.messaging import escalations
from beespace.hub.messaging.messages import IS_OWED, MessageRow
from beespace.hub.runtime.agent_row import AgentRow
from beespace.hub.runtime.call import Call, batches
from beespace.hub.runtime.clock import HOUR, iso
from beespace.hub.store import schema
from beespace.hub.store.schema import deliveries, events, labels, messages
from beespace.hub.tasks import record as task_record
from beespace.protocol.events import IssueCreated
from beespace.protocol.issue_record import CLOSED, IN_PROGRESS
from beespace.protocol.landings import OPEN_LANDINGS, LandingState
from beespace.protocol.views import Card, CardState

T = TypeVar("T")

# Trackers spell this in many ways, as a status or as a label.
_IN_REVIEW = ("review", "in_review", "in-review", "reviewing", "needs_review", "needs-review")
_STARTED = (IN_PROGRESS, "hooked", *_IN_REVIEW)
STIRRING_STATUSES = ("blocked", *_STARTED)
_LANDINGS_IN_REVIEW: tuple[LandingState, ...] = ("awaiting_approval", "proposed")
_LONGEST_SNIPPET = 140


class IssueRow(NamedTuple):
    id: str
    title: str
    status: str
    priority: int
    issue_type: str
    # In lower case.
    assignee: str | None
    updated_at: int
    epic_id: str


class _EventRow(NamedTuple):
    issue_id: str
    actor: str | None
    created_at: int


class _OwedAck(NamedTuple):
    issue_id: str | None
    agent_id: str


class _UnreadCount(NamedTuple):
    issue_id: str
    unread: int


@dataclass(frozen=True)
class Circumstances:
    """What the states of a project's issues depend on besides their own rows. All is by issue id."""

    holders: Mapping[str, Sequence[AgentRow]]
    awaiting_ack: set[str]
    needing_input: set[str]
    in_review: set[str]
    abandoned: set[str]

    @property
    def stirring_ids(self) -> set[str]:
        """The issues that are not at rest, whatever their status, unless they are closed."""
        return self.needing_input | self.in_review | self.abandoned


def circumstances(call: Call) -> Circumstances:
    team = {agent.alias: agent for agent in agents.live(call)}
    holders: dict[str, list[AgentRow]] = defaultdict(list)
    for claim in claims.in_project(call):
        holders[claim["issue_id"]].append(team[claim["alias"]])

    awaiting_ack = _awaiting_ack(call, {agent.id for agent in team.values()})
    escalated = {asked["issue_id"] for asked in escalations.pending(call) if asked["issue_id"]}
    needing_input = awaiting_ack | escalated
    labelled = sa.select(labels.c.issue_id).filter_by(project_id=call.project_id).where(labels.c.label.in_(_IN_REVIEW))
    in_review = set(call.column(str, labelled))
    at_a_prompt = {session.agent_id for session in presence.live_sessions(call) if session.state == "needs_permission"}
    open_landings = landings.where(call, schema.landings.c.state.in_(OPEN_LANDINGS))
    for landing in open_landings:
        if landing.state in _LANDINGS_IN_REVIEW:
            in_review.update(landing.issues_to_close)
    stopped = _stopped_tasks(call) - {landing.agent_id for landing in open_landings}
    halted = at_a_prompt | stopped | escalations.awaited(call).keys()
    for issue_id, its_holders in holders.items():
        if any(agent.id in halted for agent in its_holders):
            needing_input.add(issue_id)
        if any(agent.role == "reviewer" for agent in its_holders):
            in_review.add(issue_id)
    return Circumstances(dict(holders), awaiting_ack, needing_input, in_review, set(claims.abandoned(call)))


def states(call: Call, issues: Sequence[IssueRow], known: Circumstances) -> dict[str, CardState]:
    stale = _stale(call, issues, known)
    return {issue.id: _state(issue, known, stale) for issue in issues}


def state_at_rest(status: str) -> CardState | None:
    """The state of an issue that is at rest. None if no issue of this status is."""
    if status in STIRRING_STATUSES:
        return None
    return "completed" if status == CLOSED else "deciding"


def build(
    call: Call, issues: Sequence[IssueRow], known: Circumstances, state_of: Mapping[str, CardState]
) -> dict[str, Card]:
    """The cards of these issues, by id."""
    issue_ids = [issue.id for issue in issues]
    last_events = _last_events(call, issue_ids, events.c.actor.is_not(None))
    snippets = _snippets(call, issue_ids)
    unread = _unread_counts(call, issue_ids)
    owners = _owners(call, issues, known)
    blockers = readiness.blockers(call, [issue.id for issue in issues if issue.status != CLOSED])
    cards = {}
    for issue in issues:
        last_event = last_events.get(issue.id)
        cards[issue.id] = Card(
            id=issue.id,
            title=issue.title,
            epic_id=issue.epic_id,
            status=issue.status,
            state=state_of[issue.id],
            priority=issue.priority,
            issue_type=issue.issue_type,
            owner=owners.get(issue.id),
            last_actor=last_event.actor if last_event else None,
            last_activity_at=iso(max(issue.updated_at, last_event.created_at if last_event else 0)),
            blocked_by=blockers.get(issue.id, []),
            unread=unread[issue.id],
            awaits_ack=issue.id in known.awaiting_ack,
            snippet=snippets.get(issue.id),
        )
    return cards


def _state(issue: IssueRow, known: Circumstances, stale: set[str]) -> CardState:
    if issue.status == CLOSED:
        return "completed"
    if issue.status == "blocked" or issue.id in known.needing_input:
        return "needs_input"
    # An agent may well leave while its work is in review.
    if issue.id in stale or (issue.id in known.abandoned and issue.id not in known.in_review):
        return "stale"
    if issue.status in _IN_REVIEW or issue.id in known.in_review:
        return "reviewing"
    return "active" if issue.status in _STARTED else "deciding"


def _stale(call: Call, issues: Sequence[IssueRow], known: Circumstances) -> set[str]:
    """Only work that was started can go stale. Untouched backlog is just backlog."""
    since = call.now - call.tuning.stale_hours * HOUR
    quiet = [
        issue.id
        for issue in issues
        if issue.status in _STARTED
        and issue.updated_at < since
        and all(agent.last_seen_at < since for agent in known.holders.get(issue.id, ()))
    ]
    last_events = _last_events(call, quiet, events.c.kind != IssueCreated.kind)
    return set(quiet) - {issue_id for issue_id, event in last_events.items() if event.created_at >= since}


def _stopped_tasks(call: Call) -> set[str]:
    """The agents of the tasks that hold a claim, and have stopped short of landing their work."""
    holds_claim = sa.exists().where(schema.claims.c.agent_id == schema.tasks.c.agent_id)
    return {
        task.agent_id
        for task in task_record.in_project(call, holds_claim)
        if task.did_not_land or task.state in ("paused", "failed", "cancelled")
    }


def _awaiting_ack(call: Call, live_agent_ids: set[str]) -> set[str]:
    # The agents are filtered here. Doing so in the query makes SQLite walk every inbox.
    query = sa.select(*deliveries.c["issue_id", "agent_id"]).filter_by(project_id=call.project_id).where(IS_OWED)
    return {owed.issue_id for owed in call.all(_OwedAck, query) if owed.issue_id and owed.agent_id in live_agent_ids}


def _owners(call: Call, issues: Sequence[IssueRow], known: Circumstances) -> dict[str, str | None]:
    """Each issue's first holder, else its assignee as the record spells the name."""
    assigned = table.load_existing(call, [issue.id for issue in issues if issue.assignee])
    owners = {issue.id: issue.assignee for issue in assigned}
    return owners | {issue_id: holders[0].alias for issue_id, holders in known.holders.items()}


def _unread_counts(call: Call, issue_ids: Sequence[str]) -> Counter[str]:
    query = (
        sa.select(deliveries.c.issue_id, sa.func.count().label("unread"))
        .where(deliveries.c.project_id == call.project_id, deliveries.c.read_at.is_(None))
        .where(~sa.exists().where(schema.agents.c.id == deliveries.c.agent_id, schema.agents.c.retired_at.is_not(None)))
        .group_by(deliveries.c.issue_id)
    )
    counts: Counter[str] = Counter()
    for batch in batches(issue_ids):
        counts.update(dict(call.all(_UnreadCount, query.where(deliveries.c.issue_id.in_(batch)))))
    return counts


def _snippets(call: Call, issue_ids: Sequence[str]) -> dict[str | None, str]:
    last_mail = _last_rows(call, MessageRow, messages, issue_ids, messages.c.kind == "mail")
    return {row.issue_id: (row.subject or row.body)[:_LONGEST_SNIPPET] for row in last_mail}


def _last_events(call: Call, issue_ids: Sequence[str], condition: sa.ColumnElement[bool]) -> dict[str, _EventRow]:
    return {row.issue_id: row for row in _last_rows(call, _EventRow, events, issue_ids, condition)}


def _last_rows(
    call: Call, row_class: type[T], log: sa.Table, issue_ids: Sequence[str], condition: sa.ColumnElement[bool]
) -> list[T]:
    """Of the events or of the messages, each issue's last row that meets the condition."""
    last_seq = (
        sa.select(log.c.seq)
        .where(log.c.project_id == call.project_id, log.c.issue_id == schema.issues.c.id, condition)
        .order_by(log.c.seq.desc())
        .limit(1)
        .scalar_subquery()
    )
    for_each_issue = sa.select(last_seq).where(schema.issues.c.project_id == call.project_id)
    rows = []
    for batch in batches(issue_ids):
        seqs = [seq for seq in call.column(int, for_each_issue.where(schema.issues.c.id.in_(batch))) if seq]
        rows += call.all(row_class, sa.select(log).where(log.c.project_id == call.project_id, log.c.seq.in_(seqs)))
    return rows
