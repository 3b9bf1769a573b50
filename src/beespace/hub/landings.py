"""The landing queue, one for each repo. The hub says who may land and whose turn it is; a worker does the landing."""

import json
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from beespace.errors import Forbidden, Invalid, NotFound, Refused
from beespace.hub import agents, claims, messages, projects, reservations, tokens
from beespace.hub.call import Call, Kind, Row
from beespace.hub.clock import DAY, MINUTE, SECOND, iso, iso_or_none
from beespace.hub.fields import Name, Reason, numbered
from beespace.hub.issues import ids, lifecycle
from beespace.hub.operation import ANYONE, MEMBERS, OWNERS, PEOPLE, NotYet, Request, operation
from beespace.hub.store import schema
from beespace.hub.store.schema import landings

State = Literal["new", "awaiting_approval", "queued", "landing", "landed", "failed", "cancelled"]
LandingId = Annotated[str, numbered("l", "`beespace landings` lists them")]
Commit = Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]

OPEN = ("new", "awaiting_approval", "queued", "landing")
# After this long with no word from the machine that is landing, another takes its turn.
LEASE = MINUTE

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
    if call.caller.kind is Kind.AGENT and (agent.id != call.agent.id or agent.task_state):
        raise Forbidden("An agent lands only its own branch. A task's is landed by a person, or by `task run --land`.")
    tokens.check_say_over(call, agent.machine_id, f"land {agent.alias}'s branch")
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
            return _approve(call, earlier) if is_persons and _waits_for_agents_sake(earlier) else earlier
        if earlier.branch == branch and not earlier.is_final:
            _end(call, earlier, "cancelled", "A newer request took its place.", tells=False)
    seq = call.emit("landing_requested", closing[0] if closing else None, branch=branch)
    values = {"branch": branch, "commit": request.commit, "issues": json.dumps(closing), "is_persons": is_persons}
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
    return _find(call, f"l{seq}")


class Listing(Request):
    repo_id: Name | None = None
    states: list[State] | None = Field(default=None, max_length=7)
    alias: Name | None = None
    mine: bool = Field(default=False, description="Only those of the caller's machine.")
    limit: int = Field(default=200, ge=1, le=1000)


@operation("landing.list", ANYONE)
def listing(call: Call, request: Listing) -> list[Landing]:
    """The latest landings, oldest first."""
    query = _own(call).order_by(None).order_by(landings.c.seq.desc()).limit(request.limit)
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
    found = view(call, _find(call, request.id))
    if found["state"] == request.unless:
        raise NotYet(call.now + DAY, found)
    return found


@operation("landing.diff", OWNERS)
def diff(call: Call, request: One) -> str:
    """What it would change on the base."""
    own = sa.select(landings.c.diff).filter_by(project_id=call.project_id, seq=_find(call, request.id).seq)
    return call.db.scalar(own) or ""


@operation("landing.approve", PEOPLE, writes=True)
def approve(call: Call, request: One) -> Landing:
    """Let that very commit land, if it passes the check."""
    landing = _find(call, request.id)
    if landing.state != "awaiting_approval":
        raise Refused(f"{request.id} is not waiting for approval: it is {landing.state}.", code="not_waiting")
    return view(call, _approve(call, landing))


class Cancel(One):
    reason: Reason | None = None


@operation("landing.cancel", MEMBERS, writes=True)
def cancel(call: Call, request: Cancel) -> Landing:
    """Take it out of the queue. An agent can cancel only its own."""
    landing = _find(call, request.id)
    if call.caller.agent_id not in (None, landing.agent_id):
        raise Forbidden(f"Only {landing.alias} or a person can cancel {request.id}.")
    if landing.state not in OPEN or landing.is_final:
        raise Refused(f"It is too late: {request.id} is {landing.state}.", code="too_late")
    reason = f"{call.actor} cancelled it" + (f": {request.reason}" if request.reason else ".")
    return view(call, _end(call, landing, "cancelled", reason, tells=call.caller.agent_id is None))


class Next(Request):
    repo_id: Name


class Turn(TypedDict):
    landing: Landing | None
    # This machine has something queued, behind another machine's.
    is_waiting: bool


@operation("landing.next", OWNERS, writes=True)
def next_landing(call: Call, request: Next) -> Turn:
    """What this machine should land now. One that it had begun before a restart comes first."""
    queue = call.rows(_own(call).where(schema.agents.c.repo_id == request.repo_id, landings.c.state.in_(OPEN[2:])))
    own = [row for row in queue if row.machine_id == call.caller.machine_id]
    if not own or any(row not in own and row.state == "landing" and call.now - row.renewed_at < LEASE for row in queue):
        return Turn(landing=None, is_waiting=bool(own))
    first = min(own, key=lambda row: row.state != "landing")
    return Turn(landing=view(call, _move(call, first, "landing", renewed_at=call.now)), is_waiting=False)


class Step(One):
    was: State = Field(description="The state that the worker found it in. If that has changed, nothing is done.")


class Assess(Step):
    commit: Commit
    diff: str = Field(max_length=200_000)
    changes_settings: bool
    agents_may_land: bool


@operation("landing.assess", OWNERS, writes=True)
def assess(call: Call, request: Assess) -> State | None:
    """Say what it would change, and learn its state. That is decided anew for each merge."""
    landing = _at_this_machine(call, request)
    if landing.state != request.was:
        return None
    reason = None
    if request.changes_settings and not landing.approved_by:
        reason = "It changes beespace.toml, which always takes a person's approval."
    elif not (landing.approved_by or landing.is_persons or request.agents_may_land):
        reason = "An agent asked, so it takes a person's approval."
    state: State = "awaiting_approval" if reason else "landing" if landing.state == "landing" else "queued"
    known = request.model_dump(include={"commit", "diff", "changes_settings"})
    _move(call, landing, state, reason=reason, is_final=False, **known)
    return state


class Renew(One):
    is_final: bool = Field(default=False, description="The base is about to move, so it can't be cancelled any more.")


@operation("landing.renew", OWNERS, writes=True)
def renew(call: Call, request: Renew) -> bool:
    """Whether to go on."""
    landing = _at_this_machine(call, request)
    if landing.state == "landing" and (request.is_final or call.now - landing.renewed_at > 10 * SECOND):
        _move(call, landing, "landing", renewed_at=call.now, is_final=request.is_final)
    return bool(landing.state == "landing")


class Finish(Step):
    state: Literal["landed", "failed", "cancelled"]
    reason: str = Field(max_length=2000)
    output: str = Field(default="", max_length=10_000)


@operation("landing.finish", OWNERS, writes=True)
def finish(call: Call, request: Finish) -> Landing:
    """It leaves the queue. If it landed, its issue is closed and its author's reservations are free."""
    landing, reason = _at_this_machine(call, request), request.reason
    if landing.state != request.was:
        raise Refused(f"{request.id} is {landing.state} now.", code="too_late")
    if request.state == "landed":
        author = call.as_agent(agents.by_id(call, landing.agent_id))
        reservations.free_agent(author, author.agent)
        reason += "".join(_close(author, landing, issue_id) for issue_id in json.loads(landing.issues))
    return view(call, _end(call, landing, request.state, reason, request.output))


def free_agent(call: Call, agent: Row) -> None:
    for landing in _open_of(call, agent):
        if landing.is_final:
            raise Refused(f"{agent.alias}'s branch is landing this moment. Try again when it has.")
        _end(call, landing, "cancelled", f"{agent.alias} was retired.", tells=False)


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
        is_shared=row.state in OPEN and len(agents.machines_of(call, row.repo_id)) > 1,
        message_id=row.message_seq and messages.message_id(row.message_seq),
        created_at=iso(row.created_at),
        ended_at=iso_or_none(row.ended_at),
    )


def _close(author: Call, landing: Row, issue_id: str) -> str:
    if projects.uses_bd(author, landing.repo_id) or issue_id not in claims.held_by(author, landing.agent_id):
        return ""  # The worker closes it in bd.
    try:
        lifecycle.close(author, lifecycle.Close(ids=[issue_id], reason=f"Landed {landing.branch}"))
    except Refused as refusal:
        return f" {refusal.message.partition(' Pass --force')[0]} It stays open."
    return f" Closed {issue_id}."


def _waits_for_agents_sake(landing: Row) -> bool:
    return bool(landing.state == "awaiting_approval" and not landing.changes_settings)


def _approve(call: Call, landing: Row) -> Row:
    return _move(call, landing, "queued", approved_by=call.actor, reason=None)


def _end(call: Call, landing: Row, state: State, reason: str, output: str = "", *, tells: bool = True) -> Row:
    text = f"{landing.branch} {'landed' if state == 'landed' else 'did not land'}. {reason}"
    text += f"\n{output[-700:]}" * bool(output and state != "landed")
    seq = messages.notify(call, [landing.agent_id] * tells, text)
    return _move(call, landing, state, reason=reason, output=output or None, message_seq=seq, ended_at=call.now)


def _move(call: Call, landing: Row, state: State, **values: Any) -> Row:
    call.change(landings.update().filter_by(project_id=call.project_id, seq=landing.seq).values(state=state, **values))
    if state != landing.state:
        call.emit("landing_changed", landing=f"l{landing.seq}", branch=landing.branch, state=state.replace("_", " "))
        call.wake(landing.agent_id)
    return _find(call, f"l{landing.seq}")


def _own(call: Call) -> sa.Select[*tuple[Any, ...]]:
    return _ALL.where(landings.c.project_id == call.project_id)


def _open_of(call: Call, agent: Row) -> list[Row]:
    return list(call.rows(_own(call).where(landings.c.agent_id == agent.id, landings.c.state.in_(OPEN))))


def _find(call: Call, landing_id: str) -> Row:
    if row := call.row(_own(call).where(landings.c.seq == int(landing_id[1:]))):
        return row
    raise NotFound(f"There is no landing {landing_id}. `beespace landings` lists them.", code="unknown_landing")


def _at_this_machine(call: Call, request: One) -> Row:
    if (landing := _find(call, request.id)).machine_id != call.caller.machine_id:
        raise Forbidden("Only the machine that has a branch lands it.")
    return landing
