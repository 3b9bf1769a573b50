"""Who is calling. The hub keeps only hashes: whoever will hold a token makes it."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from beespace.hub.identity import access
from beespace.hub.messaging import messages
from beespace.hub.runtime.agent_row import AgentWithToken, CallingAgent
from beespace.hub.runtime.call import Call, Caller, Kind
from beespace.hub.store.prepared import Prepared
from beespace.hub.store.queries import Queries
from beespace.hub.store.schema import agents, deliveries, invites, orgs, people, projects, repos, tokens
from beespace.hub.store.transaction import Transaction
from beespace.protocol.errors import BeespaceError, Refused, Unauthorized

_HOLDER = (
    sa.select(tokens, people.c.org_id, people.c.name.label("person_name"), agents.c.project_id)
    .select_from(tokens.join(people).outerjoin(agents, agents.c.id == tokens.c.agent_id))
    .where(tokens.c.hash == sa.bindparam("hash"))
)
_VALIDITY = Prepared(sa.select(tokens.c.revoked_at, tokens.c.expires_at).where(tokens.c.hash == sa.bindparam("hash")))
# Every answer says whether there is news, so that is read along with the token. For EXISTS, PostgreSQL would read
# every agent's deliveries.
_FIRST_NEWS = (
    sa.select(deliveries.c.seq)
    .where(deliveries.c.agent_id == agents.c.id, messages.IS_NEWS)
    .order_by(deliveries.c.seq)
    .limit(sa.literal_column("1"))
    .scalar_subquery()
)
# The joins are outer ones so that the database must start from the token.
_AGENTS_WITH_TOKENS = Prepared(
    sa.select(
        agents,
        repos.c.name.label("repo"),
        _FIRST_NEWS.label("first_news"),
        *tokens.c["hash", "revoked_at", "expires_at"],
    )
    .select_from(tokens.outerjoin(agents, agents.c.id == tokens.c.agent_id))
    .outerjoin(repos, repos.c.id == agents.c.repo_id)
    .where(tokens.c.hash.in_(sa.bindparam("hashes", expanding=True)), tokens.c.agent_id.is_not(None))
)


@dataclass(frozen=True, slots=True)
class _Holder:
    kind: str
    org_id: str
    project_id: str | None
    person_id: str
    person_name: str
    machine_id: str | None
    agent_id: str | None


@dataclass(frozen=True, slots=True)
class _Validity:
    revoked_at: int | None
    expires_at: int | None


@dataclass(frozen=True, slots=True)
class _Project:
    id: str
    org_id: str


def unknown_token() -> Unauthorized:
    return Unauthorized("The hub does not accept this token. Run `beespace init` in the workspace to get a new one.")


def bad_invite() -> Unauthorized:
    return Unauthorized("This invite is wrong, used or too old. Ask an admin for a new one.", code="bad_invite")


def identify(db: sa.Connection, token_hash: str) -> Caller:
    """The facts about a token that never change."""
    holder = Queries(db).first(_Holder, _HOLDER, hash=token_hash)
    if holder is None:
        raise unknown_token()
    return Caller(
        kind=Kind(holder.kind),
        org_id=holder.org_id,
        project_id=holder.project_id,
        token_hash=token_hash,
        person_id=holder.person_id,
        person_name=holder.person_name,
        machine_id=holder.machine_id,
        agent_id=holder.agent_id,
    )


def identify_invite(db: sa.Connection, token_hash: str) -> Caller:
    project = Queries(db).first(_Project, sa.select(projects).join(invites).where(invites.c.hash == token_hash))
    if project is None:
        raise bad_invite()
    return Caller(Kind.INVITE, project.org_id, token_hash=token_hash)


def identify_stranger(db: sa.Connection, name: str) -> Caller:
    """`name` is a project's id, or ORG/NAME. A private project can't be told from one that does not exist."""
    if "\0" in name:
        raise _not_public()
    is_named = (projects.c.id == name) | (orgs.c.name + "/" + projects.c.name == name)
    project = Queries(db).first(_Project, sa.select(projects).join(orgs).where(is_named, projects.c.is_public))
    if project is None:
        raise _not_public()
    return Caller(Kind.STRANGER, project.org_id, project.id)


def standing(transaction: Transaction, caller: Caller, now: int) -> CallingAgent | None:
    """Require that the caller still has access, and return its agent. Each call does so in its own transaction."""
    queries = Queries(transaction.db)
    if caller.kind is Kind.AGENT:
        agent = _take_read_ahead(transaction, caller) or queries.first(
            AgentWithToken, _AGENTS_WITH_TOKENS, hashes=[caller.token_hash], now=now, is_agent=not caller.onlooker
        )
        require_valid(agent, now)
        return agent

    transaction.callers.clear()  # This call may change any agent.
    if caller.kind is Kind.STRANGER:
        if not queries.exists(sa.select(projects.c.id).filter_by(id=caller.project_id, is_public=True)):
            raise _not_public()
    elif caller.kind in (Kind.PERSON, Kind.MACHINE):
        require_valid(queries.first(_Validity, _VALIDITY, hash=caller.token_hash), now)
        if caller.project_id:
            access.require_project(transaction.db, caller, caller.project_id)
    return None


def refusals(transaction: Transaction, callers: Collection[Caller], now: int) -> dict[Caller, BeespaceError]:
    """What `standing` would raise for each of these callers. The agents among them take one query together."""
    hashes = [caller.token_hash for caller in callers if caller.kind is Kind.AGENT]
    by_hash = {}
    if hashes:
        found = Queries(transaction.db).all(AgentWithToken, _AGENTS_WITH_TOKENS, hashes=hashes, now=now, is_agent=True)
        by_hash = {agent.hash: agent for agent in found}
    refused = {}
    for caller in callers:
        try:
            if caller.kind is Kind.AGENT:
                require_valid(by_hash.get(caller.token_hash), now)
            else:
                standing(transaction, caller, now)
        except BeespaceError as refusal:
            refused[caller] = refusal
    return refused


def require_valid(token: AgentWithToken | _Validity | None, now: int) -> None:
    if isinstance(token, AgentWithToken) and token.retired_at is not None:
        raise Unauthorized(f"{token.alias} was retired. Run `beespace init` here to join again.", code="retired")
    if token is None or (token.expires_at and token.expires_at < now):
        raise unknown_token()
    if token.revoked_at is not None:
        is_agent = isinstance(token, AgentWithToken)
        advice = "Run `beespace init` in the workspace" if is_agent else "Ask an admin for an invite"
        raise Unauthorized(f"This token was revoked. {advice} to get a new one.", code="revoked")


def read_ahead(db: sa.Connection, hashes: list[str], now: int) -> list[AgentWithToken]:
    """The agents that have these tokens, for a whole group of writes. The list is filled by the next round trip."""
    if not hashes:
        return []
    return Queries(db).all_soon(AgentWithToken, _AGENTS_WITH_TOKENS, hashes=hashes, now=now, is_agent=True)


def _take_read_ahead(transaction: Transaction, caller: Caller) -> AgentWithToken | None:
    """An agent changes no agent's row but its own, so what was read ahead is good for the first write of each."""
    agent = transaction.callers.pop(caller.agent_id, None)
    if caller.onlooker:
        return None  # Its news is not the agent's.
    return agent if agent and agent.hash == caller.token_hash else None


def grant_agent(call: Call, agent_id: str, token_hash: str) -> None:
    holder = call.first(_Holder, _HOLDER, hash=token_hash)
    if holder is None:
        call.change(
            tokens.insert(),
            hash=token_hash,
            kind=Kind.AGENT,
            person_id=call.caller.person_id,
            machine_id=call.caller.machine_id,
            agent_id=agent_id,
            created_at=call.now,
        )
    elif holder.agent_id != agent_id:
        raise Refused("That token is already in use. Make a new one.")


def _not_public() -> Unauthorized:
    return Unauthorized("Run `beespace dashboard` in a terminal to sign in.")
