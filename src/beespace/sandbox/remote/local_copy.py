"""The worker's copy of a remote pod's clone.

A pod's objects are checked, and its state is stored, before any file changes. So the stored state is always whole,
the next pod starts from it, and a copy that a crash left half written is finished before it is read.

All objects are kept in the clone's own git folder, and the repositories inside it borrow them from there.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec

from beespace import home
from beespace.git.errors import GitError
from beespace.sandbox.limits import MEGABYTE, Limits
from beespace.sandbox.remote import piping, placing, repository, sweeping, vetting
from beespace.sandbox.remote.capturing import Capturer
from beespace.sandbox.remote.piping import Sink
from beespace.sandbox.remote.repository import Git
from beespace.sandbox.remote.state import Repository, State

# Given a repository's path, the objects that are wanted and those that are known, it writes their pack to the sink.
Fetch = Callable[[bytes, list[str], list[str], Sink], None]
# Each version of a file comes whole, so one that keeps changing, such as a log, would soon fill the disk.
_SWEEPING_BYTES = 100 * MEGABYTE


class LocalCopy:
    def __init__(self, clone: Path, history: Path) -> None:
        """`history` is the repository whose objects the clone shares."""
        self.clone = clone
        self.history = history
        self.git = Git(clone, clone / ".git")
        self._state_file = repository.own_folder(self.git) / "state"
        # This file is there while the working files may be behind the stored state.
        self._behind_file = self._state_file.with_name("behind")
        # By path, the inner repositories whose objects git has refused. They are not fetched again until they change.
        self._refused: dict[bytes, Repository] = {}
        self._unswept_bytes = 0

    def state(self) -> State:
        """What a new pod starts from. At first that is the clone as it was made, with its ignored `copy` files."""
        with self._locked():
            if not self._state_file.exists():
                state = Capturer(self.clone, takes_ignored=True).capture()
                for inner in state.repositories[1:]:
                    self._take_over_objects(self.git_of(inner))
                    shutil.copyfile(self.git_of(inner).git_dir / "config", self._first_settings_of(inner))
                for described in state.repositories:
                    vetting.require_distinct_names(self.git, described)
                self._store(state)
            return self._stored()

    def git_of(self, described: Repository) -> Git:
        """The repository's own git folder or, until it has one, the clone's."""
        root = self._root_of(described)
        return Git(root, root / ".git") if root.resolve() == root and (root / ".git").is_dir() else self.git

    def take(self, state: State, fetch: Fetch, limits: Limits) -> list[bytes]:
        """Store a pod's state, and bring the files up to it. Returns the paths that are left out."""
        with self._locked():
            stored = self._stored()
            is_behind = self._behind_file.exists()
            state = self._receive(state, stored, fetch, limits)
            if state != stored:
                vetting.require_sound(self.git, state, stored, limits)
                self._behind_file.touch()
                self._store(state)
            if state != stored or is_behind:
                self._place(state, None if is_behind else stored)
            if self._unswept_bytes > _SWEEPING_BYTES:
                self._unswept_bytes = 0
                with suppress(GitError):  # That costs only room.
                    sweeping.delete_unneeded_objects(self.git, state)
        return state.left_out

    def forget_refusals(self) -> None:
        """A repository may have got the rest of its history, which its state does not show."""
        with self._locked():
            self._refused.clear()

    @contextmanager
    def still(self) -> Iterator[None]:
        """While this is held, the files are those of the stored state, and no process changes them."""
        with self._locked():
            if self._behind_file.exists():
                self._place(self._stored(), None)
            yield

    def _receive(self, state: State, stored: State, fetch: Fetch, limits: Limits) -> State:
        """Returns the state as far as it could be had. An inner repository that git refuses holds up no other."""
        known = stored.objects()
        refused: list[bytes] = []
        commits = {commit for described in stored.repositories for commit in described.commits()}
        for described in state.repositories:
            if not (wanted := described.objects() - known) or _lies_in(described.path, *refused):
                continue
            if self._refused.get(described.path) == described:
                refused.append(described.path)
                continue
            if not commits.issuperset(described.commits()):  # The pod may have fetched them from the history.
                known |= set(repository.bare(self.history).refs("refs/heads").values())
            try:
                self._unpack(partial(fetch, described.path, list(wanted), list(known)), limits)
            except GitError:
                if not described.path:
                    raise
                self._refused[described.path] = described
                refused.append(described.path)
        had = [described for described in state.repositories if not _lies_in(described.path, *refused)]
        as_before = [described for described in stored.repositories if _lies_in(described.path, *refused)]
        return State([*had, *as_before], [*state.left_out, *refused])

    def _unpack(self, write_pack: Callable[[Sink], None], limits: Limits) -> None:
        size = 0

        def write_within_limits(spool: Sink) -> None:
            def count(piece: bytes) -> None:
                nonlocal size
                size += len(piece)
                spool(piece)
                vetting.require_room(size, self.clone, limits)

            write_pack(count)

        with piping.spooled(write_within_limits) as pack:
            syncing = ["-c", "core.fsync=loose-object", "-c", "core.fsyncMethod=batch"]
            piping.run_git(self.git, *syncing, "unpack-objects", "-q", "--strict", source=pack)
        self._unswept_bytes += size

    def _place(self, state: State, present: State | None) -> None:
        known = present.by_path() if present else {}
        roots = {self._root_of(described) for described in state.repositories}
        for described in state.repositories:
            root = self._root_of(described)
            if root.resolve() != root:
                raise GitError(f"{root} lies beyond a link.")
            before = known.get(described.path)
            if described.path and (before is None or before.is_linked != described.is_linked):
                self._make_inner(root, described)
                known = {path: each for path, each in known.items() if not _lies_in(path, described.path)}
            git = repository.at(root)
            if present is None:
                _remove_locks(git)
            if known.keys() != state.by_path().keys():
                _remove_inner_repositories(git, but=roots)
            placing.place(git, described, known.get(described.path))
        self._behind_file.unlink()

    def _make_inner(self, root: Path, described: Repository) -> None:
        is_of_other_kind = (root / ".git").is_dir() if described.is_linked else (root / ".git").is_file()
        if is_of_other_kind:
            shutil.rmtree(root)
        if described.is_linked:
            repository.link(root, self.clone)
        else:
            repository.create(root / ".git", described.object_format)
            repository.borrow_objects(Git(root, root / ".git"), self.git.git_dir)
            if self._first_settings_of(described).exists():
                shutil.copyfile(self._first_settings_of(described), root / ".git/config")

    def _first_settings_of(self, inner: Repository) -> Path:
        """A submodule that is emptied and filled again needs them, as they say who commits there."""
        return self._state_file.with_name(f"settings-{hashlib.sha256(inner.path).hexdigest()[:16]}")

    def _take_over_objects(self, inner: Git) -> None:
        repository.borrow_objects(inner, self.git.git_dir)
        objects = inner.git_dir / "objects"
        for file in sorted([*objects.glob("[0-9a-f][0-9a-f]/*"), *objects.glob("pack/*")]):
            target = self.git.git_dir / "objects" / file.relative_to(objects)
            target.parent.mkdir(exist_ok=True)
            if not target.exists():
                target.hardlink_to(file)

    def _root_of(self, described: Repository) -> Path:
        return self.clone / os.fsdecode(described.path)

    def _stored(self) -> State:
        return msgspec.msgpack.decode(self._state_file.read_bytes(), type=State)

    def _store(self, state: State) -> None:
        home.replace(self._state_file, msgspec.msgpack.encode(state))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self.git.git_dir, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _lies_in(path: bytes, *folders: bytes) -> bool:
    return any(path == folder or path.startswith(folder + b"/") for folder in folders)


def _remove_locks(git: Git) -> None:
    """Those of a git that was killed with the worker."""
    for pattern in ("*.lock", "refs/**/*.lock", "beespace/.git/*.lock"):
        for lock in git.git_dir.glob(pattern):
            lock.unlink()


def _remove_inner_repositories(git: Git, *, but: set[Path]) -> None:
    """git would leave one that is gone in the pod. Its folder stays, as a submodule that is not set up has one."""
    for root in (git.root / path for path in repository.for_files(git).gitlinks()):
        if root not in but and root.resolve() == root and (root / ".git").exists():
            shutil.rmtree(root)
            root.mkdir()
