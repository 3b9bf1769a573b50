"""What a remote pod's git reaches through the stream: the history as its `origin`, and the user's filters."""

import io
import json
import signal
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from beespace import platforms
from beespace.git import configuration, large_files, variables
from beespace.git.conversions import LFS, Conversions
from beespace.sandbox import command_records, filter_commands, own_programs
from beespace.sandbox.remote import piping, repository
from beespace.sandbox.stream import Channel, Service

_MOST_FETCHES_AT_ONCE = 4
_MOST_FILTERS_AT_ONCE = 32
_LONGEST_REQUEST = 10_000


class GitServices:
    def __init__(self, clone: Path, history: Path, conversions: Conversions | None) -> None:
        self._clone = clone
        self._history = history
        self._conversions = conversions
        self._environment = variables.current()
        self._room_for_fetches = threading.Semaphore(_MOST_FETCHES_AT_ONCE)
        self._room_for_filters = threading.Semaphore(_MOST_FILTERS_AT_ONCE)
        self._filters: filter_commands.Filters = {}
        if conversions:
            self._filters = {name: conversions.filters[name] for name in conversions.filters_in_use}

    @property
    def services(self) -> dict[str, Service]:
        return {"history": self._serve_history, "filters": self._serve_filter}

    def origin_url(self, ports: Mapping[str, int]) -> str:
        return f"git://127.0.0.1:{ports['history']}/history"

    def settings(self, ports: Mapping[str, int], python: str) -> dict[str, str]:
        """For the pod's git. Git LFS runs here too, so the files that it stores are in the worker's copy at once."""
        client = [*own_programs.arguments("beespace.sandbox.remote.filter_client", python), str(ports["filters"])]
        return filter_commands.handing_out(self._filters, client)

    def _serve_history(self, channel: Channel) -> None:
        """git's own protocol. Its first line names a service and a repository, and there is only one of each."""
        incoming = io.BufferedReader(channel)
        with suppress(ValueError), self._room_for_fetches:
            size = int(incoming.read(4), 16)
            if size > 4 and incoming.read(size - 4).startswith(b"git-upload-pack "):
                git = repository.bare(self._history).having({"GIT_PROTOCOL": "version=2"})
                with variables.taken_from(lambda: self._environment):
                    process = git.start("-c", "uploadpack.allowFilter=true", "upload-pack", "--strict", ".")
                piping.run(process, iter(incoming.read1, b""), channel.write)

    def _serve_filter(self, channel: Channel) -> None:
        incoming = io.BufferedReader(channel)

        def send_output(piece: bytes) -> None:
            for start in range(0, len(piece), command_records.MOST_BYTES):
                part = piece[start : start + command_records.MOST_BYTES]
                channel.write(command_records.record(command_records.STDOUT, part))

        with suppress(ValueError, TypeError, LookupError), self._room_for_filters:  # The client reports a failure.
            process = self._start_filter(*json.loads(incoming.readline(_LONGEST_REQUEST)))
            threading.Thread(target=_kill_if_abandoned, args=(process, channel), name="filter", daemon=True).start()
            code, complaint = piping.run(process, iter(incoming.read1, b""), send_output)
            channel.write(command_records.record(command_records.STDERR, complaint))
            channel.write(command_records.record(command_records.EXIT, bytes([code % 256])))

    def _start_filter(self, kind: str, name: str, path: str = "") -> subprocess.Popen[bytes]:
        command = filter_commands.users_own(self._filters, kind, name, path)
        assert self._conversions
        directory = Path(self._conversions.checkout)
        environment = self._environment
        if name == LFS:
            directory = self._clone
            environment = variables.anchored(environment, self._conversions.checkout)
            environment |= configuration.as_variables(large_files.offline(self._clone / ".git/lfs"))
        pipe = subprocess.PIPE
        return subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=directory,
            env=environment,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )


def _kill_if_abandoned(process: subprocess.Popen[bytes], channel: Channel) -> None:
    """A filter that hangs, as when it waits for a passphrase, would otherwise outlive its pod."""
    channel.wait_until_unused()
    if process.returncode is None:
        platforms.signal_group(process.pid, signal.SIGKILL)
