"""Hearing of changes to the clone, in a remote pod."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from beespace.git import ignoring
from beespace.git.errors import GitError
from beespace.sandbox.remote import repository
from beespace.sandbox.remote.messages import HEARTBEAT_SECONDS
from beespace.sandbox.stream import Channel
from beespace.watches import Change, Listeners
from beespace.watches.folders import FolderWatches

# A node's pods share its limits on watches. Once they are used up, the worker is told to look this often.
_UNWATCHED_SECONDS = 3


class PodWatch:
    def __init__(self) -> None:
        self._clone: Path | None = None
        self._ignored: set[str] = set()
        self._has_changed = threading.Event()
        self._is_reshaped = False
        self._watches = FolderWatches(Listeners(self._hear, lambda _folders: self._has_changed.set()))

    def follow(self, clone: Path) -> None:
        self._clone = clone
        self._is_reshaped = False
        with suppress(GitError, OSError):  # The worker's next look at the clone says what is wrong with it.
            self._ignored = {f"{clone}/{path}" for path in ignoring.ignored_paths(repository.at(clone).runner)}
            self._watches.follow(set(self._folders(str(clone))))

    def tell_changes(self, channel: Channel) -> None:
        """Until the channel is closed. The heartbeat also has the worker look, for any change that went unheard."""
        while True:
            self._has_changed.wait(_UNWATCHED_SECONDS if self._watches.fault else HEARTBEAT_SECONDS)
            if self._is_reshaped and self._clone:
                self.follow(self._clone)
            self._has_changed.clear()
            channel.write(b".")

    def _hear(self, changes: set[Change]) -> None:
        for path, came_or_went in changes:
            if path not in self._ignored and not ("/.git/" in path and path.endswith(".lock")):
                is_new_folder = came_or_went and os.path.isdir(path)
                self._is_reshaped = self._is_reshaped or is_new_folder or path.endswith("/.gitignore")
                self._has_changed.set()

    def _folders(self, top: str) -> Iterator[str]:
        for parent, names, _ in os.walk(top):
            yield parent
            if parent.endswith("/.git"):
                names[:] = [name for name in names if name == "refs"]
            else:
                names[:] = [name for name in names if f"{parent}/{name}" not in self._ignored]
