"""Projects and the repos in them."""

import itertools
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

import sqlalchemy as sa
from pydantic import Field
from typing_extensions import TypedDict

from beespace.errors import Invalid, NotFound
from beespace.hub import access, playbooks
from beespace.hub.call import Call, Row, new_id
from beespace.hub.fields import Name, Path, ProjectName, slug
from beespace.hub.operation import OWNERS, PEOPLE, Nothing, Request, operation
from beespace.hub.store import schema
from beespace.hub.store.prepared import Prepared
from beespace.hub.store.schema import agents, metadata, orgs, projects, repos

_USES_BD = Prepared(sa.select(repos.c.uses_bd).where(repos.c.id == sa.bindparam("repo")))


class Repository(Request):
    """What git says of a repository."""

    directory_name: Name
    origin: str | None = Field(default=None, max_length=1000)
    root_commit: Name | None = None
    git_dir: Path


class Join(Request):
    repository: Repository
    project: ProjectName | None = None
    repo_id: Name | None = Field(
        default=None, description="The repo that this checkout is known to be, whatever git says now."
    )
    only_if_known: bool = False


class Joined(TypedDict):
    org: str
    project: str
    project_id: str
    repo: str
    repo_id: str


@operation("project.join", OWNERS, writes=True, in_project=False)
def join(call: Call, request: Join) -> Joined:
    """Put a repository in the named project, else find the project that has it, else give it one of its own."""
    repository = request.repository
    origin = canonical_origin(repository.origin) if repository.origin else None
    name = slug(origin.rpartition("/")[2] if origin else repository.directory_name, "repo")
    birthplace = None if origin or repository.root_commit else f"{call.caller.machine_id} {repository.git_dir}"

    query = sa.select(repos).join(projects).where(access.projects_in_reach(call)).order_by(repos.c.created_at)
    if request.project:
        query = query.where(projects.c.name == request.project)
    known = call.rows(query)
    repo = next((repo for repo in known if repo.id == request.repo_id), None)
    if repo := repo or _recognise(call, known, origin, repository):
        is_new = origin and all(other.origin != origin for other in known if other.project_id == repo.project_id)
        learnt = {
            "origin": origin if is_new else repo.origin,
            "root_commit": repo.root_commit or repository.root_commit,
        }
        call.change(repos.update().filter_by(id=repo.id).values(**learnt, birthplace=birthplace))
        return describe(call, repo.id)

    is_own = call.row(sa.select(projects.c.id).filter_by(name=request.project).where(access.projects_in_reach(call)))
    if request.only_if_known or not (is_own or access.is_admin(call)):
        raise NotFound(
            "None of your projects on this hub has this repo. Add it to one with --project, or ask an admin for an "
            "invite.",
            code="unknown_repo",
        )
    repo_id = new_id()
    call.change(
        repos.insert(),
        id=repo_id,
        project_id=ensure(call, request.project or _free_name(call, name)),
        name=name,
        origin=origin,
        root_commit=repository.root_commit,
        birthplace=birthplace,
        uses_bd=False,
        created_at=call.now,
    )
    return describe(call, repo_id)


class Project(TypedDict):
    id: str
    name: str
    org: str
    repos: list[str]
    agents: int
    public: bool
    # Whether the caller is.
    admin: bool


@operation("project.list", OWNERS, in_project=False)
def listing(call: Call, request: Nothing) -> list[Project]:
    """Those that the caller has joined or, for an admin, all of the org's."""
    is_admin = access.is_admin(call)
    own = sa.select(projects, orgs.c.name.label("org")).join(orgs).where(access.projects_in_reach(call))
    names = call.rows(sa.select(repos).join(projects).where(projects.c.org_id == call.caller.org_id))
    live = sa.select(sa.func.count()).where(agents.c.project_id == projects.c.id, agents.c.retired_at.is_(None))
    return [
        Project(
            id=row.id,
            name=row.name,
            org=row.org,
            repos=sorted(repo.name for repo in names if repo.project_id == row.id),
            agents=row.agents,
            public=row.is_public,
            admin=is_admin,
        )
        for row in call.rows(own.add_columns(live.scalar_subquery().label("agents")).order_by(projects.c.name))
    ]


@operation("project.delete", PEOPLE, writes=True, for_admins=True)
def delete(call: Call, request: Nothing) -> None:
    """Delete this project with its agents, issues and messages. There is no way back."""
    own_agents = sa.select(agents.c.id).filter_by(project_id=call.project_id)
    call.change(schema.tokens.delete().where(schema.tokens.c.agent_id.in_(own_agents)))
    for table in reversed(metadata.sorted_tables):
        if "project_id" in table.c:
            call.change(table.delete().filter_by(project_id=call.project_id))
    call.change(projects.delete().filter_by(id=call.project_id))
    call.transaction.events.clear()
    call.wake(call.project_id)


def uses_bd(call: Call, repo_id: str) -> bool:
    return any(row.uses_bd for row in call.rows(_USES_BD, repo=repo_id))


def describe(call: Call, repo_id: str) -> Joined:
    query = sa.select(orgs.c.name, projects.c.name, projects.c.id, repos.c.name).select_from(
        repos.join(projects).join(orgs)
    )
    org, project, project_id, repo = call.db.execute(query.where(repos.c.id == repo_id)).one()
    return Joined(org=org, project=project, project_id=project_id, repo=repo, repo_id=repo_id)


def check_repo(call: Call, repo_id: str) -> None:
    if repo_id not in repo_names(call):
        raise NotFound("The project has no such repo. Run `beespace init` in the repository.")


def repo_names(call: Call) -> dict[str, str]:
    return {row.id: row.name for row in call.rows(sa.select(repos).filter_by(project_id=call.project_id))}


def canonical_origin(url: str) -> str:
    """`host/path`, the same for every way of spelling a remote, and free of any password."""
    if "://" not in url:
        url = "ssh://" + re.sub(r"^((?:[^@/]*@)?(?:\[[^]]*\]|[^:/]*)):/?", r"\1/", url)
    try:
        parts = urlsplit(url)
    except ValueError:
        raise Invalid("The repository's origin is not a URL. Mend it with `git remote set-url origin URL`.") from None
    # The big hosts ignore case in paths, and people type both.
    return f"{parts.hostname or ''}/{parts.path.strip('/').removesuffix('.git')}".lower()


def _recognise(call: Call, known: Sequence[Row], origin: str | None, repository: Repository) -> Row | None:
    birthplace = f"{call.caller.machine_id} {repository.git_dir}"
    same_origin = (repo for repo in known if origin and repo.origin == origin)
    # Two origins tell forks and template copies apart, though they share a first commit.
    same_history = (
        repo
        for repo in known
        if not (origin and repo.origin)
        and (repo.birthplace == birthplace or (repo.root_commit and repo.root_commit == repository.root_commit))
    )
    return next(itertools.chain(same_origin, same_history), None)


def _free_name(call: Call, name: str) -> str:
    # Two unrelated repositories called `api` must not end up in one project unasked.
    taken = set(call.db.scalars(sa.select(projects.c.name).filter_by(org_id=call.caller.org_id)))
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    return next(choice for choice in itertools.chain([name], numbered) if choice not in taken)


def ensure(call: Call, name: str) -> str:
    project_id: str | None = call.db.scalar(sa.select(projects.c.id).filter_by(org_id=call.caller.org_id, name=name))
    if project_id is None:
        project_id = new_id()
        call.change(
            projects.insert(),
            id=project_id,
            org_id=call.caller.org_id,
            name=name,
            last_seq=0,
            is_public=False,
            created_at=call.now,
        )
        playbooks.start(call, project_id)
    return project_id
