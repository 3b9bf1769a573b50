"""The back end for a cluster. What needs the extra is loaded only when it is used."""

import importlib.util
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO

from beespace.client.findings import DoctorFinding
from beespace.protocol.errors import BeespaceError
from beespace.sandbox import own_programs
from beespace.sandbox.interface import Backend, Needs, NoPod, Reader, ReaderExit, ReaderNeeds, Sandbox
from beespace.sandbox.kubernetes import choice
from beespace.sandbox.limits import Resource

_LACKS_EXTRA = "a cluster needs `pip install 'beespace[kubernetes]'`"


class Kubernetes:
    name = "kubernetes"
    confines = True
    is_remote = True
    python = choice.PYTHON

    def obstacle(self) -> str | None:
        """The cluster is not asked: a task can wait for one that is out of reach."""
        return choice.what_is_lacking(choice.load()) if _has_extra() else _LACKS_EXTRA

    def describe_limits(self) -> list[str]:
        chosen = choice.load()
        amounts = [f"{chosen.limits.amount(each)} ({each.value})" for each in (Resource.MEMORY, Resource.DISK)]
        return [f"{amount}: the cluster's to enforce" for amount in (*amounts, f"{chosen.cpus} CPUs (kubernetes_cpus)")]

    def examine(self) -> Iterator[DoctorFinding]:
        from beespace.sandbox.kubernetes import examining

        return examining.examine()

    def expecting(self, folder: Path) -> AbstractContextManager[None]:
        if self.obstacle():
            return nullcontext()
        from beespace.sandbox.kubernetes import starting

        return starting.ordered_ahead(choice.load(), folder)

    def start(self, needs: Needs) -> Sandbox:
        if obstacle := self.obstacle():
            raise NoPod(f"There can be no pod: {obstacle}.")
        from beespace.sandbox.kubernetes import pods

        return pods.start(needs)

    def read_clone(self, needs: ReaderNeeds, reader: Reader, stdout: IO[bytes]) -> ReaderExit:
        """The worker's copy is read. No pod can write to it, so that takes no sandbox."""
        if not _has_extra():
            return ReaderExit(1, _LACKS_EXTRA)
        from beespace.sandbox.remote import following
        from beespace.sandbox.remote.local_copy import LocalCopy

        try:
            following.bring_back_if_running(needs.clone)
            with LocalCopy(needs.clone, needs.history).still(), tempfile.TemporaryDirectory() as other_home:
                # With another home, the reader does not take the clone for one that git must keep out of.
                return own_programs.run_reader_unconfined(needs, reader, stdout, {"BEESPACE_HOME": other_home})
        except (BeespaceError, OSError) as error:
            return ReaderExit(1, str(error))


def _has_extra() -> bool:
    return importlib.util.find_spec("lightkube") is not None


BACKEND: Backend = Kubernetes()
