"""The snapshots that a store holds. Each is a ref, `refs/snapshots/AGENT/TIME`, to a commit on the workspace's HEAD."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from beespace.snapshots.store import Store

PREFIX = "refs/snapshots/"
# Set beside a snapshot that is the last to hold some work. Its name ends with how many lines that was.
KEPT = "refs/kept/"


class Snapshot(NamedTuple):
    agent_id: str
    # In microseconds. It is also the id that users see, so that stays when a purge rewrites the commit.
    taken_at: int
    commit: str
    tree: str
    parents: list[str]
    alias: str
    branch: str | None
    # How much of it is uncommitted.
    files: int
    lines: int
    # What it could not hold, and why.
    omitted: dict[str, str]
    # In the middle of a rebase, or of a merge that has conflicts.
    is_unsettled: bool

    @property
    def id(self) -> str:
        return f"s{self.taken_at // 1000:x}"

    @property
    def ref(self) -> str:
        return f"{PREFIX}{self.agent_id}/{self.taken_at}"

    @property
    def head(self) -> str | None:
        return self.parents[0] if self.parents else None

    def notes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("alias", "branch", "files", "lines", "omitted", "is_unsettled")}


def listing(store: Store, agent_id: str = "", most: int = 0) -> list[Snapshot]:
    """Newest first."""
    shape = "--format=%(refname:lstrip=2)%00%(objectname)%00%(tree)%00%(parent)%00%(subject)"
    found = []
    for line in store.git("for-each-ref", shape, "--sort=-refname", f"--count={most}", PREFIX + agent_id).splitlines():
        name, commit, tree, parents, notes = line.split("\0")
        owner, _, taken_at = name.partition("/")
        found.append(Snapshot(owner, int(taken_at), commit, tree, parents.split(), **json.loads(notes)))
    return sorted(found, key=lambda snapshot: -snapshot.taken_at)


def save(store: Store, snapshot: Snapshot) -> Snapshot:
    commit = store.commit(snapshot.tree, snapshot.parents, json.dumps(snapshot.notes()))
    store.git("update-ref", snapshot.ref, commit)
    return snapshot._replace(commit=commit)


def keep(store: Store, snapshot: Snapshot, lost_lines: int) -> None:
    store.git("update-ref", f"{KEPT}{snapshot.agent_id}/{snapshot.taken_at}-{lost_lines}", store.empty_tree())


def kept(store: Store) -> dict[str, int]:
    """By their refs, the snapshots after which work vanished, with how many lines of it."""
    marks = (name.removeprefix(KEPT).rpartition("-") for name in store.refs(KEPT))
    return {PREFIX + name: int(lines) for name, _, lines in marks}


def remove(store: Store, snapshots: Sequence[Snapshot]) -> None:
    refs = {snapshot.ref for snapshot in snapshots}
    marks = [f"{KEPT}{ref.removeprefix(PREFIX)}-{lines}" for ref, lines in kept(store).items() if ref in refs]
    store.delete_refs([*refs, *marks])
