"""Whether a task can run on this machine.

Commands ask before they queue anything, so that a person hears at once. The worker asks again before each turn, which
also covers the turns that the dashboard, a backlog run, a fallback or a question begins.
"""

import shutil
from collections.abc import Collection, Iterable, Mapping

from beespace import home
from beespace.client import acp_commands, approvals, keys, project_file, settings, teams
from beespace.client.credentials import Agent
from beespace.protocol.agent_clis import ACP_PREFIX, CLI_NAMES, is_acp
from beespace.protocol.errors import NotFound, Refused
from beespace.protocol.tasks import COMMAND, Cli, Program, Task
from beespace.sandbox import backends
from beespace.sandbox.interface import Backend
from beespace.vendors import providers
from beespace.vendors import vendor as vendors
from beespace.vendors.providers import Provider
from beespace.worker.tasks import local_records, run_records


class NotInstalled(NotFound):
    code = "no_cli"


class Unapproved(Refused):
    code = "unapproved"


def require_ready(
    repo_id: str,
    programs: Collection[Program],
    project_commands: Iterable[str],
    environment: Mapping[str, str],
    backend: Backend,
    *,
    acp_lines: Mapping[str, str],
    held_keys: Collection[str] = (),
    models: Iterable[tuple[Program, str | None]] = (),
) -> None:
    """Refuse unless the task can have its sandbox, each agent CLI can run there, and each command may.

    `project_commands` are those that come from beespace.toml, where an empty one is none. `held_keys` names the keys
    that the background process has already. `models` pairs programs with their models, where those are known.
    `acp_lines` has the shell line of each ACP agent that a person has given for the task.
    """
    if obstacle := backend.obstacle():
        raise Refused(
            f"A task can't have a pod here: {obstacle}. With --no-pod it runs as you, with its CLI's own login, and "
            "only some CLIs have a sandbox of their own. Add --remember to make that the default.",
            code="no_pods",
        )
    for program in dict.fromkeys(programs):
        if program == COMMAND:
            continue
        if is_acp(program):
            _require_acp_agent(program, acp_lines.get(program), environment, backend)
        elif not _is_installed(program, environment, backend):
            raise NotInstalled(f"{program} is not on PATH. Install it, or choose another agent.")
    if backend.confines:
        _require_keys(programs, models, _key_names(environment, held_keys))
    for command in project_commands:
        if command and not approvals.may_run(repo_id, command, is_confined=backend.confines):
            raise Unapproved(f"With no pod, {command!r} from {project_file.NAME} needs `beespace approve` first.")


def lacks_sandbox(program: Program, backend: Backend) -> bool:
    """Whether nothing keeps the program's commands from writing outside the task's clone."""
    return not backend.confines and (program == COMMAND or not vendors.load(program).headless.has_own_sandbox)


def default_cli(environment: Mapping[str, str], backend: Backend, model: str | None) -> Cli:
    """The first that is ready to run the model or, if none is, the one that comes closest."""
    installed = [cli for cli in CLI_NAMES if _is_installed(cli, environment, backend)]
    ready = ready_clis(environment, backend)
    names = _key_names(environment, ())
    able = [cli for cli in ready if not backend.confines or _reaches_model(cli, model, names)]
    return (able or ready or installed or CLI_NAMES)[0]


def ready_clis(environment: Mapping[str, str], backend: Backend) -> list[Cli]:
    """Those that are installed and, for a pod, have their key."""
    installed = [cli for cli in CLI_NAMES if _is_installed(cli, environment, backend)]
    names = _key_names(environment, ())
    return [cli for cli in installed if not (backend.confines and _lacks_key(cli, providers.of_cli(cli), names))]


def pending_setup(task_id: str, workspace: Agent) -> str:
    """The `setup` command that the task's next turn begins with. Empty if there is none, or it has run."""
    return "" if local_records.progress(task_id).is_set_up else project_file.load(workspace).setup


def objection_to_remote_start(project_id: str, task: Task) -> str | None:
    """A team's hub starts work here only if the machine's owner has opted in, and only in a pod."""
    task_id = task["id"]
    if not teams.of(project_id) or local_records.progress(task_id).is_wanted_here:
        return None
    if run_records.of_task(project_id, task):  # The owner has started its run here.
        return None
    if _is_wanted_repair(task):
        return None
    config = settings.load()
    spec = local_records.load(task_id)
    backend = spec.backend if spec else backends.choose(pod=config.pods)
    if config.remote_tasks and backend.confines:
        return None
    return (
        "A team's hub can start work on a machine only in a pod, and only with remote_tasks = true in its "
        f"config.toml. To go on, run there: beespace task resume {task_id}"
    )


def _is_wanted_repair(task: Task) -> bool:
    """A hub can't make one up: the landing must have failed here, and a note would be the hub's own words."""
    progress = local_records.progress(task["id"])
    repair = task["repair"]
    if repair is None or task["note"]:
        return False
    return progress.are_repairs_wanted and repair["landing"] == progress.failed_landing


def _is_installed(cli: Cli, environment: Mapping[str, str], backend: Backend) -> bool:
    """What an image has is known only in its pod."""
    return backend.is_remote or shutil.which(cli, path=environment.get("PATH", "")) is not None


def _require_acp_agent(name: Cli, line: str | None, environment: Mapping[str, str], backend: Backend) -> None:
    if not line:
        raise NotInstalled(
            f"{name} was not given for this task on this machine. Give its command, with --agent '{ACP_PREFIX}COMMAND'."
        )
    program = acp_commands.program_of(line)
    if program and not _is_installed(program, environment, backend):
        lack = "is no program" if "/" in program else "is not on PATH"
        raise NotInstalled(f"{program} {lack}. Install it, or choose another agent.")


def _key_names(environment: Mapping[str, str], held_keys: Collection[str]) -> set[str]:
    """The variables that something can give to a task in a pod."""
    return {*keys.of_models(environment), *held_keys, *settings.load().key_commands}


def _reaches_model(cli: Cli, model: str | None, names: Collection[str]) -> bool:
    try:
        _require_keys([cli], [(cli, model)], names)
    except keys.Missing:
        return False
    return True


def _require_keys(
    programs: Iterable[Program], models: Iterable[tuple[Program, str | None]], names: Collection[str]
) -> None:
    for program in programs:
        if program != COMMAND:
            _require_key(program, providers.of_cli(program), names)
    for program, model in models:
        if program != COMMAND and program not in settings.load().pod_logins:
            _require_key(program, [providers.choose(program, model, names).provider], names)


def _require_key(cli: Cli, candidates: Collection[Provider], names: Collection[str]) -> None:
    if _lacks_key(cli, candidates, names):
        advice = "For a subscription, use --no-pod"
        if not is_acp(cli):  # Nothing says where an ACP agent keeps its login.
            advice += f', or put pod_logins = ["{cli}"] in {home.path("config.toml")}'
        raise keys.Missing(f"{providers.lack_of_key(cli, candidates)} {advice}.")


def _lacks_key(cli: Cli, candidates: Iterable[Provider], names: Collection[str]) -> bool:
    has_key = any(provider.needed_variable(names) in names for provider in candidates)
    return not has_key and cli not in settings.load().pod_logins
