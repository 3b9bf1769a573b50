"""Where a task's turns run: one sandbox, kept from turn to turn whichever agent CLI takes the next."""

import json
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs

from beespace import home
from beespace.client import keys, ports, project_file, settings, teams
from beespace.client.credentials import NO_SANDBOX, Agent
from beespace.git import conversions
from beespace.sandbox import dependencies, own_programs
from beespace.sandbox.interface import Access, Command, Exchange, GatewayUrls, Hub, Needs, Order, Upstream
from beespace.vendors import addresses, providers
from beespace.vendors.headless import Headless, Launch
from beespace.vendors.vendor import Launcher
from beespace.worker.snapshots.store import Store
from beespace.worker.tasks import clones, scrubbing
from beespace.worker.tasks.local_records import TaskSpec

_STATE_IN_POD = ".beespace"


class TaskSandbox:
    def __init__(
        self, agent: Agent, spec: TaskSpec, hub_url: str, log: Callable[[str], None], while_waiting: Callable[[], None]
    ) -> None:
        self._agent = agent
        self._home = agent.root.with_name("home")
        self._backend = spec.backend
        self._program = own_programs.arguments("beespace", self._backend.python)
        scrubbing.begin_record(self._home)
        store = Store(agent.repo_id)
        self._history = store.history().path.resolve()
        needs = Needs(
            clone=agent.root,
            home=self._home,
            history=self._history,
            shell=spec.environment,
            workspaces=list(dict.fromkeys([clones.source_of(spec), spec.source.at_main().root])),
            log=log,
            hub=Hub(hub_url, teams.of(agent.project_id)),
            while_waiting=while_waiting,
        )
        # An unconfined task has the filters in its clone's settings, and could overwrite the person's dependencies.
        if self._backend.confines:
            needs = needs._replace(
                readable=[_unpacked_folder()],
                conversions=conversions.read(agent.home_checkout(), store.given_to(str(agent.task_id))),
                dependencies=dependencies.find(needs.workspaces),
                installs_dependencies=bool(project_file.load(agent).setup),
            )
        self._sandbox = self._backend.start(needs)

    @property
    def is_remote(self) -> bool:
        return self._backend.is_remote

    def suits(self, spec: TaskSpec) -> bool:
        """Whether the next turn can run in this sandbox, or needs a new one."""
        return self._sandbox.can_serve(spec.environment)

    def require_within_limits(self) -> None:
        self._sandbox.require_within_limits()

    def processor_seconds(self) -> float:
        return self._sandbox.processor_seconds()

    def transcript_folder_of(self, cli: Headless, spec: TaskSpec) -> Path | None:
        return cli.transcript_folder(self._home, spec.environment, is_confined=self._backend.confines)

    def relays_model_of(self, cli: Headless) -> bool:
        """Whether the CLI calls its model through the gateway. With a login it has a tunnel, which is encrypted."""
        return bool(self._sandbox.gateway_urls) and cli.name not in settings.load().pod_logins

    def run_command(
        self, line: str, spec: TaskSpec, stdin: str, variables: dict[str, str], *, is_coordinated: bool
    ) -> Command:
        return self._run(Order(["/bin/sh", "-c", line], variables, stdin=stdin), spec, Access(to_hub=is_coordinated))

    def run_cli(
        self,
        cli: Headless,
        spec: TaskSpec,
        prompt: str,
        model: str | None,
        session: str | None,
        *,
        is_coordinated: bool,
        admit: Callable[[str, bytes], Exchange | None] | None,
    ) -> Command:
        """`admit` is for the gateway, and is None unless `relays_model_of` the CLI."""
        scrubbing.note_cli(self._home, cli.name)
        shell = spec.environment
        gateway = self._sandbox.gateway_urls
        launcher = Launcher(self._program, self._identity()) if is_coordinated else None
        launch = Launch(self._home, self._backend.confines, launcher, None, model, session, shell)
        launch = launch._replace(acp_command=spec.acp_commands.get(cli.name), python=self._backend.python)
        access = Access(to_hub=is_coordinated)
        if gateway and admit:
            provider, model = providers.choose(cli.name, model, keys.of_models(shell))
            launch = launch._replace(gateway_url=gateway.outward, provider=provider, model=model)
            key = shell.get(provider.key_variable, "")
            upstream = Upstream(provider.url_in(shell), provider.key_header, key, provider.api.routes, admit)
            access = access._replace(model=upstream)
        if not self._backend.confines:
            addresses.require_persons_own(cli.addresses_in(self._agent.root), self._agent.root, shell)
            # The clone borrows the history's objects.
            end_of_path = [str(self._history)] if cli.reads_only_along_path else []
            return self._run(cli.order(launch)._replace(stdin=prompt), spec, access, end_of_path)

        order = cli.order(launch)._replace(stdin=prompt)
        if not self._backend.is_remote:
            order = order._replace(variables={**order.variables, **cli.unpack(_unpacked_folder() / cli.name, shell)})
        if not admit:
            order = self._with_login(order, cli, shell)
            access = access._replace(hosts=cli.login_hosts)
        return self._run(order, spec, access)

    def rest(self) -> None:
        """Call this between turns. Nothing then gets out of a pod, and no login stays in the task's home."""
        self._sandbox.allow(Access())
        scrubbing.remove_login_copies(self._home)

    def close(self) -> None:
        self._sandbox.close()
        scrubbing.remove_login_copies(self._home)

    def _run(self, order: Order, spec: TaskSpec, access: Access, end_of_path: Sequence[str] = ()) -> Command:
        """Run an order as the task, with a `beespace` on its PATH that acts as the task too."""
        programs = self._home / "bin"
        files = {**order.files, str(programs / "beespace"): f'#!/bin/sh\nexec {shlex.join(self._program)} "$@"\n'}
        if gateway := self._sandbox.gateway_urls:
            files |= self._state_files(gateway)
        variables = self._sandbox.variables(spec.environment)
        path = os.pathsep.join([str(programs), variables["PATH"], *end_of_path])
        variables |= self._identity() | ports.variables(self._agent)
        if spec.run_id and not self._backend.confines:
            # If its agent closed its issue with plain bd, the run would take that for a person's wish, and cancel it.
            variables["BD_READONLY"] = "1"
        variables |= {"BEESPACE_TASK": str(self._agent.task_id), "AI_AGENT": "1", **order.variables, "PATH": path}
        self._sandbox.allow(access._replace(hosts=(*settings.load().pod_hosts, *access.hosts)))
        return self._sandbox.run(order._replace(files=files, variables=variables))

    def _identity(self) -> dict[str, str]:
        state = self._home / _STATE_IN_POD if self._backend.confines else home.folder()
        return {"BEESPACE_HOME": str(state), "BEESPACE_AGENT": self._agent.id}

    def _state_files(self, gateway: GatewayUrls) -> dict[str, str]:
        """A pod's own Beespace home. Seen from inside, the task is an ordinary agent in an ordinary checkout."""
        state = self._home / _STATE_IN_POD
        agent = self._agent._replace(main_path=self._agent.path, beads_dir=None, sandbox=NO_SANDBOX)
        return {
            str(state / "agents" / f"{agent.id}.json"): json.dumps(agent._asdict()),
            str(state / ports.FILE_NAME): json.dumps({agent.id: ports.of_agent(self._agent)}),
            str(state / "pod.json"): json.dumps({"url": gateway.hub}),
        }

    def _with_login(self, order: Order, cli: Headless, shell: Mapping[str, str]) -> Order:
        """The order, with a copy of the person's login for a pod."""
        files = dict(order.files)
        for name in cli.login_files:
            if (file := Path.home() / name).is_file():
                files[str(self._home / name)] = file.read_text("utf-8")
        tokens = {name: shell[name] for name in cli.login_variables if name in shell}
        return order._replace(files=files, variables={**order.variables, **tokens})


def _unpacked_folder() -> Path:
    """Where agent CLIs unpack their code for pods. It is made early, as a running pod can be given no more folders."""
    folder = platformdirs.user_cache_path("beespace") / "unpacked"
    with suppress(OSError):  # Each pod then unpacks its own copy.
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder
