"""Reading a workspace with git: directly or, where its repository can't be trusted, in a sandbox."""

import os
from collections.abc import Mapping
from typing import Protocol

from beespace import git
from beespace.client.credentials import Agent
from beespace.sandbox import backends
from beespace.worker.snapshots import leftovers, nested, reading, unchanged
from beespace.worker.snapshots.catalogue import Snapshot
from beespace.worker.snapshots.confined import ConfinedReader
from beespace.worker.snapshots.exact_files import Entries, Hints
from beespace.worker.snapshots.leftovers import Leftovers
from beespace.worker.snapshots.reading import Reading
from beespace.worker.snapshots.store import Store, head_refs_of


class WorkspaceReader(Protocol):
    def checkout(self) -> git.Checkout:
        """Where the workspace's repository is."""

    def read(self, store: Store, last: Snapshot | None, hints: Hints) -> Reading:
        """Bring the workspace's state into the store, which has all that `last` holds."""

    def is_surely_as(self, store: Store, last: Snapshot, unchanged_files: Mapping[str, Entries]) -> bool:
        """Whether a quick look shows that `read` would give what `last` holds."""

    def aside(self, store: Store) -> list[str]:
        """Bring the commits of a task's other branches and of its stashes into the store."""

    def with_staged(self, store: Store, tree: str) -> str:
        """Bring into the store the given tree, with each file that is staged in its staged version."""

    def ignored(self) -> list[str]:
        """What git ignores there. A folder stands for all that is in it."""

    def all_ignored(self) -> list[str]:
        """What git ignores there and in its submodules."""

    def nested_work(self) -> dict[str, str]:
        """By path, why each repository inside the workspace would lose work with it."""

    def leftovers(self) -> Leftovers:
        """What a task's clone has beside the state that `read` gives. Nothing is brought into the store."""


def of(agent: Agent) -> WorkspaceReader:
    backend = backends.of(agent)
    return ConfinedReader(agent, backend) if backend.confines else _DirectReader(agent)


class _DirectReader:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def checkout(self) -> git.Checkout:
        return git.checkout(self._agent.root)

    def read(self, store: Store, last: Snapshot | None, hints: Hints) -> Reading:
        root = self._agent.root

        def bring(parents: list[str]) -> None:
            for position, parent in enumerate(parents):
                store.bring(root, parent, f"{head_refs_of(self._agent.id)}{position}")

        # A git that outlived a killed worker may still write to the index that it was given.
        index = store.path / f"index-{os.urandom(8).hex()}"
        content = reading.read(root, index, bring, hints)
        if last is None or last.tree != content.tree:
            store.complete(root, content.tree, content.parents[0] if content.parents else None)
        return content

    def is_surely_as(self, store: Store, last: Snapshot, unchanged_files: Mapping[str, Entries]) -> bool:
        return unchanged.is_as(self._agent.root, store, last, unchanged_files)

    def aside(self, store: Store) -> list[str]:
        commits = reading.aside(self._agent.root)
        for commit in commits:
            store.bring(self._agent.root, commit, f"refs/imported/tasks/{self._agent.task_id}/aside")
        return commits

    def with_staged(self, store: Store, tree: str) -> str:
        staged_tree = store.tree_with(tree, reading.staged(self._agent.root))
        if staged_tree != tree:
            store.complete(self._agent.root, staged_tree, tree)
        return staged_tree

    def ignored(self) -> list[str]:
        return reading.ignored(self._agent.root)

    def all_ignored(self) -> list[str]:
        return [*self.ignored(), *reading.ignored_in_submodules(self._agent.root)]

    def nested_work(self) -> dict[str, str]:
        return nested.unsaved_work(self._agent.root)

    def leftovers(self) -> Leftovers:
        return leftovers.read(self._agent.root)
