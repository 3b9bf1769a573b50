"""Joining a process to a channel, for data that may be larger than memory."""

import os
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from typing import IO

from beespace.git.errors import GitError
from beespace.sandbox.remote.repository import Git
from beespace.sandbox.stream import PIECE_BYTES

_COMPLAINT_BYTES = 2000

Sink = Callable[[bytes], object]


def pieces_of(pipe: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: os.read(pipe.fileno(), PIECE_BYTES), b"")


@contextmanager
def spooled(write: Callable[[Sink], object]) -> Iterator[Iterator[bytes]]:
    """All that `write` gives its sink, once it has returned. Meanwhile that is held on the disk."""
    with TemporaryFile() as file:
        write(file.write)
        file.seek(0)
        yield iter(lambda: file.read(PIECE_BYTES), b"")


def run(process: subprocess.Popen[bytes], source: Iterable[bytes], sink: Sink) -> tuple[int, bytes]:
    """Until the process ends. Returns its exit code and the end of its stderr. It needs all three pipes.

    If the source breaks off with an `OSError`, the process is killed, so that a part never passes for the whole.
    """
    assert process.stdin
    assert process.stdout
    assert process.stderr
    complaint = bytearray()

    def feed(stdin: IO[bytes]) -> None:
        with suppress(OSError), stdin:
            try:
                for piece in source:
                    stdin.write(piece)
                    stdin.flush()
            except (OSError, ValueError) as error:  # The second is for a source that has been closed.
                if not isinstance(error, BrokenPipeError):
                    process.kill()

    def keep_complaint(stderr: IO[bytes]) -> None:
        with stderr:
            for piece in pieces_of(stderr):
                complaint[:] = (complaint + piece)[-_COMPLAINT_BYTES:]

    # The feeder may wait for its source after the process has ended. It ends when the caller closes that.
    threading.Thread(target=feed, args=(process.stdin,), name="feeder", daemon=True).start()
    listener = threading.Thread(target=keep_complaint, args=(process.stderr,), name="stderr", daemon=True)
    listener.start()
    try:
        with process.stdout:
            for piece in pieces_of(process.stdout):
                sink(piece)
    except BaseException:
        process.kill()
        raise
    finally:
        process.wait()
    listener.join()
    return process.returncode, bytes(complaint)


def run_git(git: Git, *arguments: str, source: Iterable[bytes], sink: Sink = len) -> None:
    code, complaint = run(git.start(*arguments), source, sink)
    if code:
        raise GitError(f"git failed: {complaint.decode(errors='replace').strip()[-300:]}")


def send_pack(git: Git, wanted: Iterable[str], known: Iterable[str], sink: Sink) -> None:
    """All that `wanted` reaches and `known` does not. Objects that this repository lacks are passed over."""
    # git leaves out a known commit's files only from its descendants, and a tree is wanted by itself too.
    revisions = "".join(
        [*(f"{each}\n" for each in wanted), *(f"^{each}\n^{each}^{{tree}}\n" for each in known)]
    ).encode()
    options = ["--objects", "--ignore-missing", "--missing=allow-any", "--stdin"]
    with spooled(lambda spool: run_git(git, "rev-list", *options, source=[revisions], sink=spool)) as listing:
        run_git(git, "pack-objects", "--stdout", "--quiet", "--delta-base-offset", source=listing, sink=sink)
