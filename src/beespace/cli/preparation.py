"""Making a new worktree ready to work in, as beespace.toml asks, and `approve`, which allows that file's commands."""

from pathlib import Path
from typing import Literal, TypedDict

import click

from beespace.cli import kit
from beespace.cli.invocation import Invocation
from beespace.client import approvals, credentials, preparing, project_file, shells, workspace, worktree_include
from beespace.client.credentials import Agent
from beespace.client.project_file import ProjectFile
from beespace.git import submodules
from beespace.protocol.errors import BeespaceError, NotFound
from beespace.vendors import ledger

SetupState = Literal["done", "failed", "unapproved"]


class Prepared(TypedDict):
    copied: list[str]
    # None if beespace.toml has no `setup` command.
    setup: SetupState | None


@kit.command()
def approve(invocation: Invocation) -> None:
    """Allow the checkers and beespace.toml's commands, as they read now, outside a pod. Run `setup` where it is due."""
    credentials.require_person("approve a command")
    repo_id = invocation.agent.repo_id
    project = project_file.load(invocation.agent)
    commands = commands_to_approve(invocation.agent, project)
    if not commands:
        raise NotFound(f"{project_file.NAME} on the base branch has no command to approve, and no checker needs it.")
    for name, command in commands.items():
        invocation.warn(f"{name} = {command}")
    if invocation.is_interactive:
        click.confirm("Let that run as you, outside any pod?", abort=True, err=True)
    shells.hand_over(repo_id)
    for command in commands.values():
        approvals.approve(repo_id, command)

    ran_for = []
    for agent in workspace.keepers(repo_id):
        if project.setup and agent.root.is_dir() and not agent.task_id and preparing.needs_setup(agent):
            preparing.run_setup(agent, project.setup)
            ran_for.append(agent.alias)
    text = "Approved."
    if ran_for:
        text += f" Setup ran for {', '.join(ran_for)}."
    invocation.show({"approved": commands, "ran_for": ran_for}, text)


def commands_to_approve(agent: Agent, project: ProjectFile) -> dict[str, str]:
    """All that runs outside a pod only once a person has approved it, by what it is for."""
    from beespace.worker.checkers import coverage  # `add-worktree` loads this module, and needs no checker.

    return project.commands() | coverage.commands_to_approve(agent, project)


def prepare(invocation: Invocation, parent: Agent, agent: Agent, project: ProjectFile) -> Prepared:
    """Prepare the worktree of `agent`, which was added from that of `parent`. A step that fails only warns."""
    try:
        submodules.fill(agent.root, list(dict.fromkeys([parent.root, parent.home_checkout()])), keeps_remote=True)
    except BeespaceError as error:
        invocation.warn(f"Not all submodules are filled. {error.reason} Or run there: git submodule update --init")
    copied = _copy_files(invocation, parent, agent, project)
    return Prepared(copied=copied, setup=_run_setup(invocation, agent, project.setup) if project.setup else None)


def _copy_files(invocation: Invocation, parent: Agent, agent: Agent, project: ProjectFile) -> list[str]:
    copied: list[str] = []
    sources = [Path(source) for source in dict.fromkeys([parent.path, parent.main_path])]
    patterns = list(project.copy)
    try:
        patterns += worktree_include.as_copy_patterns(parent, sources)
    except (BeespaceError, OSError) as error:
        invocation.warn(f"Could not follow {worktree_include.NAME}: {error}")
    for source in sources:
        for pattern in patterns:
            try:
                copied += preparing.copy(source, agent.root, [pattern], ledger.without_additions)
            except (BeespaceError, OSError) as error:
                invocation.warn(f"Could not copy all of {pattern}: {error}")
    return copied


def _run_setup(invocation: Invocation, agent: Agent, command: str) -> SetupState:
    if not approvals.may_run(agent.repo_id, command, is_confined=False):
        invocation.warn(f"{project_file.NAME} asks to run: {command}")
        if not (invocation.is_interactive and click.confirm("Run this in each new worktree?", err=True)):
            preparing.postpone_setup(agent)
            invocation.warn("It was not run. It will be once a person runs `beespace approve`.")
            return "unapproved"
        approvals.approve(agent.repo_id, command)
    try:
        preparing.run_setup(agent, command)
        preparing.note_prepared(agent)
    except BeespaceError as error:
        invocation.warn(error.message)
        return "failed"
    return "done"
