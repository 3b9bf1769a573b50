"""task run and pipeline run."""

import os
from typing import Unpack

import click

from beespace.cli import inputs, kit
from beespace.cli.invocation import Invocation
from beespace.cli.tasks import agent_choice, options, staging, waiting
from beespace.cli.tasks.staging import StageRequest
from beespace.client import credentials, project_file, shells
from beespace.client.connection import Connection
from beespace.client.credentials import Agent
from beespace.protocol.errors import BeespaceError, Unavailable
from beespace.protocol.tasks import DEFAULT_REPAIRS, Task, TaskCreate
from beespace.worker.tasks import local_records, shell
from beespace.worker.tasks.local_records import TaskSpec


class _LaunchOptions(staging.PodChoices):
    """The values of `_launch_options`."""

    prompt: str | None
    issue: str | None
    fallback: list[str]
    deadline: float | None
    start: str | None
    lands: bool
    repairs: int
    wait: bool


_launch_options = kit.options(
    click.argument("prompt", required=False),
    click.option("--issue", metavar="ID", help="Claim this issue and work on it."),
    staging.fallback_option,
    staging.deadline_option,
    click.option("--from", "start", metavar="COMMIT", help="Where it starts. Default: HEAD or, with --land, the base."),
    staging.pod_options,
    click.option("--land", "lands", is_flag=True, help="Queue its branch for landing when it is done."),
    click.option(
        "--repairs",
        type=click.IntRange(0, 20),
        default=DEFAULT_REPAIRS,
        metavar="N",
        help=f"With --land, how many repairs may fail before it waits for you. Default: {DEFAULT_REPAIRS}.",
    ),
    options.wait,
)


@kit.command("run")
@_launch_options
@click.option("--agent", type=agent_choice.AGENT, help="Default: the first that is ready to run.")
@staging.stage_options
def run(
    invocation: Invocation,
    agent: str | None,
    command: str | None,
    role: str | None,
    model: str | None,
    **launch: Unpack[_LaunchOptions],
) -> None:
    """Launch an agent on a branch of its own. Only a person can."""
    if command is not None and (agent or not command.strip()):
        raise click.UsageError("Give --agent, or --command with a shell line.")
    if not (launch["prompt"] or launch["issue"]):
        raise click.UsageError("Give a PROMPT, or --issue ID.")
    _launch(invocation, [StageRequest(agent=agent, command=command, role=role, model=model)], None, launch)


@click.group(cls=kit.Group)
def pipeline() -> None:
    """Run the stages that beespace.toml names, in order, on one branch."""


@pipeline.command("run")
@click.argument("name")
@_launch_options
def run_pipeline(invocation: Invocation, name: str, **launch: Unpack[_LaunchOptions]) -> None:
    """Start a pipeline. It is a task, so `beespace task` shows, pauses and resumes it."""
    _launch(invocation, staging.of_pipeline(invocation.agent, name), name, launch)


@pipeline.command("list")
def list_pipelines(invocation: Invocation) -> None:
    """List the pipelines and their stages."""
    pipelines = project_file.load(invocation.agent).pipelines
    lines = [f"{name}: {' → '.join(stage['name'] for stage in stages)}" for name, stages in pipelines.items()]
    invocation.show(pipelines, lambda: lines, f"{project_file.NAME} on the base branch has no pipeline.")


def _launch(
    invocation: Invocation, requested: list[StageRequest], pipeline: str | None, launch: _LaunchOptions
) -> None:
    source = invocation.agent = invocation.resident
    hub = credentials.as_person(source.project_id, "start a task")
    task_id = os.urandom(3).hex()
    shells.hand_over(source.repo_id, to_land=f"task-{task_id}" if launch["lands"] else None)
    staging.settle_pods(invocation, requested, launch["fallback"], launch)
    staged = staging.stage(requested, launch["fallback"], pod=launch["pod"])
    project = project_file.load(source)
    staging.require_ready(source, staged, project.setup, is_pipeline=bool(pipeline))
    if launch["lands"]:
        staging.require_check_may_run(source, project)
    staging.warn_of_no_sandbox(invocation, staged.programs, staged.backend)
    if launch["lands"]:
        staging.warn_of_landing(invocation, source)
    if launch["issue"]:
        invocation.catch_up(launch["issue"])

    spec = staging.new_spec(source, staged, _start(source, launch))
    request = TaskCreate(
        id=task_id,
        repo_id=source.repo_id,
        prompt=launch["prompt"] and inputs.text(launch["prompt"]),
        issue=launch["issue"],
        stages=staged.stages,
        pipeline=pipeline,
        fallback=staged.fallback,
        lands=launch["lands"],
        most_repairs=launch["repairs"],
        deadline_seconds=staging.deadline_seconds(launch["deadline"]),
    )
    task = _create(hub, task_id, spec, request)
    shell.remember()
    waiting.answer(invocation, hub, task, wait=launch["wait"])


def _start(source: Agent, launch: _LaunchOptions) -> str | None:
    """The name of the commit that the task starts from, or None for the base."""
    if launch["start"] is not None:
        return launch["start"]
    if not launch["lands"]:
        return "HEAD"
    staging.fetch_base(source)
    return None


def _create(hub: Connection, task_id: str, spec: TaskSpec, request: TaskCreate) -> Task:
    """The local records come first, as the worker may begin the turn before the hub's answer is here."""
    local_records.save(task_id, spec)
    local_records.note(task_id, is_wanted_here=True)
    shell.give(task_id)
    try:
        return hub.call(request)
    except Unavailable:  # The task may have been made after all.
        raise
    except BeespaceError:
        local_records.discard(task_id)
        shell.take_back(task_id)
        raise
