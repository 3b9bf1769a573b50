"""The back end that confines nothing."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO

from beespace.client.findings import DoctorFinding
from beespace.sandbox import own_programs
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
from beespace.sandbox.none import links
from beespace.sandbox.process_tree import ProcessTree


class NoConfinement:
    name = "none"
    confines = False
    is_remote = False
    python = sys.executable

    def obstacle(self) -> str | None:
        return None

    def describe_limits(self) -> list[str]:
        return []

    def examine(self) -> Iterator[DoctorFinding]:
        return iter(())

    def expecting(self, folder: Path) -> AbstractContextManager[None]:
        return nullcontext()

    def start(self, needs: Needs) -> Sandbox:
        return _PlainProcesses(needs)

    def read_clone(self, needs: ReaderNeeds, reader: Reader, stdout: IO[bytes]) -> ReaderExit:
        return own_programs.run_reader_unconfined(needs, reader, stdout, {})


class _PlainProcesses:
    gateway_urls: GatewayUrls | None = None

    def __init__(self, needs: Needs) -> None:
        self._needs = needs
        if needs.dependencies and not needs.installs_dependencies:
            links.link_dependencies(needs.dependencies, needs.clone, needs.workspaces)
        self._tree = ProcessTree()

    def can_serve(self, shell: Mapping[str, str]) -> bool:
        return self._tree.is_alive

    def variables(self, shell: Mapping[str, str]) -> dict[str, str]:
        path = self._needs.with_dependencies(shell.get("PATH", os.defpath))
        return {**shell, "PATH": path, "PWD": str(self._needs.clone)}

    def run(self, order: Order) -> Command:
        return self._tree.run(order, self._needs.clone)

    def allow(self, access: Access) -> None:
        """Commands reach whatever the user can."""

    def misses(self) -> Misses:
        return Misses()

    def processor_seconds(self) -> float:
        return self._tree.processor_seconds()

    def require_within_limits(self) -> None:
        """There are no limits."""

    def close(self) -> None:
        self._tree.close()


BACKEND: Backend = NoConfinement()
