"""The way to one pod in a cluster, from asking for it to deleting it."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import beespace
from beespace import home
from beespace.sandbox import own_programs, process_tree
from beespace.sandbox.interface import NoPod, PodLost
from beespace.sandbox.kubernetes import choice, manifests, starting, statuses
from beespace.sandbox.kubernetes.choice import Choice
from beespace.sandbox.kubernetes.execs import Exec
from beespace.sandbox.kubernetes.manifests import HistoryMount
from beespace.sandbox.kubernetes.starting import Patience
from beespace.sandbox.process_tree import SocketTransport
from beespace.sandbox.remote import asking, messages
from beespace.sandbox.remote.messages import Greeting, PodError
from beespace.sandbox.stream import Service, Stream

# The stream ends before the cluster says why.
_EXPLAINING_SECONDS = 5
_GREETING_SECONDS = 120


class PodLink:
    # These are there once `connect` has returned.
    stream: Stream
    greeting: Greeting
    ports: Mapping[str, int]

    def __init__(self, chosen: Choice, folder: Path | None, history: HistoryMount | None, patience: Patience) -> None:
        """The pod has been asked for when this returns."""
        self.limits = chosen.limits
        self.python = choice.PYTHON
        self.history = f"{manifests.HISTORY_FOLDER}/git" if history else None
        self._chosen = chosen
        self._patience = patience
        self._exec: Exec | None = None
        self._seat = starting.create(chosen, folder, history, patience)

    def connect(self, services: Mapping[str, Service]) -> None:
        starting.wait_until_running(self._seat, self._chosen, self._patience)
        program = own_programs.arguments("beespace.sandbox.remote.pod_program", self.python)
        self._exec = Exec(self._seat.lease.cluster(), self._seat.name, [*program, *services])
        self._seat.on_end = self.cut  # A node that has died ends no connection.
        self.stream = Stream(SocketTransport(self._exec.socket), services, is_workers=True)
        self.stream.start()
        try:
            self.greeting = asking.ask(self.stream, messages.Greet(self.history), Greeting, seconds=_GREETING_SECONDS)
            self._require_fit(self.greeting)
            self.ports = process_tree.ports_of(self.stream, services)
        except PodError as error:
            raise self._unfit(str(error)) from None
        except OSError:
            if self._exec.refusal:
                raise self._exec.refusal from None
            if self._exec.complaint and self._seat.pod and self._seat.pod.is_running:
                raise self._unfit(self._exec.complaint[:400]) from None
            self.raise_why_lost()

    def is_as_set(self) -> bool:
        return choice.load() == self._chosen

    def cut(self) -> None:
        if self._exec:
            with suppress(OSError):
                self._exec.socket.shutdown(socket.SHUT_RDWR)

    def raise_why_lost(self) -> NoReturn:
        self._seat.wait_for_end(_EXPLAINING_SECONDS)
        if self._exec and self._exec.mishap and self._seat.pod and self._seat.pod.is_running:
            raise PodLost(self._exec.mishap) from None
        raise statuses.why_ended(self._seat.pod, self._chosen) from None

    def close(self) -> None:
        if self._exec:
            self.cut()
            self.stream.join()
            self._exec.close()
        self._seat.leave()

    def _require_fit(self, greeting: Greeting) -> None:
        if (greeting.version, greeting.revision) != (beespace.__version__, messages.REVISION):
            raise self._unfit(f"it has version {greeting.version[:20]}, or another build of it")
        if greeting.has_open_network and not self._chosen.allows_open_network:
            raise NoPod(
                f"The pod can reach the network, though the NetworkPolicy {manifests.NAME} denies that. Another policy "
                "may allow it, or the cluster may enforce none. Mend that, or accept it with "
                f"kubernetes_open_network = true in {home.path('config.toml')}."
            )

    def _unfit(self, cause: str) -> NoPod:
        return NoPod(
            f"The image {self._chosen.image} can't run Beespace {beespace.__version__} with {self.python}: "
            f"{cause.rstrip('.')}. Build it from deploy/Dockerfile of this version."
        )
