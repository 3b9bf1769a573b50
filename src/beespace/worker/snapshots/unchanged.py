"""Telling by one `git status` that a workspace is still as its last snapshot has it.

git names the files that differ from HEAD, and their bytes are compared with the snapshot's. In any doubt the answer is
no, and the workspace is read in full.
"""

import hashlib
import json
import re
import stat
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from beespace import git
from beespace.client import worktrees
from beespace.git import configuration
from beespace.git.errors import GitError
from beespace.git.runner import BACKGROUND, fields
from beespace.worker.snapshots import exact_files
from beespace.worker.snapshots.catalogue import Snapshot
from beespace.worker.snapshots.exact_files import Entries
from beespace.worker.snapshots.store import Store

_STATUS = ("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all")
_HEAD_LINE = "# branch.oid "
_UNDER_WAY = ("MERGE_HEAD", "rebase-merge", "rebase-apply")
# In what `ls-files --stage -v -z` prints: the start of any entry but that of a file or a link which git looks at.
_UNUSUAL_ENTRY = re.compile(rb"\0(?!H 1[02]0|\Z)")
_ABSENT = "000000"
_LINK = "120000"
_MOST_WORKSPACES = 256


def is_as(root: Path, store: Store, last: Snapshot, unchanged: Mapping[str, Entries]) -> bool:
    """Whether a full reading of the workspace would give what `last` holds. The `unchanged` files are not read."""
    if len(last.parents) != 1 or last.is_unsettled or last.omitted or last.exact_tree != last.tree:
        return False
    try:
        return _is_plain(root, last.branch) and _has_same_files(root, store, last, unchanged)
    except (GitError, OSError):  # The full reading meets the fault too, and reports it.
        return False


def _is_plain(root: Path, branch: str | None) -> bool:
    """Whether the workspace is on that branch, and has nothing of which `git status` would not tell."""
    worktree = worktrees.at(root)
    if worktree is None:
        return False
    git_dir = worktree.git_dir
    if git.branch_at(git_dir) != branch or any((git_dir / name).exists() for name in _UNDER_WAY):
        return False
    index = (git_dir / "index").stat()
    return _has_plain_index(root, (index.st_ino, index.st_size, index.st_ctime_ns))


@lru_cache(_MOST_WORKSPACES)
def _has_plain_index(root: Path, _version: tuple[int, int, int]) -> bool:
    """Whether the index has no submodule, and no file that git was told to overlook."""
    listed = BACKGROUND.run(root, "ls-files", "--stage", "-v", "-z")
    return listed.returncode == 0 and not _UNUSUAL_ENTRY.search(b"\0" + listed.stdout)


def _has_same_files(root: Path, store: Store, last: Snapshot, unchanged: Mapping[str, Entries]) -> bool:
    settings = {"core.untrackedCache": "false", "core.safecrlf": "false", "lfs.storage": str(store.lfs)}
    lines = fields(BACKGROUND.output(root, *configuration.as_options(settings), *_STATUS))
    if f"{_HEAD_LINE}{last.head}" not in lines:
        return False
    modes = {}
    for line in lines:
        if line.startswith("1 "):
            *_, mode_on_disk, _, _, path = line.split(" ", 8)
            modes[path] = mode_on_disk
        elif line.startswith("? "):
            modes[line[2:]] = _mode_of(root / line[2:])
        elif not line.startswith("# "):
            return False
    on_disk = {
        path: unchanged[path].exact if path in unchanged else _entry_of(root / path, mode, like=last.tree)
        for path, mode in modes.items()
    }
    return _digest(on_disk) == _digest_of_uncommitted(store, last.parents[0], last.tree)


@lru_cache(_MOST_WORKSPACES)
def _digest_of_uncommitted(store: Store, head: str, tree: str) -> bytes:
    """Only a digest is kept, as a snapshot may differ from its HEAD in very many files."""
    return _digest({path: entry for path, (_, entry) in store.differences(head, tree).items()})


def _digest(entries: Mapping[str, str]) -> bytes:
    return hashlib.sha256(json.dumps(entries, sort_keys=True).encode()).digest()


def _mode_of(file: Path) -> str:
    mode = file.lstat().st_mode
    if stat.S_ISLNK(mode):
        return _LINK
    return "100755" if mode & stat.S_IXUSR else "100644"


def _entry_of(file: Path, mode: str, like: str) -> str:
    """As `Store.differences` spells it. `like` is any id of the repository's."""
    if mode == _ABSENT:
        return f"{mode} {'0' * len(like)}"
    if mode == _LINK:
        return f"{mode} {exact_files.id_of_link(file, like)}"
    return f"{mode} {exact_files.id_of_file(file, like)}"
