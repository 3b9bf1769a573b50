"""Hearing of changes in a repo's workspaces, without watching what git ignores."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import watchfiles

from beespace.client import git
from beespace.client.credentials import Agent
from beespace.snapshots import confined, reading

log = logging.getLogger(__name__)

# macOS watches a whole tree at the price of one folder. Linux pays for each folder, so there they are named one by one.
_WHOLE_TREES = sys.platform == "darwin"
_STATE_FILES = ("HEAD", "index", "MERGE_HEAD", "rebase-merge", "rebase-apply", "exclude")


class Layout(NamedTuple):
    """What to watch for one workspace."""

    root: str
    folders: frozenset[str]
    ignored: frozenset[str]
    # Where its HEAD and index are kept, and where its clone's branches are.
    state: frozenset[str]
    refs: frozenset[str]
    common_dir: str


class Heard(NamedTuple):
    workspaces: set[str]
    # Those of them in which files came or went, so that their layout may differ.
    reshaped: set[str]
    refs: bool


def survey(agent: Agent) -> Layout:
    root = agent.root
    place = git.Checkout(root, root / ".git", root / ".git") if agent.in_pod else git.checkout(root)
    ignored = {f"{root}/{path}" for path in (confined.ignored(agent) if agent.in_pod else reading.ignored(root))}
    state = [
        str(folder) for folder in (place.git_dir, place.git_dir / "logs", place.common_dir / "info") if folder.is_dir()
    ]
    refs = [str(place.common_dir), *_folders(str(place.common_dir / "refs"), set())]
    return Layout(
        str(root),
        frozenset(_folders(str(root), ignored)),
        frozenset(ignored),
        frozenset(state),
        frozenset(refs),
        str(place.common_dir),
    )


class Watcher:
    """One set of watches for all of a repo's workspaces: a user may have only so many sets."""

    def __init__(self, on_change: Callable[[Heard], None]) -> None:
        self.has_failed = False
        self._on_change = on_change
        self._layouts: dict[str, Layout] = {}
        self._watched: set[str] = set()
        self._stops: list[threading.Event] = []
        self._lock = threading.Lock()

    def follow(self, layouts: dict[str, Layout]) -> None:
        """Watch these, by their workspaces' keys."""
        self._layouts = layouts
        paths = {
            key: {layout.root, layout.common_dir} if _WHOLE_TREES else layout.folders | layout.state | layout.refs
            for key, layout in layouts.items()
        }
        unwatched = {key for key, own in paths.items() if not own <= self._watched}
        if unwatched:
            self._watched = set().union(*paths.values())
            with self._lock:
                self._stops.append(stop := threading.Event())
            threading.Thread(
                target=self._watch, args=(set(self._watched), unwatched, stop), name="watcher", daemon=True
            ).start()

    def close(self) -> None:
        for stop in self._stops:
            stop.set()

    def _watch(self, paths: set[str], unwatched: set[str], stop: threading.Event) -> None:
        try:
            for changes in watchfiles.watch(
                *filter(os.path.isdir, paths),
                watch_filter=None,
                recursive=_WHOLE_TREES,
                debounce=400,
                step=100,
                rust_timeout=1000,
                yield_on_timeout=True,
                stop_event=stop,
                ignore_permission_denied=True,
            ):
                if unwatched:
                    self._take_over(stop)
                    # What changed there before the watches stood has not been heard.
                    self._on_change(Heard(unwatched, unwatched, refs=True))
                    unwatched = set()
                if changes:
                    self._on_change(self._sort(changes))
        except Exception as error:
            self._watched = set()
            if isinstance(error, FileNotFoundError):  # A folder went while the watches were being set.
                self._on_change(Heard(set(self._layouts), set(self._layouts), refs=True))
            elif not self.has_failed:
                self.has_failed = True
                log.warning("Cannot watch for changes, so looking every few seconds instead: %s", error)

    def _take_over(self, stop: threading.Event) -> None:
        """Only now do earlier watches end, so that nothing falls between them."""
        self.has_failed = False
        with self._lock:
            while stop in self._stops[1:]:
                self._stops.pop(0).set()

    def _sort(self, changes: set[tuple[watchfiles.Change, str]]) -> Heard:
        workspaces, reshaped, refs = set(), set(), False
        for change, path in changes:
            folder, name = os.path.split(path)
            if change == watchfiles.Change.deleted and not _WHOLE_TREES:
                self._watched.discard(path)  # Its watch is gone, even if a folder of that name comes back.
            for key, layout in self._layouts.items():
                in_tree = (
                    (folder in layout.folders or path == layout.root) and path not in layout.ignored and name != ".git"
                )
                if in_tree or (folder in layout.state and name in _STATE_FILES):
                    workspaces.add(key)
                    if change != watchfiles.Change.modified or name in (".gitignore", "exclude"):
                        reshaped.add(key)
                if folder in layout.refs and not name.endswith(".lock"):
                    refs = refs or folder != layout.common_dir or name == "packed-refs"
        return Heard(workspaces, reshaped, refs)


def _folders(folder: str, ignored: set[str]) -> Iterator[str]:
    for parent, names, _ in os.walk(folder):
        yield parent
        names[:] = [name for name in names if name != ".git" and f"{parent}/{name}" not in ignored]
