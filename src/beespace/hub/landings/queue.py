"""Asking for a landing, approving it and cancelling it."""

import json
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from beespace.errors import Forbidden, Invalid, NotFound, Refused
from beespace.hub import access, agents, claims, messages
from beespace.hub.call import Call, Kind, Row
from beespace.hub.clock import DAY, iso, iso_or_none
from beespace.hub.fields import Name, Reason, numbered
from beespace.hub.issues import ids
from beespace.hub.operation import ANYONE, MEMBERS, OWNERS, PEOPLE, NotYet, Request, operation
from beespace.hub.store import schema
from beespace.hub.store.schema import landings
from beespace.protocol import OPEN_LANDINGS

State = Literal["new", "awaiting_approval", "queued", "landing", "landed", "failed", "cancelled"]
LandingId = Annotated[str, numbered("l", "`beespace landings` lists them")]
Commit = Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


_ALL = (
    sa.select(*(c for c in landings.c if c.name != "diff"), *schema.agents.c["alias", "repo_id", "machine_id"])
    .join(schema.agents)
    .order_by(landings.c.seq)
)


class Landing(TypedDict):
    id: str
    state: State
    landed: bool
    alias: str
    workspace_id: str
    repo_id: str
    branch: str
    commit: str | None
    # Those that it closes.
    issues: list[str]
    approved_by: str | None
    # Why it waits, or how it ended. And the end of what the check printed.
    reason: str | None
    output: str | None
    # Whether several machines have workspaces of the repo.
    is_shared: bool
    # The notice that told its author.
    message_id: str | None
    created_at: str
    ended_at: str | None


class Ask(Request):
    alias: Name | None = Field(default=None, description="Whose branch. An agent can name only itself.")
    branch: Name | None = None
    commit: Commit | None = Field(default=None, description="Left out, the branch as the worker first sees it.")
    issues: list[Name] | None = Field(
        default=None, max_length=50, description="Left out, its claim, if it has just one."
    )


@operation("landing.request", MEMBERS, writes=True)
def request_landing(call: Call, request: Ask) -> Landing:
    """Queue a workspace's committed branch. Asking again for the same commit gives the same landing."""
    agent = agents.find(call, request.alias) if request.alias else call.agent
    if call.caller.kind is Kind.AGENT and agent.id != call.agent.id:
        raise Forbidden(f"An agent lands only its own branch. Ask {agent.alias}, or a person.")
    if call.caller.kind is Kind.AGENT and agent.task_state:
        raise Forbidden("A task's branch is landed once it is done, if a person wants that. Commit, and finish.")
    access.check_say_over(call, agent.machine_id, f"land {agent.alias}'s branch")
    if agent.task_state in ("queued", "running"):
        raise Refused(f"{agent.alias} is still at work. Land it once it has stopped.")
    return view(call, enqueue(call, agent, request, is_persons=call.caller.kind is Kind.PERSON))


def enqueue(call: Call, agent: Row, request: Ask, *, is_persons: bool) -> Row:
    if not (branch := request.branch or agent.branch):
        raise Refused(f"{agent.alias} is on no branch. Check one out, then land it.", code="no_branch")
    held = claims.held_by(call, agent.id)
    closing = (held if len(held) == 1 else []) if request.issues is None else ids.resolve_all(call, request.issues)
    if foreign := set(closing) - set(held):
        raise Invalid(f"{agent.alias} holds no claim on {', '.join(sorted(foreign))}, so landing can't close it.")
    for earlier in _open_of(call, agent):
        if earlier.branch == branch and earlier.commit == request.commit:
            if request.issues is not None and set(closing) != set(json.loads(earlier.issues)):
                earlier = _change_issues(call, earlier, closing, is_persons=is_persons)
            return _approve(call, earlier) if is_persons and _waits_for_agents_sake(earlier) else earlier
        if earlier.branch == branch and not earlier.is_final:
            end(call, earlier, "cancelled", "A newer request took its place.", tells=False)
    return _add(call, agent, branch, request.commit, closing, is_persons=is_persons)


def hold_back(call: Call, agent: Row, reason: str) -> None:
    """Record that a task's work was to land and was not tried, so that no earlier landing passes for it."""
    end(call, _add(call, agent, agent.alias, None, [], is_persons=True), "failed", reason, tells=False)


def _add(call: Call, agent: Row, branch: str, commit: str | None, closing: list[str], *, is_persons: bool) -> Row:
    seq = call.emit("landing_requested", closing[0] if closing else None, branch=branch)
    values = {"branch": branch, "commit": commit, "issues": json.dumps(closing), "is_persons": is_persons}
    call.change(
        landings.insert(),
        **values,
        project_id=call.project_id,
        seq=seq,
        agent_id=agent.id,
        state="new",
        is_final=False,
        changes_settings=False,
        created_at=call.now,
    )
    return find(call, f"l{seq}")


class Listing(Request):
    repo_id: Name | None = None
    states: list[State] | None = Field(default=None, max_length=7)
    alias: Name | None = None
    mine: bool = Field(default=False, description="Only those of the caller's machine.")
    limit: int = Field(default=200, ge=1, le=1000)


@operation("landing.list", ANYONE)
def listing(call: Call, request: Listing) -> list[Landing]:
    """The latest landings, oldest first."""
    query = in_project(call).order_by(None).order_by(landings.c.seq.desc()).limit(request.limit)
    if request.repo_id:
        query = query.where(schema.agents.c.repo_id == request.repo_id)
    if request.alias:
        query = query.where(schema.agents.c.alias_key == request.alias.lower())
    if request.states:
        query = query.where(landings.c.state.in_(request.states))
    if request.mine:
        query = query.where(schema.agents.c.machine_id == call.caller.machine_id)
    return [view(call, row) for row in reversed(call.rows(query))]


class One(Request):
    id: LandingId


class Show(One):
    unless: State | None = Field(default=None, description="While it is in this state, wait for under a minute.")


@operation("landing.show", ANYONE, on_hang_up=lambda call, request: None)
def show(call: Call, request: Show) -> Landing:
    """One landing."""
    found = view(call, find(call, request.id))
    if found["state"] == request.unless:
        raise NotYet(call.now + DAY, found)
    return found


@operation("landing.diff", OWNERS)
def diff(call: Call, request: One) -> str:
    """What it would change on the base."""
    own = sa.select(landings.c.diff).filter_by(project_id=call.project_id, seq=find(call, request.id).seq)
    return call.db.scalar(own) or ""


@operation("landing.approve", PEOPLE, writes=True)
def approve(call: Call, request: One) -> Landing:
    """Let that very commit land, if it passes the check."""
    landing = find(call, request.id)
    if landing.state != "awaiting_approval":
        raise Refused(f"{request.id} is not waiting for approval: it is {landing.state}.", code="not_waiting")
    return view(call, _approve(call, landing))


class Cancel(One):
    reason: Reason | None = None


@operation("landing.cancel", MEMBERS, writes=True)
def cancel(call: Call, request: Cancel) -> Landing:
    """Take it out of the queue. An agent can cancel only its own."""
    landing = find(call, request.id)
    if call.caller.agent_id not in (None, landing.agent_id):
        raise Forbidden(f"Only {landing.alias} or a person can cancel {request.id}.")
    if landing.state not in OPEN_LANDINGS or landing.is_final:
        raise Refused(f"It is too late: {request.id} is {landing.state}.", code="too_late")
    reason = f"{call.actor} cancelled it" + (f": {request.reason}" if request.reason else ".")
    return view(call, end(call, landing, "cancelled", reason, tells=call.caller.agent_id is None))


def free_agent(call: Call, agent: Row) -> None:
    for landing in _open_of(call, agent):
        if landing.is_final:
            raise Refused(f"{agent.alias}'s branch is landing this moment. Try again when it has.")
        end(call, landing, "cancelled", f"{agent.alias} was retired.", tells=False)


def view(call: Call, row: Row) -> Landing:
    return Landing(
        id=f"l{row.seq}",
        state=row.state,
        landed=row.state == "landed",
        alias=row.alias,
        workspace_id=row.agent_id,
        repo_id=row.repo_id,
        branch=row.branch,
        commit=row.commit,
        issues=json.loads(row.issues),
        approved_by=row.approved_by,
        reason=row.reason,
        output=row.output,
        is_shared=row.state in OPEN_LANDINGS and len(agents.machines_of(call, row.repo_id)) > 1,
        message_id=row.message_seq and messages.message_id(row.message_seq),
        created_at=iso(row.created_at),
        ended_at=iso_or_none(row.ended_at),
    )


def _change_issues(call: Call, landing: Row, issue_ids: list[str], *, is_persons: bool) -> Row:
    if landing.is_final:
        raise Refused(f"It is too late to change what l{landing.seq} closes: it lands this moment.", code="too_late")
    if not is_persons and set(issue_ids) - set(json.loads(landing.issues)):  # A person may have kept it open.
        raise Forbidden(f"Only a person can add to what l{landing.seq} closes. Ask one, or cancel it and land again.")
    return move(call, landing, landing.state, issues=json.dumps(issue_ids))


def _waits_for_agents_sake(landing: Row) -> bool:
    return bool(landing.state == "awaiting_approval" and not landing.changes_settings)


def _approve(call: Call, landing: Row) -> Row:
    return move(call, landing, "queued", approved_by=call.actor, reason=None)


def end(call: Call, landing: Row, state: State, reason: str, output: str = "", *, tells: bool = True) -> Row:
    text = f"{landing.branch} {'landed' if state == 'landed' else 'did not land'}. {reason}"
    text += f"\n{output[-700:]}" * bool(output and state != "landed")
    seq = messages.notify(call, [landing.agent_id] * tells, text, wakes=state == "failed" and not landing.is_persons)
    return move(call, landing, state, reason=reason, output=output or None, message_seq=seq, ended_at=call.now)


def move(call: Call, landing: Row, state: State, **values: Any) -> Row:
    call.change(landings.update().filter_by(project_id=call.project_id, seq=landing.seq).values(state=state, **values))
    if state != landing.state:
        call.emit("landing_changed", landing=f"l{landing.seq}", branch=landing.branch, state=state.replace("_", " "))
        call.wake(landing.agent_id)
    return find(call, f"l{landing.seq}")


def in_project(call: Call) -> sa.Select[*tuple[Any, ...]]:
    return _ALL.where(landings.c.project_id == call.project_id)


def _open_of(call: Call, agent: Row) -> list[Row]:
    return list(call.rows(in_project(call).where(landings.c.agent_id == agent.id, landings.c.state.in_(OPEN_LANDINGS))))


def find(call: Call, landing_id: str) -> Row:
    if row := call.row(in_project(call).where(landings.c.seq == int(landing_id[1:]))):
        return row
    raise NotFound(f"There is no landing {landing_id}. `beespace landings` lists them.", code="unknown_landing")
