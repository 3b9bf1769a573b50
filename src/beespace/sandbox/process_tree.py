"""Starting `first_process` on this machine, with its stream on a pair of sockets."""

import json
import socket
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from beespace.protocol.errors import BeespaceError
from beespace.sandbox import own_programs
from beespace.sandbox.interface import Command, Order
from beespace.sandbox.stream import Service, Stream
from beespace.sandbox.streamed_command import StreamedCommand

_CLOSING_SECONDS = 3


class SocketTransport:
    """Unlike a pipe, a socket can't be opened again through /proc by the commands in a pod."""

    def __init__(self, link: socket.socket) -> None:
        self._link = link

    def receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size and (piece := self._link.recv(size - len(data))):
            data += piece
        return data

    def send(self, data: bytes) -> None:
        self._link.sendall(data)


def ports_of(stream: Stream, services: Iterable[str]) -> dict[str, int]:
    """Where a first process that has just started listens for each of the worker's services."""
    with stream.open("ports") as channel:
        return dict(zip(services, json.loads(channel.readall()), strict=True))


def processor_seconds_of(processes: Iterable[psutil.Process]) -> float:
    """Linux adds the time of an ended process to its parent's. On macOS only the living ones count."""
    seconds = 0.0
    for process in processes:
        with suppress(psutil.Error):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    return seconds


class ProcessTree:
    def __init__(self, wrapper: Sequence[str] = (), services: Mapping[str, Service] | None = None) -> None:
        """`wrapper` is the start of the command line. Each of the `services` gets a port on the tree's loopback."""
        services = services or {}
        self._link, far_end = socket.socketpair()
        self._stream = Stream(SocketTransport(self._link), services, is_workers=True)
        with tempfile.TemporaryFile() as stderr:
            with far_end:
                self._process = subprocess.Popen(
                    [*wrapper, *own_programs.arguments("beespace.sandbox.first_process"), *services],
                    env=own_programs.PYTHON_VARIABLES,
                    stdin=far_end.fileno(),
                    stdout=far_end.fileno(),
                    stderr=stderr,
                    start_new_session=True,
                )
            self._stream.start()
            try:
                self.ports = ports_of(self._stream, services)
            except OSError:
                self.close()
                stderr.seek(0)
                complaint = stderr.read().decode(errors="replace")[-500:].strip()
                raise BeespaceError(f"The pod did not start: {complaint}") from None

    @property
    def pid(self) -> int:
        """The id of the outermost process, which is the wrapper's if there is one."""
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None and not self._stream.has_ended.is_set()

    def run(self, order: Order, directory: Path) -> Command:
        return StreamedCommand(self._stream, order, directory)

    def processor_seconds(self) -> float:
        try:
            return processor_seconds_of(psutil.Process(self.pid).children(recursive=True))
        except psutil.Error:  # The tree has ended.
            return 0.0

    def kill(self) -> None:
        """Kill the outermost process."""
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_CLOSING_SECONDS)
        self._process.kill()
        self._process.wait()
        self._stream.join()
        self._link.close()
