"""What this machine has for a repo's checkers: the person's toolchain, their checkouts and their packages."""

import os
import shutil
from functools import cached_property
from pathlib import Path

from beespace.client import approvals, shells, workspace
from beespace.client.credentials import Agent
from beespace.sandbox import backends, dependencies
from beespace.sandbox.dependencies import Dependencies
from beespace.sandbox.interface import Backend
from beespace.worker.checks import running

_SHELL_VARIABLES = ("HOME", "USER", "TMPDIR", *shells.TOOLCHAIN)


class Surroundings:
    """Each part is read when it is first needed, and then kept, so that all the trees of one comparison share it."""

    def __init__(self, source: Agent, landing_of: str | None = None, *, has_peers_code: bool = False) -> None:
        self.source = source
        self.landing_of = landing_of
        self._has_peers_code = has_peers_code
        self._approved: dict[str, bool] = {}

    @cached_property
    def shell(self) -> dict[str, str]:
        shell = shells.of(self.source.repo_id, self.landing_of)
        return {name: value for name, value in shell.items() if name in _SHELL_VARIABLES}

    @cached_property
    def checkout(self) -> Path:
        """The person's own checkout."""
        return self.source.home_checkout().resolve()

    @cached_property
    def workspaces(self) -> list[Path]:
        """The person's checkouts, their own first. No task's clone is among them, and no worktree that was found."""
        others = workspace.chosen_roots(self.source.repo_id)
        return list(dict.fromkeys([self.checkout, *(root for root in others if root.is_dir())]))

    @cached_property
    def dependencies(self) -> Dependencies:
        return dependencies.find(self.workspaces)

    @cached_property
    def pod_obstacle(self) -> str | None:
        """Checkers run this machine's programs on each save, so they never go to a cluster."""
        return running.pod_obstacle(backends.for_local_pods)

    @property
    def backend(self) -> Backend:
        return backends.choose(pod=False) if self.pod_obstacle else backends.for_local_pods()

    def refusal(self, command: str) -> str | None:
        """Why a command that can run the project's code may not be run here, or None if it may."""
        if self._has_peers_code and not self.backend.confines:
            return f"`{command}` can run code, and another machine's runs only in a pod. Here {self.pod_obstacle}."
        if command not in self._approved:
            self._approved[command] = approvals.may_run(self.source.repo_id, command, is_confined=self.backend.confines)
        if self._approved[command]:
            return None
        return (
            f"`{command}` can run other agents' code, and can't have a pod here: {self.pod_obstacle}. "
            "A person can let it run without one, with `beespace approve`."
        )

    def program(self, name: str) -> str | None:
        """Where a program is on the person's PATH. A relative entry there would name a folder of the tree."""
        folders = [folder for folder in self.shell.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(folder)]
        return shutil.which(name, path=os.pathsep.join(folders))


def version_of(path: str | Path | None) -> str:
    """A text that changes when a program is replaced, or when a folder's entries change."""
    if path is None or not os.path.exists(path):
        return ""
    facts = os.stat(path)
    return f"{os.path.realpath(path)} {facts.st_size} {facts.st_mtime_ns}"
