"""Linux watches folder by folder, and a user may have only so many watches. So they are added and dropped singly."""

import errno
import threading
import time
from contextlib import suppress

from inotify_simple import Event, INotify, flags

from beespace.watches import LONGEST_MS, QUIET_MS, Change, Listeners

_COMINGS = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
_MASK = _COMINGS | flags.MODIFY | flags.ATTRIB | flags.MOVE_SELF | flags.ONLYDIR | flags.EXCL_UNLINK
_CLOSING_MS = 5000
_LIMITS = {errno.ENOSPC: "fs.inotify.max_user_watches", errno.EMFILE: "fs.inotify.max_user_instances"}


class FolderWatches:
    covers_trees = False

    def __init__(self, listeners: Listeners) -> None:
        self.fault: str | None = None
        self._listeners = listeners
        self._inotify: INotify | None = None
        self._numbers: dict[str, int] = {}
        self._folders: dict[int, str] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def follow(self, folders: set[str]) -> None:
        added = set[str]()
        with self._lock:
            if self._is_closed:
                return
            try:
                if self._inotify is None:
                    self._inotify = INotify()
                    threading.Thread(target=self._listen, args=(self._inotify,), name="watcher", daemon=True).start()
                self._drop(self._numbers.keys() - folders)
                for folder in (wanted := list(folders - self._numbers.keys())):
                    # A folder that was just moved brings its watch along, so whatever has its old name now has none.
                    if (old_name := self._add(self._inotify, folder, added)) and old_name not in added:
                        self._numbers.pop(old_name, None)
                        wanted.append(old_name)
                self.fault = None
            except OSError as error:
                self.fault = f"{_LIMITS[error.errno]} is too low" if error.errno in _LIMITS else str(error)
        if added:
            self._listeners.on_watched(added)

    def close(self) -> None:
        self._is_closed = True

    def _add(self, inotify: INotify, folder: str, added: set[str]) -> str | None:
        """Returns the name under which it was watched before, if any."""
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            number = self._numbers[folder] = inotify.add_watch(folder, _MASK)
            old_name = self._folders.get(number)
            self._folders[number] = folder
            added.add(folder)
            return old_name
        return None

    def _listen(self, inotify: INotify) -> None:
        while not self._is_closed:
            events = inotify.read(_CLOSING_MS)
            deadline = time.monotonic() + LONGEST_MS / 1000
            while events and time.monotonic() < deadline and (more := inotify.read(QUIET_MS, QUIET_MS // 10)):
                events += more
            with self._lock:
                changes = {change for event in events if (change := self._understand(event))}
                # The kernel's queue ran over, so even a folder's end may have been lost.
                unsure = set(self._numbers) if any(event.mask & flags.Q_OVERFLOW for event in events) else set()
                self._drop(unsure)
            if unsure:
                self.follow(unsure)
            if changes:
                self._listeners.on_changes(changes)
        with self._lock:
            inotify.close()

    def _understand(self, event: Event) -> Change | None:
        if (folder := self._folders.get(event.wd)) is None:
            return None
        if event.mask & flags.IGNORED:
            self._drop({folder})
        elif event.mask & flags.MOVE_SELF:  # Watches move along with their folders.
            self._drop({other for other in self._numbers if f"{other}/".startswith(f"{folder}/")})
        elif event.name:
            return Change(f"{folder}/{event.name}", bool(event.mask & _COMINGS))
        return Change(folder, True)

    def _drop(self, folders: set[str]) -> None:
        for folder in folders:
            number = self._numbers.pop(folder)
            if self._inotify and self._folders.get(number) == folder:
                del self._folders[number]
                with suppress(OSError):  # The watch ended when its folder was deleted.
                    self._inotify.rm_watch(number)
