"""A sandbox whose first process runs on another machine."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Protocol

from beespace.git import configuration
from beespace.protocol.errors import BeespaceError, Refused
from beespace.sandbox import gateway, pod_variables
from beespace.sandbox.gateway import Gateway
from beespace.sandbox.interface import Access, Command, GatewayUrls, Line, Misses, Needs, Order
from beespace.sandbox.limits import Exceeded, Limits, Resource
from beespace.sandbox.remote import asking, homes, messages, sending
from beespace.sandbox.remote.following import Follower
from beespace.sandbox.remote.git_services import GitServices
from beespace.sandbox.remote.local_copy import LocalCopy
from beespace.sandbox.remote.messages import Greeting
from beespace.sandbox.stream import Service, Stream
from beespace.sandbox.streamed_command import StreamedCommand

_SHORT_REQUEST_SECONDS = 10
_MOST_NAMED = 5
# These are the person's, where all others are the image's.
_PASSED = ("TZ",)


class Link(Protocol):
    """The way to a pod whose first process has greeted the worker."""

    stream: Stream
    greeting: Greeting
    # By the worker's service, its port on the pod's loopback.
    ports: Mapping[str, int]
    limits: Limits
    python: str
    # A git folder in the pod that holds the greeting's `history_tips`.
    history: str | None

    def is_as_set(self) -> bool:
        """Whether a new pod would be like this one."""

    def cut(self) -> None:
        """End the stream."""

    def raise_why_lost(self) -> NoReturn:
        """Call this once the stream has ended."""

    def close(self) -> None: ...


class Services:
    """All that a pod can reach. It is made before the pod, whose first process is told the names."""

    def __init__(self, needs: Needs) -> None:
        self.gateway = Gateway(needs.hub, needs.log)
        self.git = GitServices(needs.clone, needs.history, needs.conversions)
        self.by_name: dict[str, Service] = self.gateway.services | self.git.services


class RemotePod:
    def __init__(self, needs: Needs, copy: LocalCopy, services: Services, link: Link) -> None:
        self._needs = needs
        self._gateway = services.gateway
        self._link = link
        self._copy = copy
        self._git_settings = services.git.settings(link.ports, link.python)
        self._follower: Follower | None = None
        # What is wrong with the way in which the last command ended.
        self._fault: Exception | None = None
        self._is_closed = False
        # The files in the home that were written for a command which has not ended.
        self._undeleted: list[str] = []
        stream = link.stream
        sending.send_home(stream, needs.home)
        sending.send_clone(
            stream,
            copy,
            copy.state(),
            services.git.origin_url(link.ports),
            configuration.as_variables(self._git_settings),
            history=link.history,
            history_tips=link.greeting.history_tips,
            while_waiting=needs.while_waiting,
        )
        if needs.keeps_work:
            self._follower = Follower(stream, copy, link.limits, on_silence=link.cut)
        # If this pod is lost, those sessions would know nothing of what it did.
        sending.archive_of(needs.home).unlink(missing_ok=True)

    @property
    def gateway_urls(self) -> GatewayUrls:
        return gateway.urls_at({name: self._link.ports[name] for name in GatewayUrls._fields})

    def can_serve(self, shell: Mapping[str, str]) -> bool:
        return not self._link.stream.has_ended.is_set() and self._link.is_as_set()

    def variables(self, shell: Mapping[str, str]) -> dict[str, str]:
        needs = self._needs
        of_image = self._link.greeting.variables
        path = of_image.get("PATH", os.defpath)
        return {
            **of_image,
            **{name: shell[name] for name in _PASSED if name in shell},
            **pod_variables.of_every_pod(needs.home, self.gateway_urls.outward),
            "PWD": str(needs.clone),
            "PATH": needs.with_dependencies(path) if needs.installs_dependencies else path,
        }

    def run(self, order: Order) -> Command:
        self._fault = None
        files = {**order.files, f"{self._needs.home}/.config/git/config": configuration.as_file(self._git_settings)}
        self._undeleted += [name for name in files if name.startswith(f"{self._needs.home}/")]
        inner = StreamedCommand(self._link.stream, order._replace(files=files), self._needs.clone)
        return _RemoteCommand(inner, self._end_command)

    def allow(self, access: Access) -> None:
        self._gateway.access = access

    def misses(self) -> Misses:
        return self._gateway.misses()

    def processor_seconds(self) -> float:
        try:
            return asking.ask(self._link.stream, messages.MeasureUse(), float, seconds=_SHORT_REQUEST_SECONDS)
        except (BeespaceError, OSError):
            return 0.0

    def require_within_limits(self) -> None:
        if isinstance(self._fault, ConnectionError | TimeoutError):
            self._link.cut()
            self._link.raise_why_lost()
        if self._fault:
            raise self._fault

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        try:
            if self._follower and not self._undeleted:  # A login may be among those.
                with suppress(BeespaceError, OSError):
                    self._keep_home()
        finally:
            self._link.close()
            if self._follower:
                self._follower.close()

    def _end_command(self) -> None:
        """A command has not ended until its work is here."""
        try:
            memory_kills = asking.ask(self._link.stream, messages.EndCommand(self._undeleted), int)
            self._undeleted = []
            self._copy.forget_refusals()
            if self._follower and (left_out := self._follower.bring_back()):
                paths = ", ".join(repr(path[:200]) for path in left_out[:_MOST_NAMED])
                raise Refused(
                    f"All is saved but {paths}. git can't carry a file that it can't read, a repository with only part "
                    "of its history, or files in a submodule that is not set up."
                )
        except (Exceeded, ConnectionError, TimeoutError) as error:
            self._fault = error
        except (BeespaceError, OSError) as error:
            self._fault = Refused(f"Not all of its work could be brought back from its pod. {error}")
        else:
            if memory_kills:
                self._fault = Exceeded(self._link.limits.complaint(Resource.MEMORY))

    def _keep_home(self) -> None:
        archive = sending.archive_of(self._needs.home)
        # The draft is not in the task's folder, which may be being deleted.
        with tempfile.TemporaryDirectory(prefix=".home-", dir=archive.parent.parent) as folder:
            with (draft := Path(folder, archive.name)).open("wb") as file:

                def keep(piece: bytes) -> None:
                    file.write(piece)
                    if file.tell() > homes.MOST_KEPT_BYTES:
                        raise Refused("The pod's home is too large to keep.")

                request = messages.ArchiveHome(str(self._needs.home))
                asking.tell(self._link.stream, request, sink=keep, seconds=_SHORT_REQUEST_SECONDS)
            draft.replace(archive)


class _RemoteCommand:
    def __init__(self, inner: StreamedCommand, on_end: Callable[[], None]) -> None:
        self.code: int | None = None
        self.printed_bytes = 0
        self._inner = inner
        self._on_end = on_end

    def lines(self) -> Iterator[Line | None]:
        for line in self._inner.lines():
            self.code = self._inner.code
            self.printed_bytes = self._inner.printed_bytes
            yield line
        self._on_end()

    def stop(self) -> None:
        self._inner.stop()
