"""Assembling a pod: its mounts, its limits, its git filters and its gateway."""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from pathlib import Path
from typing import IO

import psutil

from beespace.client.findings import DoctorFinding
from beespace.protocol.errors import BeespaceError
from beespace.sandbox import gateway, limits, own_programs
from beespace.sandbox.bubblewrap import command_line, environment, mounts
from beespace.sandbox.bubblewrap.backstops import Backstops
from beespace.sandbox.bubblewrap.filters import Filters
from beespace.sandbox.bubblewrap.watch import Watch
from beespace.sandbox.gateway import Gateway
from beespace.sandbox.interface import (
    Access,
    Backend,
    Command,
    GatewayUrls,
    Misses,
    Needs,
    Order,
    Reader,
    ReaderExit,
    ReaderNeeds,
    Sandbox,
)
from beespace.sandbox.limits import Limits, Resource
from beespace.sandbox.process_tree import ProcessTree


class Bubblewrap:
    name = "bubblewrap"
    confines = True
    is_remote = False
    python = sys.executable

    def obstacle(self) -> str | None:
        return command_line.obstacle()

    def describe_limits(self) -> list[str]:
        """An empty pod is started, to see which caps the kernel accepts."""
        allowed = limits.chosen()
        wrapper = command_line.build(mounts.for_beespace(), {}, Path("/"), allowed)
        with (
            tempfile.TemporaryDirectory(prefix="beespace-") as folder,
            closing(ProcessTree(wrapper)) as tree,
            closing(_watch(tree, allowed, [Path(folder)])) as watch,
        ):
            backstops = watch.backstops
        return [
            f"{allowed.amount(resource)} ({resource.value}): {_enforcement(resource, backstops)}"
            for resource in Resource
        ]

    def examine(self) -> Iterator[DoctorFinding]:
        yield DoctorFinding("pods", f"{self.name} works")

    def expecting(self, folder: Path) -> AbstractContextManager[None]:
        return nullcontext()

    def start(self, needs: Needs) -> Sandbox:
        return _Pod(needs)

    def read_clone(self, needs: ReaderNeeds, reader: Reader, stdout: IO[bytes]) -> ReaderExit:
        programs = environment.git_programs()
        with closing(Filters(needs.conversions)) as filters:
            visible = [*mounts.for_reader(needs, programs), *filters.mounts]
            wrapper = command_line.build(visible, environment.for_reader(programs, filters.settings()), needs.clone)
            return own_programs.run_reader(reader, stdout, wrapper=wrapper, directory=Path("/"), variables={})


class _Pod:
    def __init__(self, needs: Needs) -> None:
        self._needs = needs
        self._limits = limits.chosen()
        self._tool_folders = mounts.tool_folders(needs.shell)
        with ExitStack() as parts:
            self._filters = parts.enter_context(closing(Filters(needs.conversions)))
            visible = [*mounts.for_commands(needs, self._tool_folders), *self._filters.mounts]
            wrapper = command_line.build(visible, {}, needs.clone, self._limits)
            self._gateway = Gateway(needs.hub, needs.log)
            self._tree = parts.enter_context(closing(ProcessTree(wrapper, self._gateway.services)))
            self._watch = parts.enter_context(closing(_watch(self._tree, self._limits, [needs.clone, needs.home])))
            self._parts = parts.pop_all()

    @property
    def gateway_urls(self) -> GatewayUrls:
        return gateway.urls_at(self._tree.ports)

    def can_serve(self, shell: Mapping[str, str]) -> bool:
        """Mounts and limits are fixed when a pod starts, so a program that was installed since takes a new pod."""
        if not self._tree.is_alive:
            return False
        return mounts.tool_folders(shell) <= self._tool_folders and limits.chosen() == self._limits

    def variables(self, shell: Mapping[str, str]) -> dict[str, str]:
        variables = environment.for_commands(self._needs.home, shell, self.gateway_urls.outward)
        return variables | {"PATH": self._needs.with_dependencies(variables["PATH"])}

    def run(self, order: Order) -> Command:
        files = {**order.files, **self._filters.files(self._needs.home)}
        return self._tree.run(order._replace(files=files), self._needs.clone)

    def allow(self, access: Access) -> None:
        self._gateway.access = access

    def misses(self) -> Misses:
        return self._gateway.misses()

    def processor_seconds(self) -> float:
        return self._tree.processor_seconds()

    def require_within_limits(self) -> None:
        self._watch.require_within_limits()

    def close(self) -> None:
        # The processes end first, as they may still be using the filters.
        self._watch.close()
        self._tree.close()
        self._parts.close()


def _watch(tree: ProcessTree, allowed: Limits, folders: Sequence[Path]) -> Watch:
    """Hold a pod to its limits, before its first command. `folders` are those on disk that it can write."""
    try:
        # bubblewrap's own process inside the pod lies between the outermost one and ours.
        first_process = psutil.Process(tree.pid).children()[0].children()[0]
        return Watch(first_process.pid, allowed, folders, end_pod=tree.kill)
    except (OSError, IndexError, psutil.Error) as error:
        raise BeespaceError(f"The pod can't be held to its limits, so it was not started: {error}") from None


def _enforcement(resource: Resource, backstops: Backstops) -> str:
    if resource in backstops.capped_by_cgroup:
        return "watched from outside, and capped by a cgroup"
    if resource is Resource.PROCESSES and backstops.has_rlimit:
        return "watched from outside, and capped by an rlimit"
    if resource is Resource.DISK and command_line.can_size_folders():
        return "watched from outside; folders in memory are capped"
    return "watched from outside only, so a burst can pass it for a moment"


BACKEND: Backend = Bubblewrap()
