"""HoneyBox: the org's skills. People publish them, so agents may trust them."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from beespace.errors import Invalid, NotFound, Refused
from beespace.hub.call import Call, Row
from beespace.hub.clock import iso
from beespace.hub.fields import Name, ProjectName
from beespace.hub.operation import ANYONE, PEOPLE, Request, operation
from beespace.hub.store import search
from beespace.hub.store.schema import skills


class Draft(Request):
    name: ProjectName
    description: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    body: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100_000)]


class Publish(Request):
    skills: list[Draft] = Field(min_length=1, max_length=1000)
    if_updated_at: str | None = Field(default=None, description="Replace only a skill of that time. Empty: none.")


class Summary(TypedDict):
    name: str
    description: str
    author: str
    updated_at: str


class Skill(Summary):
    body: str


@operation("skill.publish", PEOPLE, writes=True, in_project=False, for_admins=True)
def publish(call: Call, request: Publish) -> list[Summary]:
    """Add skills, all or none. One whose name is taken replaces that skill."""
    names = [draft.name for draft in request.skills]
    if twice := sorted(name for name in set(names) if names.count(name) > 1):
        raise Invalid(f"Two of these skills are called {twice[0]}. Rename one.")
    taken = skills.c.org_id == call.caller.org_id, skills.c.name.in_(names)
    for row in call.rows(sa.select(*skills.c["name", "author", "updated_at"]).where(*taken)):
        if request.if_updated_at == "":
            raise Refused(f"There is a skill called {row.name}. Edit that one, or choose another name.", code="taken")
        if request.if_updated_at not in (None, iso(row.updated_at)):
            raise Refused(f"{row.author} changed {row.name} meanwhile. Read it again.", code="stale")
    call.change(skills.delete().where(*taken))
    stamp = {"org_id": call.caller.org_id, "author": call.actor, "updated_at": call.now}
    call.db.execute(skills.insert(), [draft.model_dump() | stamp for draft in request.skills])
    return _summaries(call, names)


class Search(Request):
    query: str = Field(default="", max_length=1000, description="Empty lists them by name.")
    limit: int = Field(default=10, ge=1, le=1000)


@operation("skill.search", ANYONE, in_project=False)
def find(call: Call, request: Search) -> list[Summary]:
    """The skills that best match some words."""
    if request.query.strip():
        return _summaries(call, search.skill_names(call.db, call.caller.org_id, request.query, request.limit))
    names = sa.select(skills.c.name).filter_by(org_id=call.caller.org_id).order_by(skills.c.name).limit(request.limit)
    return _summaries(call, list(call.db.scalars(names)))


class One(Request):
    name: Name


@operation("skill.get", ANYONE, in_project=False)
def get(call: Call, request: One) -> Skill:
    """A skill in full."""
    row = call.row(sa.select(skills).filter_by(org_id=call.caller.org_id, name=request.name.lower()))
    if row is None:
        raise NotFound(f"There is no skill '{request.name}'. Look with `beespace skills search`.", code="unknown_skill")
    return {**_summary(row), "body": row.body}


@operation("skill.remove", PEOPLE, writes=True, in_project=False, for_admins=True)
def remove(call: Call, request: One) -> Skill:
    """Remove a skill."""
    skill = get(call, request)
    call.change(skills.delete().filter_by(org_id=call.caller.org_id, name=skill["name"]))
    return skill


def _summaries(call: Call, names: list[str]) -> list[Summary]:
    query = sa.select(*skills.c["name", "description", "author", "updated_at"]).filter_by(org_id=call.caller.org_id)
    found = {row.name: row for row in call.rows(query.where(skills.c.name.in_(names)))}
    return [_summary(found[name]) for name in names]


def _summary(row: Row) -> Summary:
    return Summary(name=row.name, description=row.description, author=row.author, updated_at=iso(row.updated_at))
