"""Running one command for the worker, in a sandbox's first process."""

import io
import json
import os
import selectors
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from beespace import platforms
from beespace.client import processes
from beespace.sandbox import command_records
from beespace.sandbox.command_records import EXIT, NOT_STARTED, STDERR, STDOUT, SentOrder
from beespace.sandbox.stream import Channel

_GRACE_SECONDS = 5
# Each command gets a random value in this variable, by which the processes that it leaves behind are found.
_MARK = "BEESPACE_TURN"
# What a command left running may go on writing to its streams.
_MOST_READS_AFTER_EXIT = 64


def serve(channel: Channel) -> None:
    order = _read_order(channel)
    mark = os.urandom(8).hex()
    try:
        process = _start(order, mark)
    except (OSError, ValueError) as error:
        channel.write(command_records.record(STDERR, f"{error}\n".encode(errors="replace")))
        channel.write(command_records.record(EXIT, bytes([NOT_STARTED])))
        return
    end_notice, end_writer = os.pipe()
    is_stopping = threading.Lock()

    def clean_up_at_exit() -> None:
        process.wait()
        with is_stopping:
            _kill_leftovers(process, mark)
        os.close(end_writer)

    threading.Thread(target=clean_up_at_exit, daemon=True).start()
    threading.Thread(target=_stop_when_asked, args=(process, channel, is_stopping), daemon=True).start()
    with process, open(end_notice, "rb"):
        _send_output(process, channel, end_notice)
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode  # As a shell would give it.
    channel.write(command_records.record(EXIT, bytes([code])))


def kill_all() -> None:
    _kill(psutil.Process().children(recursive=True))


def _read_order(channel: Channel) -> SentOrder:
    incoming = io.BufferedReader(channel)
    try:
        order: SentOrder = json.loads(incoming.readline())
    finally:
        incoming.detach()
    return order


def _start(order: SentOrder, mark: str) -> subprocess.Popen[bytes]:
    _write_files(order["files"])
    platforms.lower_priority_to(order["niceness"])
    with tempfile.TemporaryFile() as stdin:
        stdin.write(order["stdin"].encode(errors="replace"))
        stdin.seek(0)
        return subprocess.Popen(
            order["arguments"],
            cwd=order["directory"],
            env=order["variables"] | {_MARK: mark},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )


def _write_files(files: dict[str, str]) -> None:
    """The worker leaves this to the first process, as a pod can put a link where a file is expected."""
    for name, text in files.items():
        file = Path(name)
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        file.touch(0o700 if text.startswith("#!") else 0o600)
        file.write_text(text, "utf-8", "surrogateescape")


def _stop_when_asked(process: subprocess.Popen[bytes], channel: Channel, is_stopping: threading.Lock) -> None:
    with suppress(OSError):
        channel.receive()
    with is_stopping:
        if process.poll() is None:
            _stop(process)


def _send_output(process: subprocess.Popen[bytes], channel: Channel, end_notice: int) -> None:
    """Until the command has ended, which makes `end_notice` readable. Its streams may stay open after that."""
    reads_left = _MOST_READS_AFTER_EXIT
    with selectors.DefaultSelector() as selector:
        for source, pipe in ((STDOUT, process.stdout), (STDERR, process.stderr), (EXIT, end_notice)):
            if pipe is not None:
                selector.register(pipe, selectors.EVENT_READ, source)
        while reads_left:
            ready = [key for key, _ in selector.select()]
            if any(key.data == EXIT for key in ready):
                reads_left = reads_left - 1 if len(ready) > 1 else 0
            for key in (key for key in ready if key.data != EXIT):
                if data := os.read(key.fd, command_records.MOST_BYTES):
                    channel.write(command_records.record(key.data, data))
                else:
                    selector.unregister(key.fd)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Agent CLIs start their shells in process groups of their own, so all descendants are noted first."""
    with suppress(psutil.Error):
        parent = psutil.Process(process.pid)
        family = [parent, *parent.children(recursive=True)]
        platforms.signal_group(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        _kill(family)


def _kill_leftovers(process: subprocess.Popen[bytes], mark: str) -> None:
    """Kill what a command left running, in its process group or out of it."""
    platforms.signal_group(process.pid, signal.SIGKILL)
    _kill([other for other in psutil.process_iter() if _bears_mark(other, mark)])


def _bears_mark(process: psutil.Process, mark: str) -> bool:
    with suppress(OSError, *processes.ERRORS):
        return process.environ().get(_MARK) == mark
    return False


def _kill(doomed: list[psutil.Process]) -> None:
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()
