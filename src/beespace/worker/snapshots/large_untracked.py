"""Sparing a snapshot the reading of large untracked files that have not changed since the last one.

git's index spares it that for tracked files. For these, a record in the home says what a snapshot holds of each, and
how the file looked just before it was read.
"""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from beespace import home
from beespace.client.credentials import Agent
from beespace.git.conversions import LFS
from beespace.git.runner import BACKGROUND, fields
from beespace.sandbox import backends
from beespace.worker.snapshots import user_settings
from beespace.worker.snapshots.catalogue import Snapshot
from beespace.worker.snapshots.exact_files import Entries
from beespace.worker.snapshots.store import Store

_SMALLEST_BYTES = 100_000
# Less than this is read in the time that it takes to ask git about the files.
_LEAST_BYTES_IN_ALL = 5_000_000
_MOST_FILES = 1000
# A file system may count time in steps this long, so a newer file could change again and look the same.
_SETTLING_SECONDS = 2


class HeldFile(NamedTuple):
    """A large uncommitted file as a snapshot has it."""

    entries: Entries
    # How many lines it adds to that snapshot's HEAD.
    lines: int
    # How it looked before it was read. None if that is not known, or would not tell of a change.
    stamp: str | None


class LargeFiles(NamedTuple):
    """By path: what the last snapshot holds, and how those files look now."""

    held: Mapping[str, HeldFile]
    stamps: Mapping[str, str]

    def unchanged(self) -> dict[str, HeldFile]:
        return {path: self.held[path] for path, stamp in self.stamps.items() if stamp == self.held[path].stamp}


def look(store: Store, agent: Agent, last: Snapshot | None) -> LargeFiles:
    """Call this before the workspace is read. A record counts only for the very commit that it was made for."""
    record = home.read_json(_record_file(agent))
    if not (last and record and record["commit"] == last.commit):
        return LargeFiles({}, {})
    held = {path: HeldFile(Entries(*entries), *rest) for path, (entries, *rest) in record["files"].items()}
    return LargeFiles(held, _stamps(store, agent.root, held))


def confirm(agent: Agent, last: Snapshot, before: LargeFiles) -> None:
    """The workspace was found to be as the last snapshot has it."""
    files = {path: file._replace(stamp=before.stamps.get(path)) for path, file in before.held.items()}
    if files != before.held:
        _write_record(agent, last, files)


def remember(store: Store, agent: Agent, snapshot: Snapshot, added: Mapping[str, int], before: LargeFiles) -> None:
    """`added` has the lines of each of the new snapshot's uncommitted files."""
    if backends.of(agent).confines or not (paths := _largest(agent.root, added)):
        return
    head = snapshot.head or store.empty_tree()
    stored = store.differences(head, snapshot.tree)
    exact = {}
    if snapshot.exact_tree and snapshot.exact_tree != snapshot.tree:
        exact = store.differences(snapshot.tree, snapshot.exact_tree)
    files = {}
    for path in stored.keys() & paths:
        _, entry = stored[path]
        _, exact_entry = exact.get(path, stored[path])
        if entry.startswith("100"):  # The snapshot may hold a deletion where there is a file that git ignores.
            files[path] = HeldFile(Entries(entry, exact_entry), added[path], before.stamps.get(path))
    _write_record(agent, snapshot, files)


def _largest(root: Path, paths: Collection[str]) -> list[str]:
    sizes = {}
    for path in paths:
        with suppress(OSError):
            if (size := os.lstat(f"{root}/{path}").st_size) >= _SMALLEST_BYTES:
                sizes[path] = size
    if sum(sizes.values()) < _LEAST_BYTES_IN_ALL:
        return []
    return sorted(sizes, key=lambda path: -sizes[path])[:_MOST_FILES]


def _stamps(store: Store, root: Path, paths: Collection[str]) -> dict[str, str]:
    """For those that are untracked and not ignored: all that decides which blob git makes of the file."""
    listed = fields(BACKGROUND.output(root, "ls-files", "-z", "--others", "--exclude-standard"))
    untracked = [path for path in listed if path in paths]
    attributes = _attributes(root, untracked)
    settings_changed_at = user_settings.changed_at(store)
    settled_before = time.time() - _SETTLING_SECONDS
    stamps = {}
    for path in untracked:
        if attributes[path].get("filter", LFS) != LFS:  # Another filter's script or key may change at any time.
            continue
        with suppress(OSError):
            facts = (root / path).lstat()
            if stat.S_ISREG(facts.st_mode) and facts.st_ctime < settled_before:
                on_disk = (facts.st_ino, facts.st_mode, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
                stamps[path] = repr((on_disk, sorted(attributes[path].items()), settings_changed_at))
    return stamps


def _attributes(root: Path, paths: Collection[str]) -> defaultdict[str, dict[str, str]]:
    attributes: defaultdict[str, dict[str, str]] = defaultdict(dict)
    if paths:
        asked = os.fsencode("".join(f"{path}\0" for path in paths))
        listed = fields(BACKGROUND.output(root, "check-attr", "--all", "--stdin", "-z", stdin=asked))
        for path, name, value in zip(listed[::3], listed[1::3], listed[2::3], strict=True):
            attributes[path][name] = value
    return attributes


def _write_record(agent: Agent, snapshot: Snapshot, files: Mapping[str, HeldFile]) -> None:
    with suppress(OSError):  # Without it, the files are only read again.
        home.write_json(_record_file(agent), {"commit": snapshot.commit, "files": files})


def _record_file(agent: Agent) -> Path:
    return home.path("known", f"{agent.id}-large-files.json")
