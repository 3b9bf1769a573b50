"""Hearing of changes in a repo's workspaces, without watching what git ignores."""

import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from beespace import platforms
from beespace.client import worktrees
from beespace.client.credentials import Agent
from beespace.watches import Change, Listeners, Watches
from beespace.worker.snapshots import readers

SystemWatches: Callable[[Listeners], Watches]
if platforms.is_linux():
    from beespace.watches.folders import FolderWatches

    SystemWatches = FolderWatches
else:
    from beespace.watches.trees import TreeWatches

    SystemWatches = TreeWatches

__all__ = ["Heard", "Layout", "SystemWatches", "Watcher", "survey"]

log = logging.getLogger(__name__)

_STATE_FILES = ("HEAD", "index", "MERGE_HEAD", "rebase-merge", "rebase-apply", "exclude", "tables.list")
# In the common folder and in its `info`: they bear on which branch is the base, and on how trials merge.
_REPOSITORY_FILES = ("packed-refs", "config", "attributes")


class Layout(NamedTuple):
    """What to watch for one workspace."""

    root: str
    folders: frozenset[str]
    ignored: frozenset[str]
    # Where its HEAD and index are kept, and where its clone's branches are.
    state: frozenset[str]
    refs: frozenset[str]
    common_dir: str
    # Its `.beads` folders, ignored or not, relative to the root.
    beads_folders: tuple[str, ...] = ()


class Heard(NamedTuple):
    """What changed: in which workspaces, and whether any of the repo's refs did."""

    workspaces: set[str]
    # The workspaces in which files came or went, so that their layout may differ.
    reshaped: set[str]
    refs: bool


def survey(agent: Agent) -> Layout:
    root = agent.root
    reader = readers.of(agent)
    place = reader.checkout()
    ignored = {f"{root}/{path}" for path in reader.ignored()}
    state_folders = (place.git_dir, place.git_dir / "logs", place.git_dir / "reftable", place.common_dir / "info")
    state = [str(folder) for folder in state_folders if folder.is_dir()]
    refs = [str(place.common_dir)]
    for name in ("refs", "reftable"):
        refs += _folders(str(place.common_dir / name), set())
    folders = frozenset(_folders(str(root), ignored))
    beads_folders = sorted(os.path.relpath(path, root) for path in (*folders, *ignored) if path.endswith("/.beads"))
    return Layout(
        str(root),
        folders,
        frozenset(ignored),
        frozenset(state),
        frozenset(refs),
        str(place.common_dir),
        tuple(beads_folders),
    )


class Watcher:
    """One set of watches for all of a repo's workspaces: a user may have only so many sets."""

    def __init__(
        self, on_change: Callable[[Heard], None], watches: Callable[[Listeners], Watches] = SystemWatches
    ) -> None:
        self._on_change = on_change
        self._layouts: dict[str, Layout] = {}
        self._watches = watches(Listeners(self._sort, self._catch_up))

    @property
    def has_failed(self) -> bool:
        return self._watches.fault is not None

    def follow(self, layouts: dict[str, Layout]) -> None:
        """Watch these, by their workspaces' keys."""
        self._layouts = layouts
        earlier_fault = self._watches.fault
        self._watches.follow(set[str]().union(*map(self._to_watch, layouts.values())))
        if self._watches.fault not in (None, earlier_fault):
            log.warning("Cannot watch for changes, so looking every few seconds instead: %s", self._watches.fault)

    def close(self) -> None:
        self._watches.close()

    def _to_watch(self, layout: Layout) -> frozenset[str]:
        if self._watches.covers_trees:
            return frozenset([layout.root, layout.common_dir])
        return layout.folders | layout.state | layout.refs

    def _catch_up(self, folders: set[str]) -> None:
        unheard = {key for key, layout in self._layouts.items() if not self._to_watch(layout).isdisjoint(folders)}
        self._on_change(Heard(unheard, unheard, refs=True))

    def _sort(self, changes: set[Change]) -> None:
        workspaces = set()
        reshaped = set()
        refs = False
        for path, came_or_went in changes:
            folder, name = os.path.split(path)
            for key, layout in self._layouts.items():
                in_tree = (
                    (folder in layout.folders or path == layout.root) and path not in layout.ignored and name != ".git"
                )
                is_ref = folder in layout.refs and not name.endswith(".lock")
                if folder in (layout.common_dir, f"{layout.common_dir}/info"):
                    is_ref = name in _REPOSITORY_FILES
                refs = refs or is_ref
                # A branch with a slash in its name makes a folder.
                if in_tree or (folder in layout.state and name in _STATE_FILES) or (is_ref and os.path.isdir(path)):
                    workspaces.add(key)
                    if came_or_went or name in (".gitignore", "exclude"):
                        reshaped.add(key)
        self._on_change(Heard(workspaces, reshaped, refs))


def _folders(folder: str, ignored: set[str]) -> Iterator[str]:
    for parent, names, files in os.walk(folder):
        if ".git" in files and parent != folder and worktrees.is_linked_at(Path(parent)):
            names.clear()  # A worktree within this one has watches of its own.
            continue
        yield parent
        names[:] = [name for name in names if name != ".git" and f"{parent}/{name}" not in ignored]
