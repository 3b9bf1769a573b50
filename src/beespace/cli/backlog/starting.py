"""backlog run."""

import os
from functools import partial
from typing import TypeVar, Unpack

import click

from beespace.cli import kit, progress
from beespace.cli.backlog import handing_over, options, waiting
from beespace.cli.invocation import Invocation
from beespace.cli.issue.options import list_option, priority_option
from beespace.cli.tasks import agent_choice, staging
from beespace.cli.tasks.staging import Staged, StageRequest
from beespace.client import credentials, project_file, run_text, settings, shells, teams
from beespace.client.connection import Connection
from beespace.client.credentials import Agent
from beespace.client.landing_methods import LANDING_METHODS
from beespace.client.project_file import ProjectFile
from beespace.protocol.backlog import BacklogPreview, BacklogStart, Run, default_pull_requests
from beespace.protocol.errors import BeespaceError, Refused, Unavailable
from beespace.protocol.tasks import DEFAULT_REPAIRS
from beespace.worker.tasks import run_records, shell
from beespace.worker.tasks.run_records import RunRecord

_Plan = TypeVar("_Plan", BacklogStart, BacklogPreview)

_UNTESTED = f"Nothing will be tested before it lands, as {project_file.NAME} has no check."


class _Choices(options.Limits, staging.PodChoices):
    epic: str | None
    agent: str | None
    command: str | None
    role: str | None
    model: str | None
    pipeline: str | None
    fallback: list[str]
    labels: list[str]
    lowest_priority: int | None
    needs_review: bool
    most_repairs: int
    deadline: float | None
    is_shared: bool


@kit.command("run")
@click.argument("epic", required=False)
@click.option("--agent", type=agent_choice.AGENT, help="The agent CLI that does each issue.")
@staging.stage_options
@click.option("--pipeline", metavar="NAME", help="Give each issue these stages of beespace.toml instead.")
@staging.fallback_option
@list_option("--label", "labels", help="Only issues that have all of these.")
@priority_option("--priority", "lowest_priority", help="Only issues of this priority or a higher one.")
@click.option("--review", "needs_review", is_flag=True, help="Each landing waits for your approval.")
@click.option(
    "--repairs",
    "most_repairs",
    type=click.IntRange(0, 20),
    default=DEFAULT_REPAIRS,
    metavar="N",
    help=f"How many repairs may fail before an issue is stuck. Default: {DEFAULT_REPAIRS}.",
)
@staging.deadline_option
@staging.pod_options
@options.limits
@click.option("--share", "is_shared", is_flag=True, help="Keep to max_tasks here, and leave the rest to the team.")
@click.option("--dry-run", is_flag=True, help="Show the order and the caps, and start nothing.")
@options.wait
def run(invocation: Invocation, dry_run: bool, wait: bool, **choices: Unpack[_Choices]) -> None:
    """Do and land the issues of an EPIC or, with none, all that is ready. Only a person can."""
    _require_one_way_to_work(choices, dry_run=dry_run)
    source = invocation.agent = invocation.resident
    hub = credentials.as_person(source.project_id, "start a backlog run")
    if not dry_run:
        shells.hand_over(source.repo_id)
        staging.fetch_base(source)
    project = project_file.load(source)
    requested = _requested_stages(source, choices)
    if not dry_run:
        staging.settle_pods(invocation, requested, choices["fallback"], choices)
    staged = staging.stage(requested, choices["fallback"], pod=choices["pod"])
    try:
        _require_ready(source, project, staged, choices)
    except BeespaceError as obstacle:
        if not dry_run:
            raise
        invocation.warn(f"It could not start yet. {obstacle}")
    staging.warn_of_no_sandbox(invocation, staged.programs, staged.backend)
    staging.warn_of_landing(invocation, source)
    with progress.shown("Reading the issues"):
        warning = invocation.tracker.catch_up_fully(invocation.as_machine)
    if warning:
        invocation.warn(warning)

    if dry_run:
        planned = hub.call(_request(BacklogPreview, source, staged, choices))
        invocation.show(planned, lambda: [*run_text.plan(planned), *([] if project.check else [_UNTESTED])])
        return
    request = _request(BacklogStart, source, staged, choices)
    spec = staging.new_spec(source, staged, None)._replace(run_id=request.id)
    record = RunRecord(spec, choices["most_tasks"] or 0, choices["is_shared"])
    started = _start(hub, record, request)
    shell.remember()
    if run_text.has_work(started):
        for line in (run_text.opening(started), run_text.caps(started), *([] if project.check else [_UNTESTED])):
            invocation.warn(line)
    waiting.answer(invocation, hub, started, wait=wait, after_restart=partial(handing_over.give_shell, hub))


def _require_one_way_to_work(choices: _Choices, *, dry_run: bool) -> None:
    given = [way for way in (choices["agent"], choices["command"], choices["pipeline"]) if way is not None]
    if len(given) > 1 or not (given or dry_run) or not all(way.strip() for way in given):
        raise click.UsageError("Give one of --agent CLI, --command LINE and --pipeline NAME.")
    if choices["pipeline"] and (choices["role"] or choices["model"]):
        raise click.UsageError(f"A pipeline's stages have their roles and models in {project_file.NAME}.")
    if choices["is_shared"] and not choices["most_tasks"]:
        raise click.UsageError("With --share, give --max N: how many tasks work at once, on all machines together.")
    if choices["command"] and (choices["model"] or choices["fallback"]):
        raise click.UsageError("--model and --fallback are for an agent CLI, and do nothing for --command.")


def _requested_stages(source: Agent, choices: _Choices) -> list[StageRequest]:
    if choices["pipeline"]:
        return staging.of_pipeline(source, choices["pipeline"])
    return [
        StageRequest(agent=choices["agent"], command=choices["command"], role=choices["role"], model=choices["model"])
    ]


def _require_ready(source: Agent, project: ProjectFile, staged: Staged, choices: _Choices) -> None:
    """What would stop every issue is refused now, before anything is spent."""
    staging.require_ready(source, staged, project.setup, is_pipeline=bool(choices["pipeline"]))
    staging.require_check_may_run(source, project)
    if choices["is_shared"]:
        _require_shareable(source, staged)
    if not (choices["most_tasks"] or settings.load().max_tasks):
        raise Refused("config.toml sets max_tasks = 0, so no task would start. Give --max N.")


def _require_shareable(source: Agent, staged: Staged) -> None:
    if not teams.of(source.project_id):
        obstacle = "This project is on your own hub, which has no other machine."
    elif not project_file.base_of(source).is_remote:
        obstacle = f"Other machines get its work only with push = true in {project_file.NAME}."
    elif staged.acp_lines or any(stage.command for stage in staged.stages):
        obstacle = "A shell line runs only on the machine where it was given."
    else:
        return
    raise Refused(f"This run can't be shared. {obstacle} Leave --share out.", code="not_shareable")


def _request(kind: type[_Plan], source: Agent, staged: Staged, choices: _Choices) -> _Plan:
    most_tasks = choices["most_tasks"] or min(max(settings.load().max_tasks, 1), 1000)
    most_pull_requests = choices["most_pull_requests"]
    if LANDING_METHODS[project_file.base_of(source).landing_method].proposes:
        most_pull_requests = most_pull_requests or default_pull_requests(most_tasks)
    elif most_pull_requests:
        raise click.UsageError(f'--max-open needs landing = "pull_request" in {project_file.NAME}.')
    return kind(
        id=os.urandom(3).hex(),
        repo_id=source.repo_id,
        epic=choices["epic"],
        labels=choices["labels"],
        lowest_priority=choices["lowest_priority"],
        stages=staged.stages,
        pipeline=choices["pipeline"],
        fallback=staged.fallback,
        deadline_seconds=staging.deadline_seconds(choices["deadline"]),
        most_repairs=choices["most_repairs"],
        needs_review=choices["needs_review"],
        most_tasks=most_tasks,
        most_pull_requests=most_pull_requests,
        issue_turns=choices["issue_turns"],
        issue_tokens=choices["issue_tokens"],
        run_turns=choices["run_turns"],
        run_tokens=choices["run_tokens"],
    )


def _start(hub: Connection, record: RunRecord, request: BacklogStart) -> Run:
    """The local record comes first, as the worker may begin a turn before the hub's answer is here."""
    assert request.id
    run_records.save(request.id, record)
    shell.give_to_run(request.id)
    try:
        return hub.call(request)
    except Unavailable:  # The run may have begun after all.
        raise
    except BeespaceError:
        run_records.discard(request.id)
        shells.send(shells.for_run(request.id), {})
        raise
