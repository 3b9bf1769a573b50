"""Writing down a clone's state as git objects. Nothing that the clone's own git goes by is changed."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from beespace.git.errors import GitError
from beespace.git.runner import fields, output_of
from beespace.git.submodules import GITLINK
from beespace.sandbox.remote import repository
from beespace.sandbox.remote.repository import Git
from beespace.sandbox.remote.state import NOTE_FILES, NOTE_FOLDERS, NOTE_NAME, Index, Repository, Stash, State, Unmerged

_ATTEMPTS = 4
_PAUSE_SECONDS = 0.1
_OBJECT_ID = re.compile(rb"\b(?:[0-9a-f]{64}|[0-9a-f]{40})\b")


class _ReadIndex(NamedTuple):
    stamp: tuple[int, ...]
    staged: Index
    # The paths that are tracked though git would ignore them, and the submodules with their commits.
    ignored: list[str]
    submodules: dict[str, str]


class Capturer:
    def __init__(self, clone: Path, *, takes_ignored: bool = False) -> None:
        """A file that has once been taken is followed from then on, whether or not git ignores it."""
        self._clone = clone
        self._takes_ignored = takes_ignored
        self._indexes: dict[Path, _ReadIndex] = {}

    def capture(self) -> State:
        state = State([], [])
        self._add(self._clone, state)
        return state

    def _add(self, root: Path, state: State) -> None:
        """A checkout writes the files before it moves HEAD. Taken halfway, they would pass for the agent's edits."""
        git = repository.at(root)
        for _ in range(_ATTEMPTS):
            head, refs, stashes = _read_refs(git)
            read = self._read_index(git)
            files, inner, left_out = self._write_files_tree(git, read)
            if not (git.git_dir / "index.lock").exists() and read.stamp == _stamp(git):
                break
            time.sleep(_PAUSE_SECONDS)
        notes = dict(_notes(git.git_dir))
        named = git.kinds({found.decode() for text in notes.values() for found in _OBJECT_ID.findall(text)})
        described = Repository(
            path=self._path_of(root),
            is_linked=root != self._clone and repository.common_dir_of(git) == self._clone / ".git",
            head=head,
            refs=refs,
            stashes=stashes,
            files=files,
            index=read.staged,
            notes=notes,
            noted=sorted(object_id for object_id, kind in named.items() if kind == "commit"),
        )
        state.repositories.append(described)
        state.left_out.extend(self._path_of(root / path) for path in left_out)
        for path in inner:
            if os.path.lexists(root / path / ".git"):
                self._add(root / path, state)
            elif any((root / path).iterdir()):
                state.left_out.append(self._path_of(root / path))

    def _path_of(self, place: Path) -> bytes:
        return b"" if place == self._clone else os.fsencode(place.relative_to(self._clone))

    def _read_index(self, git: Git) -> _ReadIndex:
        stamp = _stamp(git)
        if git.root in self._indexes and self._indexes[git.root].stamp == stamp:
            return self._indexes[git.root]
        copy = repository.own_folder(git) / "staged"
        copy.parent.mkdir(exist_ok=True)
        copy.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copy2(git.git_dir / "index", copy)
        # To write an index, git may read a file again. That needs no filter here, as only the entries count.
        staged = repository.for_files(git).having({"GIT_INDEX_FILE": str(copy)})
        entries = list(git.having({"GIT_INDEX_FILE": str(copy)}).entries())
        unmerged = [entry for entry in entries if entry.stage]
        ignored = fields(staged.output("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"))
        staged.update_index("--force-remove", "--stdin", lines={entry.path for entry in unmerged})
        index = Index(
            tree=staged.output("write-tree", "--missing-ok"),
            unmerged=[
                msgspec.convert({**entry._asdict(), "path": os.fsencode(entry.path)}, Unmerged) for entry in unmerged
            ],
            assumed=[os.fsencode(entry.path) for entry in entries if entry.tag.islower()],
            skipped=[os.fsencode(entry.path) for entry in entries if entry.tag in "Ss"],
        )
        submodules = {entry.path: entry.object_id for entry in entries if entry.mode == GITLINK}
        self._indexes[git.root] = _ReadIndex(stamp, index, ignored, submodules)
        return self._indexes[git.root]

    def _write_files_tree(self, git: Git, read: _ReadIndex) -> tuple[str, list[str], list[str]]:
        """The tree, the paths of its gitlinks, and the paths that git could not add."""
        files = repository.for_files(git)
        if not (files.git_dir / "index").exists():  # Where a disk ignores case, names stay as the index spells them.
            files.output("read-tree", read.staged.tree)
        _set_gitlinks(files, {path: commit for path, commit in read.submodules.items() if _is_folder(git.root / path)})
        ignored_files = [path for path in read.ignored if _is_file(git.root / path)]
        files.update_index("--add", "--replace", "--stdin", lines=ignored_files)
        added = files.run("add", "--all", "--ignore-errors", *(["--force"] if self._takes_ignored else []))
        left_out = []
        if added.returncode == 1:
            not_added = fields(files.output("ls-files", "-z", "--others", "--modified", "--exclude-standard"))
            # A repository with no commit has no id for its gitlink, and any will do.
            without_commit = [path.rstrip("/") for path in not_added if path.endswith("/")]
            _set_gitlinks(files, dict.fromkeys(without_commit, "1" * len(read.staged.tree)))
            left_out = [path for path in not_added if _is_file(git.root / path)]
        else:
            output_of(added)
        try:
            tree = files.output("write-tree")
        except GitError:  # `git gc --prune=now` deletes the blobs that only this index names.
            files.output("add", "--renormalize", ".")
            tree = files.output("write-tree")
        return tree, files.gitlinks(), left_out


def _read_refs(git: Git) -> tuple[str, dict[str, str], list[Stash]]:
    symbolic = git.run("symbolic-ref", "--quiet", "HEAD")
    head = git.output("rev-parse", "--verify", "HEAD") if symbolic.returncode else output_of(symbolic)
    refs = git.refs("refs/heads", "refs/remotes", "refs/stash")
    stashes = []
    if refs.pop("refs/stash", None):
        for line in reversed(git.output("log", "--walk-reflogs", "--format=%H %gs", "refs/stash", "--").split("\n")):
            commit, _, message = line.partition(" ")
            stashes.append(Stash(commit, os.fsencode(message)))
    return head, refs, stashes


def _notes(git_dir: Path) -> Iterator[tuple[str, bytes]]:
    in_folders = [f"{folder}/{file.name}" for folder in NOTE_FOLDERS for file in (git_dir / folder).glob("*")]
    for name in (*NOTE_FILES, *in_folders):
        if re.match(NOTE_NAME, name):
            with suppress(FileNotFoundError, IsADirectoryError):
                yield name, (git_dir / name).read_bytes()


def _set_gitlinks(files: Git, commits: dict[str, str]) -> None:
    files.update_index("--index-info", lines=(f"{GITLINK} {commit}\t{path}" for path, commit in commits.items()))


def _stamp(git: Git) -> tuple[int, ...]:
    try:
        facts = (git.git_dir / "index").stat()
    except FileNotFoundError:
        return ()
    return facts.st_ino, facts.st_size, facts.st_ctime_ns


def _is_folder(path: Path) -> bool:
    return path.is_dir() and path.resolve() == path


def _is_file(path: Path) -> bool:
    """A file or a link, with no link on the way to it."""
    return (path.is_symlink() or path.is_file()) and _is_folder(path.parent)
