"""macOS watches a whole tree at the price of one folder."""

import os
import threading
import time

import watchfiles

from beespace.watches import LONGEST_MS, QUIET_MS, Change, Listeners

# macOS drops events when they come too fast, and watchfiles does not pass on the event that says so. So the trees count
# as newly watched after a flood of changes in them, and now and then for a flood elsewhere on the disk.
FLOOD_CHANGES = 200
LONGEST_TRUST_SECONDS = 120


class TreeWatches:
    covers_trees = True

    def __init__(self, listeners: Listeners) -> None:
        self.fault: str | None = None
        self._listeners = listeners
        self._watched: set[str] = set()
        self._stop = threading.Event()

    def follow(self, folders: set[str]) -> None:
        if (present := set(filter(os.path.isdir, folders))) != self._watched:
            self.close()
            self._watched = present
            self._stop = threading.Event()
            threading.Thread(target=self._watch, args=(present, self._stop), name="watcher", daemon=True).start()

    def close(self) -> None:
        self._stop.set()

    def _watch(self, folders: set[str], stop: threading.Event) -> None:
        try:
            watching = watchfiles.watch(
                *folders,
                watch_filter=None,
                stop_event=stop,
                ignore_permission_denied=True,
                debounce=LONGEST_MS,
                step=QUIET_MS,
                rust_timeout=1000,
                yield_on_timeout=True,
            )
            trusted_until = 0.0
            changes_since_quiet = 0
            for changes in watching:
                flood_has_ended = not changes and changes_since_quiet >= FLOOD_CHANGES
                changes_since_quiet = changes_since_quiet + len(changes) if changes else 0
                if flood_has_ended or time.monotonic() >= trusted_until:
                    trusted_until = time.monotonic() + LONGEST_TRUST_SECONDS
                    self.fault = None
                    self._listeners.on_watched(folders)
                if changes:
                    modified = watchfiles.Change.modified
                    self._listeners.on_changes({Change(path, kind != modified) for kind, path in changes})
        except Exception as error:
            self.fault = str(error)
            self._watched = set()
