"""What `task run`, `pipeline run` and `backlog run` share: their stages, and whether those can run here."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypedDict

import click

from beespace.cli import inputs, kit, progress
from beespace.cli.invocation import Invocation
from beespace.cli.tasks import agent_choice, without_pods
from beespace.client import acp_commands, project_file, settings, teams
from beespace.client.credentials import Agent
from beespace.client.project_file import ProjectFile
from beespace.git import variables
from beespace.protocol.agents import DEFAULT_ROLE
from beespace.protocol.errors import NotFound
from beespace.protocol.tasks import COMMAND, DEFAULT_DEADLINE_SECONDS, Cli, Program, Stage
from beespace.sandbox import backends
from beespace.sandbox.interface import Backend
from beespace.worker.checks import running
from beespace.worker.tasks import local_records, preflight, provisioning, shell
from beespace.worker.tasks.local_records import TaskSpec


class StageRequest(NamedTuple):
    """A stage as a person or beespace.toml gives it. With neither an agent nor a command, a CLI is chosen for it."""

    name: str = Stage.name
    agent: str | None = None
    command: str | None = None
    role: str | None = None
    prompt: str | None = None
    model: str | None = None


class Staged(NamedTuple):
    stages: list[Stage]
    backend: Backend
    # This command's shell.
    environment: dict[str, str]
    fallback: list[Cli]
    # By name, the shell line of each ACP agent among the stages and the fallback.
    acp_lines: dict[str, str]

    @property
    def programs(self) -> list[Program]:
        return [*(stage.agent for stage in self.stages), *self.fallback]


class PodChoices(TypedDict):
    """The values of `pod_options`."""

    pod: bool | None
    remember: bool
    approves_commands: bool


fallback_option = click.option(
    "--fallback",
    multiple=True,
    callback=agent_choice.several,
    metavar="CLI,…",
    help="Who goes on at a rate limit, no credit or a bad key.",
)
deadline_option = click.option("--deadline", type=inputs.Duration("m"), help="For each turn. Default: 2h.")
pod_options = kit.options(
    click.option("--pod/--no-pod", default=None, help="With no pod it runs as you, perhaps with no sandbox."),
    click.option("--remember", is_flag=True, help="Make this choice of --pod or --no-pod the default."),
    click.option(
        "--approve-commands", "approves_commands", is_flag=True, help="First allow what `beespace approve` allows."
    ),
)
stage_options = kit.options(
    click.option("--command", metavar="LINE", help="Run this shell line instead. It gets the brief on stdin."),
    click.option("--role", help="Default: developer."),
    click.option("--model", help="Default: the CLI's own."),
)


def deadline_seconds(deadline: float | None) -> int:
    return DEFAULT_DEADLINE_SECONDS if deadline is None else round(deadline)


def of_pipeline(agent: Agent, name: str) -> list[StageRequest]:
    pipelines = project_file.load(agent).pipelines
    if name not in pipelines:
        names = ", ".join(pipelines) or "none"
        raise NotFound(
            f"{project_file.NAME} on the base branch has no pipeline '{name}'. It has: {names}.",
            code="unknown_pipeline",
        )
    return [StageRequest(**stage) for stage in pipelines[name]]


def settle_pods(
    invocation: Invocation, requested: Sequence[StageRequest], fallback: Sequence[str], choices: PodChoices
) -> None:
    """Store what the person has chosen. If they have not chosen, and this machine can make no pod, ask them."""
    pod = choices["pod"]
    if choices["remember"]:
        if pod is None:
            raise click.UsageError("--remember goes with --pod or --no-pod.")
        settings.remember("pods", pod)
    if choices["approves_commands"]:
        without_pods.approve_commands(invocation)
    config = settings.load()
    # Someone who has named a back end wants pods, and is better told how to mend it.
    has_chosen = pod is not None or not config.pods or config.pod_backend != settings.Settings().pod_backend
    if not has_chosen and not backends.for_pods().is_remote and (obstacle := backends.for_pods().obstacle()):
        without_pods.ask(invocation, obstacle, stage(requested, fallback, pod=False).programs)


def stage(requested: Sequence[StageRequest], fallback: Sequence[str], *, pod: bool | None) -> Staged:
    backend = backends.choose(pod=settings.load().pods if pod is None else pod)
    environment = variables.current()
    return Staged(
        stages=[_stage(request, environment, backend) for request in requested],
        backend=backend,
        environment=environment,
        fallback=[acp_commands.name_of(agent) for agent in fallback],
        acp_lines=acp_commands.by_name([*(request.agent for request in requested), *fallback]),
    )


def require_ready(source: Agent, staged: Staged, setup: str, *, is_pipeline: bool) -> None:
    project_commands = [setup]
    if is_pipeline:  # A line that is given with --command or --agent is the person's own, and needs no approval.
        project_commands += [stage.command for stage in staged.stages if stage.command]
        project_commands += [staged.acp_lines.get(stage.agent, "") for stage in staged.stages]
    models = [*((stage.agent, stage.model) for stage in staged.stages), *((cli, None) for cli in staged.fallback)]
    preflight.require_ready(
        source.repo_id,
        staged.programs,
        project_commands,
        staged.environment,
        staged.backend,
        acp_lines=staged.acp_lines,
        models=models,
    )


def require_check_may_run(source: Agent, project: ProjectFile) -> None:
    """For work that is to land, so that nothing is spent on what the check would then hold up."""
    if project.check:
        running.backend_for(source.repo_id, project.check)


def warn_of_no_sandbox(invocation: Invocation, programs: Iterable[Program], backend: Backend) -> None:
    for program in dict.fromkeys(programs):
        if preflight.lacks_sandbox(program, backend):
            subject = "the command" if program == COMMAND else program
            invocation.warn(f"With no pod, nothing sandboxes {subject}. It can change any file that you can.")


def warn_of_landing(invocation: Invocation, source: Agent) -> None:
    """Say now what would keep the work from landing once it is done, and what would judge it with no sandbox."""
    if running.pod_obstacle():
        without_pods.warn_of_landings(invocation)
    base = project_file.base_of(source)
    if base.branch_remote:
        from beespace.worker.landing.pull_requests import links  # It loads what only a forge's users need.

        if complaint := links.complaint(source.repo_id, source.root, base):
            invocation.warn(f"No pull request can be opened from this shell. {complaint}")
    elif teams.of(source.project_id) and not base.is_remote:
        invocation.warn(
            f"If another machine has this repo too, it can land only with push = true in {project_file.NAME}."
        )


def fetch_base(source: Agent) -> None:
    with progress.shown("Fetching the base"):
        provisioning.fetch_base(source)


def new_spec(source: Agent, staged: Staged, start: str | None) -> TaskSpec:
    """With no `start`, it starts at the base."""
    outline = shell.outline(staged.environment)
    commands = [stage.command for stage in staged.stages]
    spec = local_records.new_spec(source, start, commands, outline.environment, outline.names, staged.backend)
    return spec.with_acp_commands(staged.acp_lines)


def _stage(request: StageRequest, environment: Mapping[str, str], backend: Backend) -> Stage:
    program: Program
    if request.command:
        program = COMMAND
    elif request.agent:
        program = acp_commands.name_of(request.agent)
    else:
        program = preflight.default_cli(environment, backend, request.model or None)
    return Stage(
        name=request.name,
        agent=program,
        role=request.role or DEFAULT_ROLE,
        prompt=request.prompt or None,
        model=request.model or None,
        command=request.command or None,
    )
