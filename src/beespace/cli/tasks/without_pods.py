"""Starting work on a machine that has no pods, such as a Mac: what is then not sandboxed, and one step to accept it."""

from collections.abc import Iterable, Mapping

import click

from beespace.cli import preparation
from beespace.cli.invocation import Invocation
from beespace.client import approvals, project_file, settings
from beespace.client.credentials import Agent
from beespace.protocol.errors import Refused
from beespace.protocol.tasks import COMMAND, Program
from beespace.sandbox import backends
from beespace.worker.tasks import preflight


def ask(invocation: Invocation, obstacle: str, programs: Iterable[Program]) -> None:
    """Returns if the person agrees to go without pods from now on. Otherwise the refusal gives the options that do."""
    commands = _commands_of(invocation.agent)
    lines = [f"A task can't have a pod here: {obstacle}. Without pods, all of this runs as you:"]
    lines += [f"  {_reach_of(program)}" for program in dict.fromkeys(programs)]
    if commands:
        lines.append("  Nothing sandboxes these commands, which run whatever code the agents write:")
        lines += [f"    {name} = {command}" for name, command in commands.items()]
    lines.append("A Kubernetes cluster can give this machine real pods instead: see docs/kubernetes.md.")
    if not invocation.is_interactive:
        options = "--no-pod --remember --approve-commands" if commands else "--no-pod --remember"
        lines.append(f"To accept that from now on, run this again with: {options}")
        raise Refused("\n".join(lines), code="no_pods")
    invocation.warn("\n".join(lines))
    click.confirm("Go without pods on this machine from now on?", abort=True, err=True)
    settings.remember("pods", False)
    _approve(invocation.agent, commands)


def approve_commands(invocation: Invocation) -> None:
    commands = _commands_of(invocation.agent)
    for name, command in commands.items():
        invocation.warn(f"Approved to run as you: {name} = {command}")
    _approve(invocation.agent, commands)


def warn_of_landings(invocation: Invocation) -> None:
    """Say what judges the work before it lands, where that has no pod."""
    source = invocation.agent
    project = project_file.load(source)
    if project.check:
        invocation.warn("With no pod, nothing sandboxes the check. It runs the agents' code as you.")
        return
    commands = _commands_of(source) if project.code_conflicts else {}
    for name, command in commands.items():
        if not name.startswith("checkers."):
            continue
        if approvals.may_run(source.repo_id, command, is_confined=False):
            invocation.warn(f"With no pod, nothing sandboxes {name}. It can run the agents' code as you.")
        else:
            invocation.warn(f"With no pod, {name} needs `beespace approve`. Until then, work lands without it.")


def _commands_of(source: Agent) -> dict[str, str]:
    return preparation.commands_to_approve(source, project_file.load(source))


def _approve(source: Agent, commands: Mapping[str, str]) -> None:
    for command in commands.values():
        approvals.approve(source.repo_id, command)


def _reach_of(program: Program) -> str:
    if program == COMMAND:
        return "Nothing sandboxes the command. It can change any file that you can."
    if preflight.lacks_sandbox(program, backends.choose(pod=False)):
        return f"Nothing sandboxes {program}. It has your login, and can change any file that you can."
    return f"{program} has your login. Its own sandbox limits what it can write, but it can read any file that you can."
