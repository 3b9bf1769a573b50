"""Making a checkout a workspace, and undoing that."""

import json
from pathlib import Path
from typing import Any

from beespace import home, protocol
from beespace.client import credentials, git, workspace
from beespace.client.credentials import Agent
from beespace.errors import BeespaceError, Refused, Unauthorized

Identity = dict[str, Any]


def init(directory: Path, *, alias: str | None, role: str | None, project: str | None) -> Identity:
    """Give a checkout its agent. Run again, it keeps that agent and applies what is named."""
    place = git.checkout(directory)
    with home.locked("enrol"):
        known = _resident(place.root)
        joined = _accepted(known) or _accepted(workspace.owner(place.main_root))
        if joined and project and project.lower() != joined["project"]:
            if known and joined["workspace_id"] == known.id:
                raise Refused(
                    f"This workspace is {known.alias} of the project {joined['project']}. To move it to {project}, "
                    f"run `beespace retire {known.alias}` first."
                )
            joined = None
        repository = {
            "directory_name": place.main_root.name.removesuffix(".git") or "repo",
            "origin": git.origin(place.root),
            "root_commit": git.root_commit(place.root),
            "git_dir": str(place.common_dir),
        }
        joined = credentials.as_machine().call(
            "project.join", repository=repository, project=project, repo_id=joined and joined["repo_id"]
        )
        return _register(place, joined, known, alias=alias, role=role)


def add_worktree(
    parent: Agent, *, alias: str | None, role: str | None, branch: str | None, path: Path | None
) -> Identity:
    """Make a worktree beside the main checkout, on a new branch from this workspace's HEAD, with its own agent."""
    if git.ask(parent.root, "rev-parse", "--verify", "--quiet", "HEAD") is None:
        raise Refused("A worktree needs a commit to start from. Make the first commit, then try again.")
    main = Path(parent.main_path)
    with home.locked("enrol"):
        branches = git.branches(parent.root)
        beside = [entry.name.removeprefix(f"{main.name}-") for entry in main.parent.iterdir()]
        avoid = [*(name.partition("/")[0] for name in branches), *beside]
        machine = credentials.as_machine(parent.project_id)
        alias = machine.call("agent.propose", alias=alias, role=role, avoid=avoid)["alias"]
        path = path.absolute() if path else main.with_name(f"{main.name}-{alias}")
        if path.exists() and not (path.is_dir() and not any(path.iterdir())):
            raise Refused(f"{path} exists. Run `beespace init` in it if it is a checkout, or choose another --path.")
        if branch is None and alias in branches:
            raise Refused(
                f"A branch {alias} exists. Pass --branch {alias} to work on it, or another name for a new one."
            )
        branch = branch or str(alias)
        is_new = branch not in branches
        git.run(
            parent.root, "worktree", "add", *(["-b", branch, "--", str(path)] if is_new else ["--", str(path), branch])
        )
        try:
            return _register(git.checkout(path), parent._asdict(), None, alias=alias, role=role)
        except BeespaceError:
            git.ask(parent.root, "worktree", "remove", "--force", "--", str(path))
            if is_new:
                git.ask(parent.root, "branch", "-D", "--", branch)
            raise


def forget(agent_id: str) -> None:
    """Drop a retired agent's token and marker. Its files stay."""
    if agent := credentials.load(agent_id):
        if workspace.marked(agent.root) == agent:
            (agent.root / workspace.MARKER).unlink()
        credentials.forget(agent_id)


def _resident(root: Path) -> Agent | None:
    """The agent that lives here, or that was moved here. A copy of a workspace has none."""
    agent = workspace.marked(root)
    if agent and workspace.owner(root) is None and workspace.marked(agent.root) == agent:
        return None
    return agent


def _accepted(agent: Agent | None) -> Identity | None:
    try:
        return agent and agent.connect().call("agent.whoami")
    except Unauthorized:
        return None


def _register(place: git.Checkout, joined: Identity, known: Agent | None, **wishes: Any) -> Identity:
    if (place.root / workspace.MARKER).is_dir():
        raise Refused(f"{place.root / workspace.MARKER} is a folder, and Beespace needs that name for a file. Move it.")
    token = known.token if known and _accepted(known) else protocol.new_token()
    identity: Identity = credentials.as_machine(joined["project_id"]).call(
        "agent.register",
        repo_id=joined["repo_id"],
        path=str(place.root),
        branch=git.branch(place.root),
        token_hash=protocol.token_hash(token),
        agent_id=known and known.id,
        **wishes,
    )
    agent = Agent(
        id=identity["workspace_id"],
        alias=identity["alias"],
        token=token,
        project_id=identity["project_id"],
        repo_id=identity["repo_id"],
        path=str(place.root),
        main_path=str(place.main_root),
        git_dir=str(place.git_dir),
    )
    credentials.save(agent)
    if known and known.id != agent.id:
        credentials.forget(known.id)
    git.exclude(place, f"/{workspace.MARKER}")
    marker = {name: identity[name] for name in ("workspace_id", "alias", "project", "org")}
    home.replace(place.root / workspace.MARKER, json.dumps(marker, indent=2).encode() + b"\n", 0o666)
    return identity
