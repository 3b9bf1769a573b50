"""What the worker requires of a pod's state and objects, before it stores the state."""

import os
import shutil
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from beespace.git.errors import GitError
from beespace.git.runner import fields
from beespace.git.submodules import GITLINK
from beespace.protocol.errors import Refused
from beespace.sandbox.limits import DISK_RESERVE_BYTES, MEGABYTE, Exceeded, Limits, Resource
from beespace.sandbox.remote.repository import Git
from beespace.sandbox.remote.state import Repository, State


def require_room(size: int, folder: Path, limits: Limits) -> None:
    if size > limits.disk_bytes:
        raise Exceeded(limits.complaint(Resource.DISK))
    if size > MEGABYTE and size > shutil.disk_usage(folder).free - DISK_RESERVE_BYTES:
        raise Exceeded(f"Its work would leave under {DISK_RESERVE_BYTES // MEGABYTE:,} MB on this disk. Make room.")


def require_sound(store: Git, state: State, stored: State, limits: Limits) -> None:
    """`store` has the objects of both states. Each was checked as it came, together with what it points to."""
    earlier = stored.by_path()
    if state.repositories[0].path or len(state.by_path()) < len(state.repositories):
        raise GitError("The pod's repositories are out of order.")
    for position, described in enumerate(state.repositories):
        before = earlier.get(described.path)
        if described != before:
            _require_objects(store, described)
        if position:
            _require_gitlink(store, described, state.repositories[:position])
        if before is None or before.files != described.files:
            require_room(_size_of_new_files(store, described, before), store.root, limits)
            require_distinct_names(store, described)


def require_distinct_names(store: Git, described: Repository) -> None:
    """A disk that ignores case would give two such files one content, and that would land."""
    if store.run("config", "--bool", "core.ignorecase").stdout.strip() != b"true":
        return
    seen: dict[str, str] = {}
    for path in fields(store.output("ls-tree", "-r", "-z", "--name-only", described.files)):
        other = seen.setdefault(unicodedata.normalize("NFD", path).casefold(), path)
        if other != path:
            raise Refused(
                f"This machine's disk can't tell {other!r} from {path!r}. "
                "Put the Beespace home on a volume that tells capitals from small letters."
            )


def _require_objects(store: Git, described: Repository) -> None:
    kinds = store.kinds(described.objects())
    are_trees = kinds[described.files] == kinds[described.index.tree] == "tree"
    are_commits = all(kinds[commit] == "commit" for commit in described.commits())
    merged = described.notes.get("MERGE_HEAD", b"").decode(errors="replace").split()
    if not (are_trees and are_commits and set(merged) <= set(described.noted)) or "missing" in kinds.values():
        raise GitError("The pod's repository is damaged: it names objects that it does not have.")


def _require_gitlink(store: Git, inner: Repository, outer_ones: Iterable[Repository]) -> None:
    """git then makes the repository's folder itself, and would refuse a path that leads out."""
    holders = [outer for outer in outer_ones if not outer.path or inner.path.startswith(outer.path + b"/")]
    holder = max(holders, key=lambda outer: len(outer.path))
    path = inner.path.removeprefix(holder.path + b"/") if holder.path else inner.path
    asked = os.fsdecode(path.replace(b"\0", b""))
    facts, _, name = store.run("--literal-pathspecs", "ls-tree", "-z", holder.files, "--", asked).stdout.partition(
        b"\t"
    )
    if not facts.startswith(GITLINK.encode()) or name != path + b"\0":
        raise GitError("The pod names a repository that is not among its files.")


def _size_of_new_files(store: Git, described: Repository, before: Repository | None) -> int:
    old = before.files if before else store.output("hash-object", "-t", "tree", os.devnull)
    changes = fields(store.output("diff-tree", "-r", "-z", "--no-renames", "--diff-filter=AMT", old, described.files))
    blobs = "".join(f"{facts.split()[3]}\n" for facts in changes[::2] if facts.split()[1] != GITLINK)
    sizes = store.output("cat-file", "--batch-check=%(objectsize)", stdin=blobs).splitlines()
    if not all(map(str.isdigit, sizes)):
        raise GitError("The pod's repository is damaged: it names files that it does not have.")
    return sum(map(int, sizes))
