"""Taking a snapshot: what `git add -A` would commit, with the index and the new objects sent to the store.

git runs in the user's repository, so that its attributes, filters and excludes apply, but it writes nothing there.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from beespace import home
from beespace.client.credentials import Agent
from beespace.client.git import GitError
from beespace.snapshots import catalogue
from beespace.snapshots.catalogue import Snapshot
from beespace.snapshots.store import Store, fields, output_of, run

_GITLINK = "160000"


def take(store: Store, agent: Agent) -> Snapshot:
    """The workspace as it is now. If that is as it last was, no new snapshot is made."""
    root = agent.root
    if not (root / ".git").exists():  # Or git would answer for a checkout that this one lay in.
        raise GitError(f"{root} is {'no git checkout any more' if root.exists() else 'gone'}.")
    git_dir, branch, head = _locate(root)
    store.create(like=root)
    with store.in_use(), home.locked(f"{agent.id}-snapshot"):
        parents = [*filter(None, [head]), *_merge_heads(git_dir)]
        for place, parent in enumerate(parents):
            store.bring(root, parent, f"refs/imported/workspaces/{agent.id}-{place}")
        tree, omitted = _write_tree(store, agent, git_dir)
        is_unsettled = any((git_dir / name).exists() for name in ("rebase-merge", "rebase-apply"))
        is_unsettled = is_unsettled or (len(parents) > 1 and bool(run(root, "ls-files", "--unmerged").stdout))
        last = next(iter(catalogue.listing(store, agent.id, most=1)), None)
        now = (tree, parents, omitted, is_unsettled, agent.alias, branch)
        if last and (last.tree, last.parents, last.omitted, last.is_unsettled, last.alias, last.branch) == now:
            return last

        _complete(store, root, tree, head)
        added = _added_lines(store, head, tree)
        if last and (lost := _lost_lines(store, last, head, tree)):
            catalogue.keep(store, last, lost)
        taken_at = max(time.time_ns() // 1000, last.taken_at + 1000 if last else 0)
        notes = (agent.alias, branch, len(added), sum(added.values()), omitted, is_unsettled)
        return catalogue.save(store, Snapshot(agent.id, taken_at, "", tree, parents, *notes))


def branch_at(git_dir: Path) -> str | None:
    """The branch that is checked out there, or being rebased."""
    for name in ("rebase-merge/head-name", "rebase-apply/head-name", "HEAD"):
        with suppress(OSError):
            _, found, branch = os.fsdecode((git_dir / name).read_bytes()).strip().partition("refs/heads/")
            return branch if found else None
    return None


def _locate(root: Path) -> tuple[Path, str | None, str | None]:
    done = run(root, "rev-parse", "--absolute-git-dir", "--verify", "--quiet", "HEAD^{commit}")
    if not done.stdout:
        output_of(done)
    git_dir, *head = os.fsdecode(done.stdout).splitlines()
    return Path(git_dir), branch_at(Path(git_dir)), head[0] if head else None


def _merge_heads(git_dir: Path) -> list[str]:
    file = git_dir / "MERGE_HEAD"
    return file.read_text().split() if file.exists() else []


def _write_tree(store: Store, agent: Agent, git_dir: Path) -> tuple[str, dict[str, str]]:
    # From the user's index each time: ours would go on holding a file that has since been ignored.
    index = store.path / f"index-{agent.id}"
    variables = {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(store.path / "objects")}
    settings = (
        "core.splitIndex=false",
        "core.safecrlf=false",
        "core.untrackedCache=false",
        f"lfs.storage={store.path}/lfs",
    )
    durably = ("core.fsync=loose-object", "core.fsyncMethod=batch")
    git = [part for setting in (*settings, *durably) for part in ("-c", setting)]
    try:
        Path(f"{index}.lock").unlink(missing_ok=True)  # Left by a git that was killed.
        if (git_dir / "index").exists():
            _copy_with_time(git_dir / "index", index)
        added = run(agent.root, *git, "add", "--all", "--sparse", "--ignore-errors", variables=variables)
        if added.returncode not in (0, 1):
            output_of(added)
        tree = output_of(run(agent.root, *git, "write-tree", "--missing-ok", variables=variables))
        entries = output_of(run(agent.root, *git, "ls-files", "--stage", "-v", "-z", variables=variables))
        omitted = dict(_omissions(agent.root, entries))
        if added.returncode:
            left = fields(
                output_of(
                    run(
                        agent.root,
                        *git,
                        "ls-files",
                        "-z",
                        "--others",
                        "--modified",
                        "--exclude-standard",
                        variables=variables,
                    )
                )
            )
            omitted = dict.fromkeys((path.rstrip("/") for path in left), "git could not add it") | omitted
        return tree, dict(list(omitted.items())[:100])
    finally:
        index.unlink(missing_ok=True)


def _copy_with_time(source: Path, target: Path) -> None:
    """By its time git knows which files may have changed in the second that it was written."""
    with source.open("rb") as reading, home.open_private(target) as writing:
        writing.truncate(0)
        shutil.copyfileobj(reading, writing)
        changed_at = os.fstat(reading.fileno()).st_mtime_ns
    os.utime(target, ns=(changed_at, changed_at))


def _omissions(root: Path, entries: str) -> Iterator[tuple[str, str]]:
    """Edits that `git add` passes over."""
    for entry in fields(entries):
        if entry.startswith("H 1") and not entry.startswith(f"H {_GITLINK}"):
            continue
        facts, _, path = entry.partition("\t")
        _, mode, blob, _ = facts.split()
        file = root / path
        if mode == _GITLINK:
            if reason := _nested(file):
                yield path, reason
        elif file.is_file() and not file.is_symlink() and output_of(run(root, "hash-object", "--", path)) != blob:
            yield path, "git was told to overlook changes to it"


def _nested(folder: Path) -> str | None:
    if not (folder / ".git").exists():
        return "it has files in a submodule that is not set up" if folder.is_dir() and any(folder.iterdir()) else None
    status = run(folder, "status", "--porcelain", "--untracked-files=normal")
    if status.returncode or status.stdout:
        return "it is a repository of its own, with uncommitted changes"
    if run(folder, "rev-list", "-1", "HEAD", "--branches", "--glob=refs/stash*", "--not", "--remotes").stdout:
        return "it is a repository of its own, with commits that no remote has"
    return None


def _complete(store: Store, root: Path, tree: str, head: str | None) -> None:
    """What is staged but not committed is only in the user's repository so far."""
    objects = store.git(
        "rev-list", "--objects", "--missing=print", "--no-object-names", tree, *([f"^{head}^{{tree}}"] if head else [])
    )
    if missing := "".join(f"{line[1:]}\n" for line in objects.split("\n") if line.startswith("?")):
        pack = run(root, "pack-objects", "--stdout", stdin=missing.encode())
        output_of(pack)
        output_of(store.run("unpack-objects", stdin=pack.stdout))


def _added_lines(store: Store, commit: str | None, tree: str) -> dict[str, int]:
    counts = fields(store.git("diff-tree", "-r", "-z", "--numstat", "--no-renames", commit or store.empty_tree(), tree))
    # A binary file has no lines, and is no small thing to lose.
    return {path: int(added) if added != "-" else 50 for added, _, path in (count.split("\t", 2) for count in counts)}


def _lost_lines(store: Store, last: Snapshot, head: str | None, tree: str) -> int:
    """How much of the last snapshot's work is in neither the new one nor its history."""
    lost = 0
    if last.files:
        remaining, removed = _added_lines(store, last.head, tree), _added_lines(store, tree, last.tree)
        for path, lines in _added_lines(store, last.head, last.tree).items():
            if path not in remaining or removed.get(path, 0) > max(lines // 2, 3):
                lost += min(lines, removed.get(path, 0))
    if (
        last.head
        and last.head != head
        and (not head or store.run("merge-base", "--is-ancestor", last.head, head).returncode)
    ):
        lost += 50  # Commits were reset away, rewritten or left.
    return lost
