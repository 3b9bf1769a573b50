"""The user's git filters, for a pod.

A filter may need keys and scripts that a pod must not have. So a pod's git hands its streams out, and the filter runs
in the user's checkout. The pod says only which of the filters in use it wants, never what is run.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from beespace import platforms
from beespace.git import configuration, variables
from beespace.git.conversions import Conversions
from beespace.sandbox import filter_commands
from beespace.sandbox.bubblewrap.command_line import Mount

_INSIDE = Path("/run/git-filters")
_MOST_AT_ONCE = 32


class Filters:
    """The server that runs a pod's filters. Close it when the pod has ended."""

    def __init__(self, conversions: Conversions | None) -> None:
        self.mounts: list[Mount] = []
        self._conversions = conversions
        self._environment = variables.current()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._room = threading.BoundedSemaphore(_MOST_AT_ONCE)
        self._listener: socket.socket | None = None
        if conversions and conversions.own_filters:
            # Not in the Beespace home, as a socket's path may have only about 100 bytes.
            self._folder = Path(tempfile.mkdtemp(prefix="beespace-"))
            self._listener = socket.socket(socket.AF_UNIX)
            self._listener.bind(str(self._folder / "socket"))
            self._listener.listen()
            self.mounts.append(Mount(self._folder, _INSIDE))
            threading.Thread(
                target=self._accept, args=(self._listener, conversions), name="filters", daemon=True
            ).start()

    def settings(self) -> dict[str, str]:
        """The settings for git in the pod. Git LFS runs there itself, with the files that the clone was given."""
        if self._conversions is None:
            return {}
        client = [sys.executable, "-I", "-S", str(Path(__file__).with_name("filter_client.py")), f"{_INSIDE}/socket"]
        handed_out = filter_commands.handing_out(self._conversions.own_filters, client)
        return self._conversions.lfs_filter | {"lfs.skipdownloaderrors": "true"} | handed_out

    def files(self, home: Path) -> dict[str, str]:
        """The settings, as a file for a pod's home."""
        return {f"{home}/.config/git/config": configuration.as_file(self.settings())}

    def close(self) -> None:
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._listener.close()
            shutil.rmtree(self._folder, ignore_errors=True)
        for process in list(self._running):
            platforms.signal_group(process.pid, signal.SIGKILL)

    def _accept(self, listener: socket.socket, conversions: Conversions) -> None:
        with suppress(OSError):  # The listener was closed.
            while self._room.acquire():
                client, _ = listener.accept()
                threading.Thread(target=self._serve, args=(client, conversions), name="filter", daemon=True).start()

    def _serve(self, client: socket.socket, conversions: Conversions) -> None:
        streams: list[int] = []
        try:
            with client, suppress(OSError, ValueError, TypeError, LookupError):  # The client then reports a failure.
                request, streams, _, _ = socket.recv_fds(client, 10_000, 3)
                command = filter_commands.users_own(conversions.own_filters, *json.loads(request))
                client.sendall(b"%d" % self._run(command, conversions.checkout, *streams))
        finally:
            for stream in streams:
                os.close(stream)
            self._room.release()

    def _run(self, command: str, checkout: str, stdin: int, stdout: int, stderr: int) -> int:
        with subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=checkout,
            env=self._environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        ) as process:
            self._running.add(process)
        self._running.discard(process)
        return process.returncode
