"""Keeping the worker's copy of a clone up to a remote pod's."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from beespace.git import variables
from beespace.protocol.errors import BeespaceError
from beespace.sandbox.limits import Limits
from beespace.sandbox.remote import asking, messages
from beespace.sandbox.remote.local_copy import LocalCopy
from beespace.sandbox.remote.piping import Sink
from beespace.sandbox.remote.state import State
from beespace.sandbox.stream import Stream

_SLOW_SECONDS = 2
_SILENT_SECONDS = 4 * messages.HEARTBEAT_SECONDS
# By clone, those of this process whose pods are running.
_followers: dict[Path, "Follower"] = {}


class Follower:
    def __init__(self, stream: Stream, copy: LocalCopy, limits: Limits, on_silence: Callable[[], None]) -> None:
        """`on_silence` is called when the pod's heartbeat has stopped, or its stream has."""
        self._stream = stream
        self._copy = copy
        self._limits = limits
        self._on_silence = on_silence
        self._environment = variables.current()
        self._turn = threading.Lock()
        self._is_closed = False
        asking.tell(stream, messages.Watch(str(copy.clone)))
        _followers[copy.clone] = self
        threading.Thread(target=self._follow, name="follower", daemon=True).start()

    def bring_back(self) -> list[str]:
        """Make the copy as the pod's clone is now, and return the paths that are left out.

        Raises `OSError` if the pod does not answer.
        """
        with self._turn, variables.taken_from(lambda: self._environment):
            if self._is_closed:
                return []
            state = asking.ask(self._stream, messages.Capture(str(self._copy.clone)), State)
            left_out = self._copy.take(state, self._fetch, self._limits)
        return [os.fsdecode(path) for path in left_out]

    def close(self) -> None:
        """Call this once the stream has ended. When it returns, the copy is changed no more."""
        with self._turn:
            self._is_closed = True
        if _followers.get(self._copy.clone) is self:
            del _followers[self._copy.clone]

    def _follow(self) -> None:
        with suppress(OSError), self._stream.open(messages.CHANGES) as changes:
            changes.idle_seconds = _SILENT_SECONDS
            while changes.receive():
                began_at = time.monotonic()
                with suppress(BeespaceError, OSError):  # It is tried again, and reported, when the command ends.
                    self.bring_back()
                # A large file that keeps changing would otherwise take all of the line, and of a processor.
                seconds = time.monotonic() - began_at
                if seconds > _SLOW_SECONDS:
                    self._stream.has_ended.wait(min(seconds, messages.HEARTBEAT_SECONDS))
        self._on_silence()

    def _fetch(self, path: bytes, wanted: list[str], known: list[str], sink: Sink) -> None:
        asking.tell(self._stream, messages.Pack(str(self._copy.clone), path, wanted, known), sink=sink)


def bring_back_if_running(clone: Path) -> None:
    """Raises if this process has a pod there whose present state can't be had. One that is gone has left its last."""
    if follower := _followers.get(clone):
        with suppress(ConnectionError):
            follower.bring_back()
