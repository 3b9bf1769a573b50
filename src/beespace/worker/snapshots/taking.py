"""Taking a snapshot: what `git add -A` would commit, kept in the store."""

import os
import time
from collections.abc import Mapping
from pathlib import Path

from beespace import home
from beespace.client.credentials import Agent
from beespace.git import conversions, large_files
from beespace.git.conversions import Conversions
from beespace.git.errors import GitError
from beespace.git.runner import fields
from beespace.worker.snapshots import catalogue, large_untracked, moved, readers, setup_output, user_settings, vanishing
from beespace.worker.snapshots.catalogue import Snapshot
from beespace.worker.snapshots.exact_files import Entries, Hints
from beespace.worker.snapshots.large_untracked import HeldFile
from beespace.worker.snapshots.store import Store

_ORDINARY_EDIT_LINES = 3


def take(
    store: Store, agent: Agent, *, afresh: bool = False, is_routine: bool = False, seems_unchanged: bool = False
) -> Snapshot:
    """The workspace as it is now. If that is as it last was, no new snapshot is made.

    With `afresh`, nothing that the last snapshot held is taken to be in the store still. With `seems_unchanged`, a
    quick look comes first, which spares the full reading if it finds no change. A snapshot that `is_routine` judges
    large untracked files by their sizes and times, as git does tracked ones.
    """
    _require_checkout(agent)
    store.create(like=agent.at_source().root)
    with store.in_use(), home.locked(f"{agent.id}-snapshot"):
        _require_checkout(agent)  # A landed task's clone is moved away under this lock.
        last = next(iter(catalogue.listing(store, agent.id, most=1)), None)
        git_settings = user_settings.load(store) or user_settings.save(store, conversions.read(agent.home_checkout()))
        trusted = None if afresh else last
        large = large_untracked.look(store, agent, trusted)
        unread = large.unchanged() if is_routine and not _has_setup_output(agent) else {}
        unread_entries = {path: file.entries for path, file in unread.items()}
        if seems_unchanged and trusted and _is_still_current(store, agent, git_settings, trusted, unread_entries):
            large_untracked.confirm(agent, trusted, large)
            return trusted
        hints = _hints(store, git_settings, trusted)._replace(unchanged=unread_entries)
        content = readers.of(agent).read(store, trusted, hints)
        head = content.parents[0] if content.parents else None
        tree = _without_setup_output(store, agent, content.tree, content.parents)
        content = content._replace(tree=tree)
        if afresh:
            _keep_large_files(store, agent, git_settings, tree, None)
        if last and last.alias == agent.alias and last._replace(**content._asdict()) == last:
            large_untracked.confirm(agent, last, large)
            return last

        if last and last.head != head:
            git_settings = user_settings.save(store, conversions.read(agent.home_checkout()))
        _keep_large_files(store, agent, git_settings, tree, last)
        added = _added_lines(store, head, tree, counted=unread if last and last.head == head else {})
        if _is_linked(agent) and _may_lack_files(store, agent, last, tree, added):
            vanishing.wait_for_removal(agent.root)
            _require_checkout(agent)
        if last:
            _mark_if_work_vanished(store, last, head, tree, content.exact_tree, added, large.held)
        snapshot = Snapshot(
            agent_id=agent.id,
            taken_at=max(time.time_ns() // 1000, last.taken_at + 1000 if last else 0),
            commit="",
            files=len(added),
            lines=sum(added.values()),
            large_files=_uncommitted_large_files(store, head, tree),
            alias=agent.alias,
            **content._asdict(),
        )
        snapshot = catalogue.save(store, snapshot)
        large_untracked.remember(store, agent, snapshot, added, large)
        return snapshot


def take_staged(store: Store, agent: Agent, snapshot: Snapshot) -> Snapshot | None:
    """Save the staged versions that the snapshot lacks, if any, in one that comes just before it."""
    with store.in_use(), home.locked(f"{agent.id}-snapshot"):
        tree = readers.of(agent).with_staged(store, snapshot.tree)
        tree = _without_setup_output(store, agent, tree, snapshot.parents)
        if tree == snapshot.tree:
            return None
        earlier = catalogue.listing(store, agent.id)
        staged = next((other for other in earlier if (other.tree, other.parents) == (tree, snapshot.parents)), None)
        if staged is None:
            git_settings = user_settings.load(store) or conversions.read(agent.home_checkout())
            _keep_large_files(store, agent, git_settings, tree, snapshot)
            added = _added_lines(store, snapshot.head, tree)
            taken_at = snapshot.taken_at
            while any(other.id == catalogue.id_of(taken_at) for other in (snapshot, *earlier)):
                taken_at -= 1000
            staged = snapshot._replace(
                taken_at=taken_at,
                commit="",
                tree=tree,
                exact_tree=None,
                files=len(added),
                lines=sum(added.values()),
                large_files=_uncommitted_large_files(store, snapshot.head, tree),
            )
            staged = catalogue.save(store, staged)
        if staged.ref not in catalogue.kept(store):
            catalogue.keep(store, staged, max(sum(_added_lines(store, snapshot.tree, tree).values()), 1))
        return staged


def _require_checkout(agent: Agent) -> None:
    root = agent.root
    if _is_linked(agent) and root.exists() and not (root / ".git").exists():
        vanishing.wait_for_removal(root)
    if not (root / ".git").exists():  # Without it, git would answer for an enclosing checkout.
        raise GitError(moved.notice(agent) or f"{root} is {'no git checkout any more' if root.exists() else 'gone'}.")


def _is_linked(agent: Agent) -> bool:
    return not agent.task_id and Path(agent.git_dir) != agent.common_dir


def _may_lack_files(store: Store, agent: Agent, last: Snapshot | None, tree: str, added: dict[str, int]) -> bool:
    """Whether files have gone since the last snapshot. `added` has the new one's uncommitted paths."""
    if last is None:
        return not all(os.path.lexists(agent.root / path) for path in added)
    return bool(store.git("diff-tree", "-r", "--name-only", "--no-renames", "--diff-filter=D", last.tree, tree))


def _is_still_current(
    store: Store, agent: Agent, git_settings: Conversions, last: Snapshot, unread: Mapping[str, Entries]
) -> bool:
    """A filter can hide a change from git altogether, and new settings can make other blobs of the same bytes."""
    if git_settings.own_filters or user_settings.changed_at(store) > last.taken_at:
        return False
    if _has_setup_output(agent):  # The last snapshot may be older than that record.
        return False
    return last.alias == agent.alias and readers.of(agent).is_surely_as(store, last, unread)


def _has_setup_output(agent: Agent) -> bool:
    return bool(agent.task_id and setup_output.entries(agent.task_id))


def _hints(store: Store, git_settings: Conversions, last: Snapshot | None) -> Hints:
    has_conversions = bool(
        git_settings.attributes
        or git_settings.global_attributes
        or git_settings.settings.get("core.autocrlf", "false") != "false"
    )
    hints = Hints(has_own_conversions=has_conversions, filters=list(git_settings.own_filters))
    if last is None or last.exact_tree is None:
        return hints
    differing = store.differences(last.tree, last.exact_tree) if last.exact_tree != last.tree else {}
    return hints._replace(last_head=last.head, last_paths=list(differing))


def _uncommitted_large_files(store: Store, head: str | None, tree: str) -> list[str]:
    if not (store.lfs / "objects").exists():
        return []
    pointed_to = large_files.pointed_to(store.run, tree, *([f"^{head}^{{tree}}"] if head else []))
    return sorted(pointed_to - large_files.lacking(store.lfs, pointed_to))


def _mark_if_work_vanished(
    store: Store,
    last: Snapshot,
    head: str | None,
    tree: str,
    exact_tree: str,
    added: dict[str, int],
    held: Mapping[str, HeldFile],
) -> None:
    try:
        lost = _lost_lines(store, last, head, tree, added, held)
        if last.exact_tree and last.tree == tree and last.exact_tree != exact_tree:
            # A filter may hide work from git, as it does a notebook's output.
            lost += sum(_added_lines(store, exact_tree, last.exact_tree).values())
    except GitError:  # The last snapshot is damaged, which must not keep this one from being saved.
        lost = 1
    if lost:
        catalogue.keep(store, last, lost)


def _without_setup_output(store: Store, agent: Agent, tree: str, parents: list[str]) -> str:
    unwanted = setup_output.entries(agent.task_id) if agent.task_id else {}
    if not (unwanted and parents):
        return tree
    return setup_output.removed_from(store, tree, unwanted, parents[0], store.given_to(str(agent.task_id)))


def _keep_large_files(store: Store, agent: Agent, git_settings: Conversions, tree: str, last: Snapshot | None) -> None:
    """Copy Git LFS files into the store. Those that were staged or committed are only in the workspace so far."""
    if not git_settings.lfs_filter:
        return
    of_user = Path(git_settings.lfs_storage)
    of_task = agent.root / ".git/lfs" if agent.task_id else None
    if any(storage and (storage / "objects").exists() for storage in (of_user, of_task)):
        wanted = large_files.pointed_to(store.run, tree, *([f"^{last.tree}"] if last else []))
        lacking = large_files.share(wanted, [of_user], store.lfs)
        if of_task:
            large_files.take_in(lacking, of_task, store.lfs)


def _added_lines(
    store: Store, commit: str | None, tree: str, counted: Mapping[str, HeldFile] | None = None
) -> dict[str, int]:
    """`counted` has files of the tree whose lines against this commit are known. git would load each of them whole."""
    lines = {path: file.lines for path, file in (counted or {}).items()}
    left_out = [f":(exclude,literal){path}" for path in lines]
    trees = (commit or store.empty_tree(), tree)
    for count in fields(store.git("diff-tree", "-r", "-z", "--numstat", "--no-renames", *trees, "--", *left_out)):
        added, _, path = count.split("\t", 2)
        lines[path] = int(added) if added != "-" else 50  # A binary file has no lines, and is no small thing to lose.
    return lines


def _lost_lines(
    store: Store, last: Snapshot, head: str | None, tree: str, added: dict[str, int], held: Mapping[str, HeldFile]
) -> int:
    """How much of the last snapshot's work is in neither the new one nor its history.

    `added` is the new one's, and `held` has the last one's large files.
    """
    lost = 0
    if last.files:
        remaining = added if head == last.head else _added_lines(store, last.head, tree)
        removed = _added_lines(store, tree, last.tree)
        # Rewriting a few lines is an ordinary edit. If HEAD moved too, a reset may have wiped them.
        ordinary_edit = _ORDINARY_EDIT_LINES if head == last.head else 0
        for path, lines in _added_lines(store, last.head, last.tree, counted=held).items():
            if path not in remaining or removed.get(path, 0) > max(lines // 2, ordinary_edit):
                lost += max(min(lines, removed.get(path, 0)), 1)
    if (
        last.head
        and last.head != head
        and (not head or store.run("merge-base", "--is-ancestor", last.head, head).returncode)
    ):
        lost += 50  # Commits were reset away, rewritten or left.
    return lost
