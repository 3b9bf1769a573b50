"""Making a clone as a state describes it, once it has the objects. If this is interrupted, it can be done again.

The state may be a pod's. git writes every working file, so no path leads out of the clone or into a git folder.
"""

import os
import shutil
from functools import cache
from pathlib import Path

from beespace.git.submodules import GITLINK
from beespace.sandbox.remote import repository
from beespace.sandbox.remote.repository import Git
from beespace.sandbox.remote.state import NOTE_FILES, NOTE_FOLDERS, Index, Repository

_FLAGS = ("assume-unchanged", "skip-worktree")


def place(git: Git, wanted: Repository, present: Repository | None) -> None:
    """`present` is what the repository is known to hold. What is the same in both is left alone."""
    has_new_files = present is None or present.files != wanted.files
    if has_new_files:
        repository.for_files(git).output("-c", "checkout.workers=0", "read-tree", "--reset", "-u", wanted.files)
    if has_new_files or present is None or present.index != wanted.index:
        _place_index(git, wanted.index)
    if present is None or (present.head, present.refs) != (wanted.head, wanted.refs):
        _place_refs(git, wanted)
    if not wanted.is_linked and (present is None or present.stashes != wanted.stashes):
        git.output("update-ref", "-d", "refs/stash")
        for stash in wanted.stashes:
            message = os.fsdecode(stash.message.replace(b"\0", b"")) or "stash"
            git.output("update-ref", "--create-reflog", "-m", message, "refs/stash", stash.commit)
    if present is None or present.notes != wanted.notes:
        _place_notes(git.git_dir, wanted.notes)


def _place_index(git: Git, index: Index) -> None:
    # The second git folder has no filters, which git would otherwise run on files that have just changed.
    staged = repository.for_files(git).having({"GIT_INDEX_FILE": str(git.git_dir / "index")})
    staged.output("read-tree", "--reset", index.tree)
    unmerged = (f"{each.mode} {each.object_id} {each.stage}\t{_as_path(each.path)}" for each in index.unmerged)
    staged.update_index("--index-info", lines=unmerged)

    @cache
    def is_or_is_beyond_link(path: str) -> bool:
        return bool(path) and (is_or_is_beyond_link(os.path.dirname(path)) or os.path.islink(f"{git.root}/{path}"))

    # Reading such an entry's file would follow the link, perhaps out of the clone. `git add -A` would drop it too.
    entries = list(staged.entries())
    beyond_links = {
        entry.path
        for entry in entries
        if is_or_is_beyond_link(entry.path if entry.mode == GITLINK else os.path.dirname(entry.path))
    }
    staged.update_index("--force-remove", "--stdin", lines=beyond_links)

    merged = [entry for entry in entries if not entry.stage and entry.path not in beyond_links]
    assumed = {entry.path for entry in merged if entry.tag.islower()}
    skipped = {entry.path for entry in merged if entry.tag in "Ss"}
    for flag, flagged, paths in zip(_FLAGS, (assumed, skipped), (index.assumed, index.skipped), strict=True):
        to_flag = set(map(os.fsdecode, paths)).intersection(entry.path for entry in merged)
        staged.update_index(f"--no-{flag}", "--stdin", lines=flagged - to_flag)
        staged.update_index(f"--{flag}", "--stdin", lines=to_flag - flagged)


def _place_refs(git: Git, wanted: Repository) -> None:
    if not wanted.is_linked:
        _place_branches(git, wanted)
    if wanted.head.startswith("refs/"):
        git.output("symbolic-ref", "HEAD", wanted.head)
    else:
        git.output("update-ref", "--no-deref", "HEAD", wanted.head)


def _place_branches(git: Git, wanted: Repository) -> None:
    present = git.refs("refs/heads", "refs/remotes")
    # A ref may take the name of a folder of refs that are gone, and git does not allow both in one transaction.
    deletions = [f"delete {name}\n" for name in present.keys() - wanted.refs.keys()]
    updates = [f"update {name} {commit}\n" for name, commit in wanted.refs.items() if present.get(name) != commit]
    for commands in filter(None, (deletions, updates)):
        git.output("update-ref", "--no-deref", "--stdin", stdin="".join(commands))


def _place_notes(git_dir: Path, notes: dict[str, bytes]) -> None:
    for name in NOTE_FILES:
        (git_dir / name).unlink(missing_ok=True)
    for name in NOTE_FOLDERS:
        shutil.rmtree(git_dir / name, ignore_errors=True)
    for name, content in notes.items():
        (git_dir / name).parent.mkdir(exist_ok=True)
        (git_dir / name).write_bytes(content)


def _as_path(path: bytes) -> str:
    """A NUL would end the line, and what follows it would be read as another."""
    return os.fsdecode(path.replace(b"\0", b""))
