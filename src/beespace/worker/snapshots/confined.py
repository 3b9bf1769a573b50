"""Reading a pod's workspace. git runs what a repository configures, so it runs in a sandbox of its own.

The program that runs there is `confined_program`. The pod controls what it prints, so all of that is validated.
"""

import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from beespace import git
from beespace.client.credentials import Agent
from beespace.git import conversions, large_files
from beespace.git.errors import GitError
from beespace.sandbox.interface import Backend, Reader, ReaderNeeds
from beespace.worker.snapshots import confined_program
from beespace.worker.snapshots.catalogue import Snapshot
from beespace.worker.snapshots.confined_program import Question, SubmoduleReading
from beespace.worker.snapshots.exact_files import Entries, Hints
from beespace.worker.snapshots.leftovers import Leftovers
from beespace.worker.snapshots.reading import Reading
from beespace.worker.snapshots.store import Store, head_refs_of

_SECONDS = 120
_MOST_BYTES = 500_000_000
_OBJECT_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_FILE_MODES = ("100644 ", "100755 ", "120000 ")
_Shape = TypeVar("_Shape")


class _Output(NamedTuple):
    # One line of JSON.
    answer: bytes
    pack: bytes


class ConfinedReader:
    def __init__(self, agent: Agent, backend: Backend) -> None:
        self._agent = agent
        self._backend = backend
        self._needs = ReaderNeeds(agent.root, Store(agent.repo_id).history().path.resolve())

    def checkout(self) -> git.Checkout:
        root = self._agent.root
        return git.Checkout(root, root / ".git", root / ".git")

    def read(self, store: Store, last: Snapshot | None, hints: Hints) -> Reading:
        agent = self._agent
        known = self._known_commits(store)
        if last:
            known += last.parents
        git_settings = conversions.read(agent.home_checkout(), store.given_to(str(agent.task_id)))
        with tempfile.TemporaryDirectory(prefix="lfs-", dir=store.path.resolve()) as folder:
            lfs_storage = Path(folder)
            needs = self._needs._replace(conversions=git_settings, output=lfs_storage)
            try:
                output = self._ask(needs, "read", [folder, *known], stdin=json.dumps(hints).encode())
            finally:
                large_files.take_in(large_files.held_by(lfs_storage), lfs_storage, store.lfs)
        content = _validated(Reading, output.answer)
        _unpack(store, [content.tree, content.exact_tree, *content.parents], output.pack)
        for position, parent in enumerate(content.parents):
            store.git("update-ref", f"{head_refs_of(agent.id)}{position}", f"{parent}^{{commit}}")
        return content._replace(branch=agent.alias)

    def is_surely_as(self, store: Store, last: Snapshot, unchanged_files: Mapping[str, Entries]) -> bool:
        """No look is quick where it takes a sandbox."""
        return False

    def aside(self, store: Store) -> list[str]:
        output = self._ask(self._needs, "aside", self._known_commits(store))
        commits = _validated(list[str], output.answer)
        _unpack(store, commits, output.pack)
        return commits

    def with_staged(self, store: Store, tree: str) -> str:
        output = self._ask(self._needs, "staged")
        entries = _validated(dict[str, str], output.answer)
        if not all(entry.startswith(_FILE_MODES) and "\0" not in path for path, entry in entries.items()):
            raise GitError("The pod's repository is damaged: it has staged what is no file.")
        _unpack(store, [entry.partition(" ")[2] for entry in entries.values()], output.pack)
        return store.tree_with(tree, entries)

    def submodule(self, path: str) -> tuple[SubmoduleReading, bytes]:
        """The work in a submodule, and a pack of it. Unpack that strictly."""
        output = self._ask(self._needs, "submodule", [path])
        content = _validated(SubmoduleReading, output.answer)
        _require_object_ids([content.tree, *content.parents, *content.aside])
        return content, output.pack

    def ignored(self) -> list[str]:
        return _validated(list[str], self._ask(self._needs, "ignored").answer)

    def all_ignored(self) -> list[str]:
        return _validated(list[str], self._ask(self._needs, "all-ignored").answer)

    def nested_work(self) -> dict[str, str]:
        return _validated(dict[str, str], self._ask(self._needs, "nested").answer)

    def leftovers(self) -> Leftovers:
        leftovers = _validated(Leftovers, self._ask(self._needs, "leftovers").answer)
        _require_object_ids(leftovers.aside)
        return leftovers

    def _known_commits(self, store: Store) -> list[str]:
        """Commits that the store has, and that a pack can therefore leave out."""
        refs = store.refs(f"refs/imported/tasks/{self._agent.task_id}") | store.refs("refs/imported/branches")
        return list(set(refs.values()))

    def _ask(
        self, needs: ReaderNeeds, question: Question, arguments: Sequence[str] = (), stdin: bytes = b""
    ) -> _Output:
        alias = self._agent.alias
        reader = Reader(confined_program.__name__, [question, *arguments], stdin, _SECONDS)
        with tempfile.TemporaryFile() as stdout:
            ending = self._backend.read_clone(needs, reader, stdout)
            if ending.code is None:
                raise GitError(f"git gave no answer in {_SECONDS}s in {alias}'s pod.")
            if ending.code:
                raise GitError(f"{alias}'s pod can't be read: {ending.complaint}")
            if stdout.tell() > _MOST_BYTES:
                raise GitError(
                    f"{alias} has committed over {_MOST_BYTES:,} bytes at once. It must take large files out."
                )
            stdout.seek(0)
            return _Output(answer=stdout.readline(), pack=stdout.read())


def _validated(shape: type[_Shape], answer: bytes) -> _Shape:
    from pydantic import TypeAdapter  # It is slow to load, and most commands read no pod.

    try:
        return TypeAdapter(shape).validate_python(json.loads(answer))
    except ValueError:
        raise GitError("The pod's repository gave an answer that makes no sense.") from None


def _unpack(store: Store, object_ids: list[str], pack: bytes) -> None:
    _require_object_ids(object_ids)
    store.unpack(pack)


def _require_object_ids(texts: list[str]) -> None:
    if not all(map(_OBJECT_ID.fullmatch, texts)):
        raise GitError("The pod's repository is damaged: it names objects that can't be.")
