"""Reading a workspace as `git add -A` would, with the index and the new objects sent elsewhere.

git runs in the workspace's repository, so that its attributes, filters and excludes apply, but it writes nothing there.
"""

import os
import re
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from beespace import git, home
from beespace.client import credentials, worktrees
from beespace.git import configuration, ignoring, submodules
from beespace.git.runner import BACKGROUND, Runner, fields, output_of
from beespace.vendors import placeholders
from beespace.worker.snapshots import exact_files, nested
from beespace.worker.snapshots.exact_files import Hints

UNREADABLE = "git could not add it"
_GITLINK = "160000"
_GITLINK_ENTRY = re.compile(rf"H {_GITLINK} [0-9a-f]+ 0\t([^\0]+)")
_NOT_ADDED = ("ls-files", "-z", "--others", "--modified", "--exclude-standard")
_ATTEMPTS = 4
# A lock that is older belongs to a git that waits for a person, or that died.
_LOCK_SECONDS = 2


class Reading(NamedTuple):
    branch: str | None
    # HEAD first, if there is a commit.
    parents: list[str]
    tree: str
    omitted: dict[str, str]
    is_unsettled: bool
    exact_tree: str


def read(
    root: Path, index: Path, prepare: Callable[[list[str]], None], hints: Hints, most_bytes: int | None = None
) -> Reading:
    """New objects go to `objects` beside `index`. `prepare` is given the parents, to make them readable there.

    A pull or checkout writes the files before it moves HEAD. Read halfway, they would pass for the agent's own edits.
    """
    place = _locate(root)
    for _ in range(_ATTEMPTS):
        git_dir, branch, head = place
        parents = [*filter(None, [head]), *_merge_heads(git_dir)]
        prepare(parents)
        staged_at = _changed_at(git_dir / "index")
        tree, omitted, exact_tree = _write_tree(root, git_dir, index, head, hints, most_bytes)
        deadline = time.monotonic() + _LOCK_SECONDS
        while _is_git_at_work(git_dir) and time.monotonic() < deadline:
            time.sleep(0.02)
        before = place
        place = _locate(root)
        if place == before and staged_at == _changed_at(git_dir / "index"):
            break
    is_unsettled = any((git_dir / name).exists() for name in ("rebase-merge", "rebase-apply"))
    is_unsettled = is_unsettled or (len(parents) > 1 and bool(BACKGROUND.run(root, "ls-files", "--unmerged").stdout))
    return Reading(branch, parents, tree, omitted, is_unsettled, exact_tree)


def ignored(root: Path) -> list[str]:
    """What git ignores there. A folder stands for all that is in it."""
    return ignoring.ignored_paths(partial(BACKGROUND.run, root))


def ignored_in_submodules(root: Path) -> list[str]:
    """What git ignores in the submodules there, and in theirs."""
    return [
        f"{submodule}/{path}"
        for submodule in submodules.filled(root)
        for path in (*ignored(root / submodule), *ignored_in_submodules(root / submodule))
    ]


def overlooked(root: Path) -> dict[str, str]:
    """By path, the edits that neither `git status` nor a snapshot shows, and why."""
    return dict(_omissions(root, BACKGROUND.output(root, "ls-files", "--stage", "-v", "-z")))


def staged(root: Path) -> dict[str, str]:
    """By path, as `MODE ID`, the files that are staged in another version than HEAD's."""
    head = _locate(root)[2] or BACKGROUND.output(root, "hash-object", "-t", "tree", os.devnull)
    options = ["--cached", "-z", "--no-renames", "--ita-invisible-in-index", "--diff-filter=AMT"]
    listed = fields(BACKGROUND.output(root, "diff-index", *options, head, "--"))
    entries = {}
    for facts, path in zip(listed[::2], listed[1::2], strict=True):
        _, mode, _, blob, _ = facts.split()
        if mode != _GITLINK:
            entries[path] = f"{mode} {blob}"
    return entries


def aside(root: Path) -> list[str]:
    """The commits of stashes, and of branches that HEAD does not hold."""
    tips = BACKGROUND.run(root, "for-each-ref", "--format=%(objectname)", "--no-merged=HEAD", "refs/heads").stdout
    return (tips + BACKGROUND.run(root, "rev-list", "--walk-reflogs", "refs/stash", "--").stdout).decode().split()[:100]


def _locate(root: Path) -> tuple[Path, str | None, str | None]:
    done = BACKGROUND.run(root, "rev-parse", "--absolute-git-dir", "--verify", "--quiet", "HEAD^{commit}")
    if not done.stdout:
        output_of(done)
    git_dir, *head = os.fsdecode(done.stdout).splitlines()
    return Path(git_dir), git.branch_at(Path(git_dir)), head[0] if head else None


def _merge_heads(git_dir: Path) -> list[str]:
    file = git_dir / "MERGE_HEAD"
    return file.read_text().split() if file.exists() else []


def _write_tree(
    root: Path, git_dir: Path, index: Path, head: str | None, hints: Hints, most_bytes: int | None
) -> tuple[str, dict[str, str], str]:
    # From the user's index each time: ours would go on holding a file that has since been ignored.
    variables = {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(index.with_name("objects"))}
    settings = {"core.splitIndex": "false", "core.safecrlf": "false", "core.untrackedCache": "false"}
    settings |= {"core.fsync": "loose-object", "core.fsyncMethod": "batch", "lfs.storage": f"{index.parent}/lfs"}
    in_index = partial(BACKGROUND.run, root, *configuration.as_options(settings), variables=variables)
    try:
        if (git_dir / "index").exists():
            _copy_with_time(git_dir / "index", index)
        if hints.unchanged:  # With this setting the entries are marked, so that git does not look at their files.
            marking = partial(in_index, *configuration.as_options({"core.ignoreStat": "true"}))
            _set_entries(marking, {path: entries.stored for path, entries in hints.unchanged.items()})
        too_large = _largest(root, in_index, most_bytes) if most_bytes else []
        wanted = os.fsencode("".join([".\0", *(f":(exclude,literal){path}\0" for path in too_large)]))
        options = ["--pathspec-from-file=-", "--pathspec-file-nul"] if too_large else []
        added = in_index("add", "--all", "--sparse", "--ignore-errors", *options, stdin=wanted if too_large else b"")
        if added.returncode not in (0, 1):
            output_of(added)
        entries = output_of(in_index("ls-files", "--stage", "-v", "-z"))
        omitted = dict(_omissions(root, entries, hints.unchanged))
        if added.returncode:
            left = fields(output_of(in_index(*_NOT_ADDED)))
            omitted = dict.fromkeys((path.rstrip("/") for path in left), UNREADABLE) | omitted
        omitted = dict.fromkeys(too_large, "it is too large for a pod's snapshot") | omitted
        inner = _inner_worktrees(root, git_dir, entries)
        omitted = {path: why for path, why in omitted.items() if not inner.get(path)}
        if passing := placeholders.among(root, entries).union(inner):
            output_of(in_index("update-index", "--force-remove", "--", *passing))
        tree = exact_tree = output_of(in_index("write-tree", "--missing-ok"))
        exact = exact_files.find(root, in_index, entries, head, hints, passing.union(omitted))
        exact |= {path: on_disk for path, (stored, on_disk) in hints.unchanged.items() if on_disk != stored}
        if exact:
            _set_entries(in_index, exact)
            exact_tree = output_of(in_index("write-tree", "--missing-ok"))
        return tree, dict(list(omitted.items())[:100]), exact_tree
    finally:
        index.unlink(missing_ok=True)
        Path(f"{index}.lock").unlink(missing_ok=True)  # Left by a git that was killed.


def _set_entries(in_index: Runner, entries: Mapping[str, str]) -> None:
    lines = os.fsencode("".join(f"{entry}\t{path}\0" for path, entry in entries.items()))
    output_of(in_index("update-index", "-z", "--index-info", stdin=lines))


def _inner_worktrees(root: Path, git_dir: Path, entries: str) -> dict[str, bool]:
    """The clone's worktrees that `git add` took for submodules, each with whether it is saved as a workspace itself."""
    inner = {}
    for path in _GITLINK_ENTRY.findall(entries):
        worktree = worktrees.at(root / path)
        if worktree and worktree.is_linked and worktree.common_dir == worktrees.common_dir_of(git_dir):
            note = worktrees.note_in(worktree.git_dir)
            inner[path] = bool(note and credentials.load(note.workspace_id))
    if inner:  # One that was staged or committed, by mistake or not, is a part of the work.
        for path in fields(BACKGROUND.output(root, "--literal-pathspecs", "ls-files", "-z", "--", *inner)):
            inner.pop(path, None)
    return inner


def _copy_with_time(source: Path, target: Path) -> None:
    """Copy an index with its time, by which git knows which files may have changed in the second of its writing."""
    with source.open("rb") as reading, home.open_private(target) as writing:
        writing.truncate(0)
        shutil.copyfileobj(reading, writing)
        changed_at = os.fstat(reading.fileno()).st_mtime_ns
    os.utime(target, ns=(changed_at, changed_at))


def _omissions(root: Path, entries: str, unchanged: Collection[str] = ()) -> Iterator[tuple[str, str]]:
    """Edits that `git add` passes over. The files named in `unchanged` have none."""
    for entry in fields(entries):
        if entry.startswith("H 1") and not entry.startswith(f"H {_GITLINK}"):
            continue
        facts, _, path = entry.partition("\t")
        if path in unchanged:
            continue
        _, mode, blob, _ = facts.split()
        file = root / path
        if mode == _GITLINK:
            if reason := nested.work_in(file, root):
                yield path, reason
        elif file.is_file() and not file.is_symlink() and BACKGROUND.output(root, "hash-object", "--", path) != blob:
            yield path, "git was told to overlook changes to it"


def _largest(root: Path, in_index: Runner, most_bytes: int) -> list[str]:
    """The fewest changed files without which the others fit in `most_bytes`."""
    sizes = {}
    for path in fields(output_of(in_index(*_NOT_ADDED))):
        with suppress(OSError):
            sizes[path] = (root / path).lstat().st_size
    excess = sum(sizes.values()) - most_bytes
    largest = []
    for path in sorted(sizes, key=lambda path: -sizes[path]):
        if excess <= 0:
            break
        excess -= sizes[path]
        largest.append(path)
    return largest


def _is_git_at_work(git_dir: Path) -> bool:
    return any(time.time() - _changed_at(git_dir / name) < _LOCK_SECONDS for name in ("index.lock", "HEAD.lock"))


def _changed_at(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except FileNotFoundError:
        return 0
