"""Who is calling. The hub keeps only hashes: whoever will hold a token makes it."""

import sqlalchemy as sa

from beespace.errors import Forbidden, NotFound, Refused, Unauthorized
from beespace.hub import messages
from beespace.hub.call import Call, Caller, Kind, Row, new_id
from beespace.hub.fields import slug
from beespace.hub.operation import Operation
from beespace.hub.store.prepared import Prepared
from beespace.hub.store.schema import agents, deliveries, invites, machines, memberships, orgs, people, projects, tokens
from beespace.hub.store.writer import Transaction

_IDENTIFY = (
    sa.select(tokens, people.c.org_id, people.c.name, agents.c.project_id)
    .select_from(tokens.join(people).outerjoin(agents, agents.c.id == tokens.c.agent_id))
    .where(tokens.c.hash == sa.bindparam("hash"))
)
# Every answer says whether there is news, so it is asked along with this.
_HAS_NEWS = sa.exists().where(deliveries.c.agent_id == agents.c.id, messages.IS_NEWS)
_STANDING = Prepared(
    sa.select(agents, *tokens.c["hash", "revoked_at", "expires_at"], _HAS_NEWS.label("has_news"))
    .select_from(tokens.outerjoin(agents, agents.c.id == tokens.c.agent_id))
    .where(tokens.c.hash.in_(sa.bindparam("hashes", expanding=True)))
)
_IS_MEMBER = sa.exists().where(memberships.c.person_id == people.c.id, memberships.c.project_id == projects.c.id)
_IN_REACH = sa.select(projects.c.id).join(people, people.c.org_id == projects.c.org_id)
_IN_REACH = _IN_REACH.where(people.c.id == sa.bindparam("person"), people.c.is_admin | _IS_MEMBER)
_REACHES = Prepared(_IN_REACH.where(projects.c.id == sa.bindparam("project")))


def unknown_token() -> Unauthorized:
    return Unauthorized("The hub does not accept this token. Run `beespace init` in the workspace to get a new one.")


def bad_invite() -> Unauthorized:
    return Unauthorized("This invite is wrong, used or too old. Ask an admin for a new one.", code="bad_invite")


def identify_invite(db: sa.Connection, token_hash: str) -> Caller:
    if org_id := db.scalar(sa.select(projects.c.org_id).join(invites).where(invites.c.hash == token_hash)):
        return Caller(Kind.INVITE, org_id, token_hash=token_hash)
    raise bad_invite()


def identify_stranger(db: sa.Connection, project: str) -> Caller:
    """`project` is an id, or ORG/NAME. A private one can't be told from one that does not exist."""
    named = (projects.c.id == project) | (orgs.c.name + "/" + projects.c.name == project)
    if "\0" not in project and (row := db.execute(sa.select(projects).join(orgs).where(named)).first()):
        standing(Transaction(db), caller := Caller(Kind.STRANGER, row.org_id, row.id), 0)
        return caller
    raise _not_public()


def identify(db: sa.Connection, token_hash: str) -> Caller:
    """The facts about a token that never change."""
    row = db.execute(_IDENTIFY, {"hash": token_hash}).first()
    if row is None:
        raise unknown_token()
    return Caller(
        Kind(row.kind), row.org_id, row.project_id, token_hash, row.person_id, row.name, row.machine_id, row.agent_id
    )


def standing(transaction: Transaction, caller: Caller, now: int) -> Row | None:
    """Check that the token is still good, and return its agent. Done in each call's own transaction."""
    db = transaction.db
    if caller.kind is not Kind.AGENT:
        transaction.standings = {}  # It may change any agent.
    if caller.kind is Kind.STRANGER and not db.scalar(sa.select(projects.c.is_public).filter_by(id=caller.project_id)):
        raise _not_public()
    if caller.kind in (Kind.HUB, Kind.STRANGER, Kind.INVITE):
        return None
    row = _read_ahead(transaction, caller, now) or next(iter(_standings(db, [caller.token_hash], caller, now)), None)
    if row is not None and row.retired_at is not None:
        raise Unauthorized(f"{row.alias} was retired. Run `beespace init` here to join again.", code="retired")
    if row is None or (row.expires_at or now) < now:
        raise unknown_token()
    if row.revoked_at is not None:
        advice = "Run `beespace init` in the workspace" if caller.kind is Kind.AGENT else "Ask an admin for an invite"
        raise Unauthorized(f"This token was revoked. {advice} to get a new one.", code="revoked")
    if caller.kind is Kind.AGENT:
        return row
    if caller.project_id and not _REACHES.rows(db, {"person": caller.person_id, "project": caller.project_id}):
        raise _out_of_reach()
    return None


def _read_ahead(transaction: Transaction, caller: Caller, now: int) -> Row | None:
    """One query serves a group of writes. An agent changes no row but its own, so each is good for one of them."""
    if caller.onlooker:
        transaction.standings = {}
    if transaction.standings is None:
        rows = _standings(transaction.db, transaction.callers, caller, now) if transaction.callers else []
        transaction.standings = {row.id: row for row in rows}
    row: Row | None = transaction.standings.pop(caller.agent_id or "", None)
    return row if row and row.hash == caller.token_hash else None


def _standings(db: sa.Connection, hashes: list[str], caller: Caller, now: int) -> list[Row]:
    return _STANDING.rows(db, {"hashes": hashes, "now": now, "is_agent": not caller.onlooker})


def check_project(db: sa.Connection, caller: Caller, project_id: str) -> None:
    if "\0" in project_id or not _REACHES.rows(db, {"person": caller.person_id, "project": project_id}):
        raise _out_of_reach()


def projects_in_reach(call: Call) -> sa.ColumnElement[bool]:
    """A condition on `projects`."""
    if call.caller.kind is Kind.HUB:
        return projects.c.org_id == call.caller.org_id
    return projects.c.id.in_(call.db.scalars(_IN_REACH, {"person": call.caller.person_id}).all())


def is_admin(call: Call) -> bool:
    own = sa.select(people.c.is_admin).filter_by(id=call.caller.person_id)
    return call.caller.kind is Kind.HUB or bool(call.db.scalar(own))


def check_admin(call: Call) -> None:
    if not is_admin(call):
        raise Forbidden("Only an admin of the org can do this. `beespace admin people` names them.", code="needs_admin")


def check_say_over(call: Call, machine_id: str, purpose: str) -> None:
    """What lives on a machine is its owner's business, and an admin's."""
    is_own = call.row(sa.select(machines.c.id).filter_by(id=machine_id, person_id=call.caller.person_id))
    if not (is_own or is_admin(call)):
        raise Forbidden(f"Only its owner or an admin can {purpose}.", code="needs_admin")


def check_access(operation: Operation, caller: Caller) -> None:
    if caller.kind not in operation.access and caller.kind is not Kind.HUB:
        needed = " or ".join(f"{'an' if kind[0] in 'ai' else 'a'} {kind}'s" for kind in sorted(operation.access))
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
    known = db.execute(sa.select(tokens).where(tokens.c.hash.in_(hashes.values()))).all()
    if known:
        person_id, machine_id = known[0].person_id, known[0].machine_id
    else:
        name = slug(user, "user")
        person_id = ensure(db, now, people, org_id=ensure(db, now, orgs, name=name), name=name, is_admin=True)
        machine_id = ensure(db, now, machines, person_id=person_id, name=machine)
    for kind in hashes.keys() - {row.kind for row in known}:
        row = {"hash": hashes[kind], "kind": kind, "person_id": person_id, "machine_id": machine_id, "created_at": now}
        db.execute(tokens.insert(), row)


def ensure(db: sa.Connection, now: int, table: sa.Table, **values: str | bool) -> str:
    """The id of the row with these values, which is made if there is none."""
    found: str | None = db.scalar(sa.select(table.c.id).filter_by(**values))
    if found is None:
        found = new_id()
        db.execute(table.insert().values(id=found, created_at=now, **values))
    return found


def _not_public() -> Unauthorized:
    return Unauthorized("Run `beespace dashboard` in a terminal to sign in.")


def _out_of_reach() -> NotFound:
    return NotFound("You have no such project. Run `beespace init` in the repository, or ask an admin for an invite.")
