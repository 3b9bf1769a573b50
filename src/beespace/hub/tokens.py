"""Who is calling. The hub keeps only hashes: whoever will hold a token makes it."""

import sqlalchemy as sa

from beespace.errors import Forbidden, NotFound, Refused, Unauthorized
from beespace.hub.call import Call, Caller, Kind, Row, new_id
from beespace.hub.fields import slug
from beespace.hub.operation import Operation
from beespace.hub.store.schema import agents, machines, orgs, people, projects, tokens

_IDENTIFY = (
    sa.select(tokens, people.c.org_id, people.c.name, agents.c.project_id)
    .select_from(tokens.join(people).outerjoin(agents, agents.c.id == tokens.c.agent_id))
    .where(tokens.c.hash == sa.bindparam("hash"))
)
_STANDING = (
    sa.select(agents, tokens.c.revoked_at, tokens.c.expires_at)
    .select_from(tokens.outerjoin(agents, agents.c.id == tokens.c.agent_id))
    .where(tokens.c.hash == sa.bindparam("hash"))
)


def unknown_token() -> Unauthorized:
    return Unauthorized("The hub does not accept this token. Run `beespace init` in the workspace to get a new one.")


def identify(db: sa.Connection, token_hash: str) -> Caller:
    """The facts about a token that never change."""
    row = db.execute(_IDENTIFY, {"hash": token_hash}).first()
    if row is None:
        raise unknown_token()
    return Caller(
        Kind(row.kind), row.org_id, row.project_id, token_hash, row.person_id, row.name, row.machine_id, row.agent_id
    )


def standing(db: sa.Connection, caller: Caller, now: int) -> Row | None:
    """Check that the token is still good, and return its agent. Done in each call's own transaction."""
    if caller.kind is Kind.HUB:
        return None
    row = db.execute(_STANDING, {"hash": caller.token_hash}).first()
    if row is not None and row.retired_at is not None:
        raise Unauthorized(f"{row.alias} was retired. Run `beespace init` here to join again.", code="retired")
    if row is None or row.revoked_at is not None or (row.expires_at or now) < now:
        raise unknown_token()
    return row if caller.kind is Kind.AGENT else None


def check_project(db: sa.Connection, caller: Caller, project_id: str) -> None:
    if not db.scalar(sa.select(projects.c.id).filter_by(id=project_id, org_id=caller.org_id)):
        raise NotFound("Your org has no such project. Run `beespace init` in the repository.")


def check_access(operation: Operation, caller: Caller) -> None:
    if caller.kind not in operation.access:
        needed = " or ".join(f"{'an' if kind is Kind.AGENT else 'a'} {kind}'s" for kind in sorted(operation.access))
        raise Forbidden(f"{operation.name} takes {needed} credential, and this is the {caller.kind}'s.")
    if operation.in_project and caller.project_id is None:
        raise Forbidden("This credential belongs to no one project. Name one in the Beespace-Project header.")


def grant_agent(call: Call, agent_id: str, token_hash: str) -> None:
    known = call.row(sa.select(tokens.c.agent_id).filter_by(hash=token_hash))
    if known is None:
        call.change(
            tokens.insert(),
            hash=token_hash,
            kind=Kind.AGENT,
            person_id=call.caller.person_id,
            machine_id=call.caller.machine_id,
            agent_id=agent_id,
            created_at=call.now,
        )
    elif known.agent_id != agent_id:
        raise Refused("That token is already in use. Make a new one.")


def admit_owner(db: sa.Connection, now: int, user: str, machine: str, hashes: dict[Kind, str]) -> None:
    """Make the user of an embedded hub its owner: an org in their name, and their person's and machine's tokens."""

    def ensure(table: sa.Table, **values: str) -> str:
        found: str | None = db.scalar(sa.select(table.c.id).filter_by(**values))
        if found is None:
            found = new_id()
            db.execute(table.insert().values(id=found, created_at=now, **values))
        return found

    known = db.execute(sa.select(tokens).where(tokens.c.hash.in_(hashes.values()))).all()
    if known:
        person_id, machine_id = known[0].person_id, known[0].machine_id
    else:
        name = slug(user, "user")
        person_id = ensure(people, org_id=ensure(orgs, name=name), name=name)
        machine_id = ensure(machines, person_id=person_id, name=machine)
    for kind in hashes.keys() - {row.kind for row in known}:
        row = {"hash": hashes[kind], "kind": kind, "person_id": person_id, "machine_id": machine_id, "created_at": now}
        db.execute(tokens.insert(), row)
