"""The tokens that this user holds. They live in the Beespace home, never in a repository."""

import os
import sys
from pathlib import Path
from typing import Any, Literal, NamedTuple

from beespace import home, protocol
from beespace.client import background, teams, worktrees
from beespace.client.connection import PATIENCE_SECONDS, Connection
from beespace.client.teams import Team
from beespace.protocol import agent_clis
from beespace.protocol.errors import BeespaceError, Forbidden

OwnerKind = Literal["person", "machine"]
# The name of the sandbox that confines nothing. Every other is a pod.
NO_SANDBOX = "none"


class Agent(NamedTuple):
    """An agent of this user's, and the workspace that it lives in."""

    id: str
    alias: str
    token: str
    project_id: str
    repo_id: str
    path: str
    main_path: str
    git_dir: str
    # False for an agent that was added beside the workspace's own.
    is_default: bool
    role: str
    project: str
    # The branch that work is meant for, unless beespace.toml names another.
    base: str
    # BEADS_DIR at set-up, so that commands and the worker follow one file.
    beads_dir: str | None
    task_id: str | None = None
    # The back end that its commands run in: a name in the table of `sandbox.backends`.
    sandbox: str = NO_SANDBOX
    # The commit at which `add-worktree` began its branch.
    start: str | None = None
    # For a task: its work has landed and its clone is deleted. Its next turn makes a new one.
    is_dormant: bool = False
    # Its worktree was found, and nobody ran `add-worktree` or `init` for it.
    is_found: bool = False
    # Of the drive that its workspace is on. The first release stored none.
    mount_point: str = ""
    # For a subagent's worktree: the agent whose session made it.
    parent_id: str | None = None

    @property
    def root(self) -> Path:
        return Path(self.path)

    @property
    def common_dir(self) -> Path:
        """The git folder that its workspace shares with the clone's other worktrees."""
        return worktrees.common_dir_of(Path(self.git_dir))

    @property
    def in_pod(self) -> bool:
        """If so, all in its folder is a stranger's, and git must not run there outside a sandbox."""
        return self.sandbox != NO_SANDBOX

    def at_source(self) -> "Agent":
        """A task's clone has neither the user's branches nor their tracker. The checkout that it came from has."""
        return self.at_main() if self.task_id else self

    def at_main(self) -> "Agent":
        return self._replace(path=self.main_path)

    def home_checkout(self) -> Path:
        """The user's checkout whose settings count for it: the main one, for as long as that exists."""
        main = Path(self.main_path)
        return main if self.task_id or (self.main_path and (main / ".git").exists()) else self.root

    def connect(self, patience: float = PATIENCE_SECONDS) -> Connection:
        return self.link(onlooker=is_person_at_terminal(), patience=patience)

    def link(
        self, *, onlooker: bool = False, url: str | None = None, patience: float = PATIENCE_SECONDS, keyed: bool = True
    ) -> Connection:
        """A connection as this agent, to whichever hub has its project."""
        team = teams.of(self.project_id)
        return Connection(self.token, team=team, onlooker=onlooker, url=url, patience=patience, keyed=keyed)


def agents_folder() -> Path:
    return home.path("agents")


def load(agent_id: str) -> Agent | None:
    if not agent_id.replace("-", "").isalnum():  # The id comes from a file in the repository.
        return None
    record = home.read_json(agents_folder() / f"{agent_id[:64]}.json")
    return Agent(**with_sandbox_named(record)) if record else None


def with_sandbox_named(record: dict[str, Any]) -> dict[str, Any]:
    """An agent's or a task's stored fields. The first release stored `in_pod`, and its pods were bubblewrap's."""
    fields = dict(record)
    if "in_pod" in fields:
        fields["sandbox"] = "bubblewrap" if fields.pop("in_pod") else NO_SANDBOX
    return fields


def load_all() -> list[Agent]:
    return [agent for file in sorted(agents_folder().glob("*.json")) if (agent := load(file.stem))]


def save(agent: Agent) -> None:
    home.write_json(home.path("agents", f"{agent.id}.json"), agent._asdict())


def forget(agent_id: str) -> None:
    home.path("agents", f"{agent_id}.json").unlink(missing_ok=True)


def forget_traces(agent_id: str) -> None:
    """Delete the small files that the home keeps for an agent."""
    home.path("offline", agent_id).unlink(missing_ok=True)
    for folder in ("locks", "known", "fired", "approved"):
        for file in home.path(folder).glob("*"):  # A pattern with the id in it would be compiled and kept.
            if file.name.startswith((f"{agent_id}.", f"{agent_id}-")):
                file.unlink(missing_ok=True)


def is_beneath_agent_cli() -> bool:
    for marker in agent_clis.MARKERS:
        name, _, marking_value = marker.partition("=")
        value = os.environ.get(name)
        if value and marking_value in ("", value):
            return True
    return False


def is_person_at_terminal() -> bool:
    return os.isatty(0) and sys.stderr.isatty() and not is_beneath_agent_cli()


def as_machine(project_id: str | None = None, url: str | None = None, patience: float = PATIENCE_SECONDS) -> Connection:
    """For setting up workspaces and reporting what is in them."""
    return as_owner("machine", teams.of(project_id), project_id=project_id, url=url, patience=patience)


def as_person(project_id: str | None, purpose: str) -> Connection:
    require_person(purpose)
    return as_owner("person", teams.of(project_id), project_id=project_id)


def as_owner(
    kind: OwnerKind,
    team: Team | None,
    *,
    project_id: str | None = None,
    url: str | None = None,
    patience: float = PATIENCE_SECONDS,
) -> Connection:
    token = team.tokens[kind] if team else _owner_token(kind)
    return Connection(token, team=team, project_id=project_id, url=url, patience=patience)


def hub_url(project_id: str | None) -> str:
    return team.url if (team := teams.of(project_id)) else background.ensure().url


def require_person(purpose: str) -> None:
    if is_beneath_agent_cli():
        raise Forbidden(
            f"Only a person can {purpose}, and this command runs beneath an agent. "
            "Ask with `beespace escalate`, or run it in a terminal of your own.",
            code="needs_person",
        )


def ensure_owner_token(kind: OwnerKind) -> str:
    if not home.read_json(_owner_file(kind)):
        home.write_json(_owner_file(kind), {"token": protocol.new_token()})
    return _owner_token(kind)


def _owner_file(kind: OwnerKind) -> Path:
    return home.path(f"{kind}.json")


def _owner_token(kind: OwnerKind) -> str:
    if not _owner_file(kind).exists():
        if background.pod_file().exists():
            raise Forbidden("That can't be done inside a pod. Ask a person with `beespace escalate`.", code="in_pod")
        background.ensure()  # The hub's first start makes the token.
    if record := home.read_json(_owner_file(kind)):
        return str(record["token"])
    raise BeespaceError(f"{_owner_file(kind)} is missing or damaged. Run `beespace hub stop`; the next start mends it.")
