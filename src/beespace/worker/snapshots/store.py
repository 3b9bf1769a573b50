"""A repo's private bare store. It owns its objects, so nothing that happens to a clone can take them away."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from beespace import git, home
from beespace.git import histories, packs
from beespace.git.errors import Unreachable
from beespace.git.runner import (
    BACKGROUND,
    COPYING,
    FETCHING_LAZILY,
    IMPORT_SECONDS,
    ONLY_WHAT_IS_NAMED,
    SECONDS,
    Runner,
    complaint_of,
    fields,
    output_of,
)

_CONFIG = """
[core]
fsync = loose-object,reference
fsyncMethod = batch
logAllRefUpdates = false
[merge]
conflictStyle = merge
"""
# Each task has refs of its own, and they are deleted through other `Store` objects than the one that brought them.
_MOST_IMPORTS_REMEMBERED = 4096
# The base as tasks' clones can now fetch it.
SERVED_BASE = "refs/imported/served-base"
MARKER_SIZE = 41
# Markers this long can't be mistaken for a file's own text.
MARKER_ATTRIBUTE = f"* conflict-marker-size={MARKER_SIZE}\n"


class Store:
    def __init__(self, repo_id: str, folder: str = "repos") -> None:
        self.repo_id = repo_id
        self.path = home.path(folder, f"{repo_id}.git")
        # By ref: the store's generation, and the commit that `bring` put there.
        self._imported: dict[str, tuple[int, str]] = {}

    @classmethod
    def all(cls) -> list["Store"]:
        return [cls(path.stem) for path in sorted(home.path("repos").glob("*.git"))]

    @property
    def lfs(self) -> Path:
        """Where the store keeps the files of Git LFS."""
        return self.path / "lfs"

    @property
    def is_partial(self) -> bool:
        """Whether the store was filled from a partial clone, and so may lack objects."""
        return b"promisor = true" in (self.path / "config").read_bytes()

    def history(self) -> "Store":
        """The store whose objects tasks' clones share. It has only commits, so nobody's uncommitted work."""
        return Store(self.repo_id, "history")

    def git(
        self, *arguments: str, stdin: str = "", variables: Mapping[str, str] | None = None, seconds: float = SECONDS
    ) -> str:
        return output_of(self.run(*arguments, stdin=os.fsencode(stdin), variables=variables, seconds=seconds))

    def run(
        self, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] | None = None, seconds: float = SECONDS
    ) -> subprocess.CompletedProcess[bytes]:
        # Named outright: git can be set to refuse a bare repository that it merely finds.
        return BACKGROUND.run(
            self.path, f"--git-dir={self.path}", *arguments, stdin=stdin, variables=variables, seconds=seconds
        )

    @contextmanager
    def in_use(self, *, alone: bool = False) -> Iterator[int]:
        """Pruning needs the store to itself: to git, a snapshot that is being made looks like rubbish.

        Gives the lock's descriptor, for `tidy`.
        """
        with home.open_private(home.path("locks", f"{self.repo_id}-store")) as stream:
            fcntl.flock(stream, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            yield stream.fileno()

    def tidy(self, lock: int, *arguments: str) -> None:
        """Run a git that needs the store to itself. The lock lasts until git ends, even if this process dies."""
        output_of(BACKGROUND.run(self.path, f"--git-dir={self.path}", *arguments, seconds=IMPORT_SECONDS, locks=[lock]))

    def create(self, like: Path) -> None:
        if self.path.exists():
            return
        with home.locked(f"{self.repo_id}-import"):
            if not self.path.exists():
                self._imported.clear()
                self.path.parent.mkdir(0o700, exist_ok=True)
                draft = self.path.with_suffix(".new")
                shutil.rmtree(draft, ignore_errors=True)
                _lay_out(draft, like)
                draft.rename(self.path)

    def lay_out_again(self, like: Path) -> None:
        """Replace the files that make it a repository. Its objects and refs stay."""
        for name in ("HEAD", "config", "info/attributes", "user-settings"):
            (self.path / name).unlink(missing_ok=True)
        _lay_out(self.path, like)

    def note_if_partial(self) -> None:
        """A config that was cut short can still be valid. Objects that were never there would then pass for lost."""
        if any(self.path.glob("objects/pack/*.promisor")):
            self.git("config", "remote.none.promisor", "true")

    def size(self) -> int:
        """The bytes that the store takes on disk, history included."""
        size = 0
        for folder, _, names in os.walk(self.path):
            for name in names:
                with suppress(FileNotFoundError):
                    size += os.lstat(f"{folder}/{name}").st_size
        return size

    def generation(self) -> int:
        """A number that changes whenever objects are pruned. Anything cached about objects is keyed by it."""
        marker = self.path / "pruned"
        return marker.stat().st_mtime_ns if marker.exists() else 0

    def has(self, commit: str) -> bool:
        return self.run("cat-file", "-e", commit).returncode == 0

    def bring(self, source: Path, commit: str, ref: str) -> None:
        """Copy a commit and its history from a checkout, and keep it under a ref."""
        imported = (self.generation(), commit)
        if self._imported.get(ref) == imported:
            return
        with home.locked(f"{self.repo_id}-import"):
            if not self._keep_if_here(commit, ref):
                if not self.has(commit) or (self.path / "shallow").exists():
                    histories.copy(_runner_in(source), self.run, commit, set(self.refs("refs/imported").values()))
                if self.is_partial:
                    self.complete(source, commit)
                self.git("update-ref", ref, commit)
        if len(self._imported) >= _MOST_IMPORTS_REMEMBERED:
            self._imported.clear()
        self._imported[ref] = imported

    def _keep_if_here(self, commit: str, ref: str) -> bool:
        """Most commits are here already, and then one command does it. `^{object}` fails for one that is not."""
        if (self.path / "shallow").exists() or self.is_partial:
            return False
        return self.run("update-ref", ref, f"{commit}^{{object}}").returncode == 0

    def complete(self, source: Path, tree: str, known: str | None = None) -> None:
        """Copy what a tree needs and only `source` has. `known` is a commit whose files need no look."""
        revisions = [f"{tree}^{{tree}}"]
        if self.is_partial:
            revisions = [tree, "--no-walk"]
        elif known:
            revisions.append(f"^{known}^{{tree}}")
        listed = self.git("rev-list", "--objects", "--missing=print", "--quiet", *revisions)
        if missing := listed.replace("?", "").split():
            pack = packs.of_what_is_there(_runner_in(source), missing)
            output_of(self.run("unpack-objects", stdin=pack, seconds=IMPORT_SECONDS))
            if not self.is_partial:
                self.git("rev-list", "--objects", "--quiet", *revisions)  # It fails if `source` lacked any too.

    def download(self, source: Path, commit: str, seconds: float = IMPORT_SECONDS) -> None:
        """Get from a partial clone's remote the files in which a commit differs from what that clone has out."""
        if self.is_partial:
            variables = FETCHING_LAZILY | {
                "GIT_OBJECT_DIRECTORY": str(self.path / "objects"),
                "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(git.checkout(source).common_dir / "objects"),
            }
            done = BACKGROUND.run(
                source, "diff", "--shortstat", "HEAD", commit, "--", variables=variables, seconds=seconds
            )
            if done.returncode:
                raise Unreachable(f"This partial clone can't fetch the files of {commit[:10]}: {complaint_of(done)}")
            self.complete(source, commit)

    def deliver(self, repository: Path, commit: str) -> None:
        """Copy a commit and its history to a checkout, with no ref."""
        COPYING.output(repository, "fetch", *ONLY_WHAT_IS_NAMED, "--", str(self.path), commit)

    def unpack(self, pack: bytes) -> None:
        """Take in a stranger's objects. git refuses any that is malformed, such as a path that leads out."""
        output_of(self.run("unpack-objects", "-q", "--strict", stdin=pack))

    def forget(self, refs: list[str]) -> None:
        """Undo `bring`."""
        self.delete_refs(refs)
        for ref in refs:
            self._imported.pop(ref, None)

    def stop_remembering(self, prefix: str) -> None:
        """Nothing more will be brought to the refs that start so. The refs themselves stay."""
        for ref in list(self._imported):
            if ref.startswith(prefix):
                self._imported.pop(ref, None)

    def refs(self, prefix: str) -> dict[str, str]:
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)", prefix).split("\n")
        return dict(line.split(" ") for line in lines if line)

    def given_to(self, task_id: str) -> list[str]:
        """What a task's clone was given: its start, the base and its pull request. All else is the task's own."""
        names = [f"refs/imported/tasks/{task_id}/{name}" for name in ("start", "base", "pull-request")]
        return self.git("for-each-ref", "--format=%(objectname)", *names, SERVED_BASE).split()

    def delete_refs(self, names: list[str]) -> None:
        if names:
            self.git("update-ref", "--stdin", stdin="".join(f"delete {name}\n" for name in names))

    def commit(self, tree: str, parents: list[str], message: str = "") -> str:
        return self.git("commit-tree", "--no-gpg-sign", tree, *(f"-p{parent}" for parent in parents), stdin=message)

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def empty_tree(self) -> str:
        return self.git("mktree")

    def differences(self, before: str, after: str) -> dict[str, tuple[str, str]]:
        """Each path that differs between two trees, with both entries as `MODE ID`. One that is absent is all zeros."""
        listed = fields(self.git("diff-tree", "-r", "-z", "--no-renames", before, after))
        entries = {}
        for facts, path in zip(listed[::2], listed[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = facts.removeprefix(":").split()
            entries[path] = (f"{old_mode} {old_id}", f"{new_mode} {new_id}")
        return entries

    def tree_with(self, tree: str, entries: Mapping[str, str]) -> str:
        """The tree with some paths given other entries, spelt as `differences` spells them."""
        if not entries:
            return tree
        index = self.path / f"index-edited-{os.urandom(4).hex()}"
        variables = {"GIT_INDEX_FILE": str(index)}
        try:
            self.git("read-tree", tree, variables=variables)
            lines = "".join(f"{entry}\t{path}\0" for path, entry in entries.items())
            self.git("update-index", "-z", "--index-info", stdin=lines, variables=variables)
            return self.git("write-tree", "--missing-ok", variables=variables)
        finally:
            index.unlink(missing_ok=True)


def head_refs_of(agent_id: str) -> str:
    """The start of the refs that keep a workspace's HEAD and what it is merging. Each ends in its position."""
    return f"refs/imported/workspaces/{agent_id}-"


def _lay_out(folder: Path, like: Path) -> None:
    kind = BACKGROUND.output(like, "rev-parse", "--show-object-format")
    BACKGROUND.output(like, "init", "--quiet", "--bare", "--template=", f"--object-format={kind}", str(folder))
    with home.open_private(folder / "config") as config:
        config.write(_CONFIG.encode())
    with home.open_private(folder / "info/attributes") as attributes:
        attributes.write(MARKER_ATTRIBUTE.encode())


def _runner_in(repository: Path) -> Runner:
    """git can be set to refuse a bare repository that it merely finds, so a store is named outright."""
    if (repository / ".git").exists():
        return partial(BACKGROUND.run, repository)
    return partial(BACKGROUND.run, repository, f"--git-dir={repository}")
