"""A clone's worktrees as git records them, and the note by which each names its agent.

A hook loads this module, so it reads git's files itself. The note lies in a worktree's own git folder: it moves with
the worktree, ends with it, and outlasts `git clean`.
"""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from beespace import home

_NOTE = "beespace.json"
_LINK_PREFIX = "gitdir: "


class Worktree(NamedTuple):
    """A main checkout, or one that `git worktree add` made."""

    root: Path
    git_dir: Path

    @property
    def is_linked(self) -> bool:
        return self.git_dir.parent.name == "worktrees"

    @property
    def common_dir(self) -> Path:
        return common_dir_of(self.git_dir)

    def is_where_git_has_it(self) -> bool:
        """A copy of a worktree, or one that was moved without git, still leads to the git folder of the original."""
        return not self.is_linked or recorded_root(self.git_dir) == self.root

    def is_filled(self) -> bool:
        """git writes a new worktree's index after all of its files. With `--no-checkout` it writes neither."""
        try:
            return (self.git_dir / "index").exists() and os.listdir(self.root) != [".git"]
        except OSError:
            return False


class Note(NamedTuple):
    """It stays when a person retires its agent, which keeps the worktree from being given another."""

    workspace_id: str
    home: str

    @property
    def is_of_this_home(self) -> bool:
        return self.home == os.path.realpath(home.folder())


def at(root: Path) -> Worktree | None:
    """The worktree whose top this folder is. Its git folder may be gone."""
    entry = root / ".git"
    if entry.is_dir():
        return Worktree(Path(os.path.realpath(root)), Path(os.path.realpath(entry)))
    link = _line_in(entry)
    if link is None or not link.startswith(_LINK_PREFIX):
        return None
    return Worktree(Path(os.path.realpath(root)), Path(os.path.realpath(root / link.removeprefix(_LINK_PREFIX))))


def is_linked_at(folder: Path) -> bool:
    worktree = at(folder)
    return worktree is not None and worktree.is_linked


def around(directory: Path) -> Iterator[Worktree]:
    """The worktrees that a folder lies in, the innermost first."""
    return filter(None, map(at, (directory, *directory.parents)))


def common_dir_of(git_dir: Path) -> Path:
    return git_dir.parent.parent if git_dir.parent.name == "worktrees" else git_dir


def git_dirs_of(common_dir: Path) -> list[Path]:
    """The git folder of each worktree that a clone has a record of, the main checkout's first."""
    try:
        return [common_dir, *sorted(filter(Path.is_dir, (common_dir / "worktrees").iterdir()))]
    except OSError:
        return [common_dir]


def of(git_dir: Path) -> Worktree | None:
    """The worktree that a git folder belongs to, if it is where git has it."""
    root = git_dir.parent if git_dir.name == ".git" else recorded_root(git_dir)
    worktree = at(root) if root else None
    return worktree if worktree and worktree.git_dir == git_dir else None


def recorded_root(git_dir: Path) -> Path | None:
    """Where git has a linked worktree. `git worktree move` changes that, and a plain `mv` does not."""
    link = _line_in(git_dir / "gitdir")
    return Path(os.path.realpath((git_dir / link).parent)) if link else None


def mount_point(folder: Path) -> str:
    return next(str(outer) for outer in (folder, *folder.parents) if os.path.ismount(outer))


def note_file(git_dir: Path) -> Path:
    return git_dir / _NOTE


def note_in(git_dir: Path) -> Note | None:
    try:
        fields = json.loads(_line_in(note_file(git_dir)) or "")
        return Note(str(fields["workspace_id"]), str(fields["home"]))
    except (ValueError, LookupError, TypeError):
        return None


def write_note(git_dir: Path, agent_id: str) -> None:
    note = Note(agent_id, os.path.realpath(home.folder()))
    if note_in(git_dir) != note:
        home.replace(note_file(git_dir), json.dumps(note._asdict()).encode() + b"\n", 0o666)


def locked(common_dir: Path) -> AbstractContextManager[None]:
    """Held while a clone's worktrees are given agents, or lose them."""
    import zlib

    return home.locked(f"worktrees-{zlib.crc32(os.fsencode(common_dir)):08x}")


@contextmanager
def being_made(root: Path) -> Iterator[None]:
    """Keep a worktree that `add-worktree` makes from being taken for a hand-made one. Hold the lock "enrol"."""
    with home.locked("making"), home.open_private(_making_file()) as stream:
        stream.truncate(0)
        stream.write(os.fsencode(os.path.realpath(root)))
        stream.flush()
        yield


def is_being_made(root: Path) -> bool:
    with suppress(FileNotFoundError), _making_file().open("rb") as stream:
        return stream.read() == os.fsencode(root) and not home.try_lock(stream, shared=True)
    return False


def _making_file() -> Path:
    return home.path("locks", "making")


def _line_in(file: Path) -> str | None:
    try:
        return os.fsdecode(file.read_bytes()).rstrip("\r\n") if file.is_file() else None
    except OSError:
        return None
