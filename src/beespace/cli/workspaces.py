"""init, add-worktree and retire."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from beespace.cli import kit
from beespace.cli.session import Session
from beespace.client import credentials, enrolment, workspace

_naming = kit.options(
    click.option("--alias", help="The agent's name. Default: the next free of alice, bob, charlie…"),
    click.option("--role", help="What it does, in one or two words. Default: developer."),
)


@kit.command()
@_naming
@click.option("--project", help="Join or create this project. Default: one named after the repository.")
def init(session: Session, **wishes: Any) -> None:
    """Make this checkout a workspace with its own agent. Safe to repeat."""
    identity = enrolment.init(Path.cwd(), **wishes)
    session.agent = workspace.named(identity["workspace_id"])
    reading = session.catch_up()
    session.call("agent.whoami")

    def lines() -> Iterator[str]:
        yield f"You are {identity['alias']} ({identity['role']}) in {identity['org']}/{identity['project']}."
        if reading:
            yield f"Issues come from {reading.path}."
        yield "Next: `beespace issue ready` for work, `beespace add-worktree` for another agent."

    session.show(identity, lines)


@kit.command("add-worktree")
@_naming
@click.option("--branch", help="The branch to make, or to check out if it exists. Default: the alias.")
@click.option("--path", type=click.Path(path_type=Path), help="Default: REPO-ALIAS, beside the main checkout.")
def add_worktree(session: Session, **wishes: Any) -> None:
    """Add an agent, in a new git worktree on its own branch."""
    session.call("agent.whoami")
    made = enrolment.add_worktree(session.agent, **wishes)
    where = shlex.quote(made["path"])
    session.show(made, f"{made['alias']} ({made['role']}) is ready on the branch {made['branch']}: cd {where}")


@kit.command()
@click.argument("alias")
def retire(session: Session, alias: str) -> None:
    """Retire an agent and free all that it holds. Its files stay."""
    if alias.lower() == session.agent.alias.lower():
        hub = session.agent.connect()
    else:
        hub = credentials.as_person(session.agent.project_id, "retire another agent")
    retired = hub.call("agent.retire", alias=alias)
    enrolment.forget(retired["workspace_id"])
    freed = ", ".join([*retired["claims"], *retired["reservations"]])
    session.show(retired, f"Retired {retired['alias']}." + (f" Freed: {freed}." if freed else ""))
