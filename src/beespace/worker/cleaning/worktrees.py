"""Judging an agent's worktree, and removing it."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from beespace.client import enrolment, processes
from beespace.client.credentials import Agent
from beespace.git.runner import BACKGROUND, fields
from beespace.protocol.cleaning import CleanRetire
from beespace.protocol.errors import Refused
from beespace.worker.cleaning import clone_refs, ignored_files, verdicts
from beespace.worker.cleaning.clone_refs import CloneRefs, Move
from beespace.worker.cleaning.context import Context
from beespace.worker.cleaning.verdicts import Stays
from beespace.worker.snapshots import nested, reading, removing, saving

# How git's reflog begins the entry of a commit that was made, and of one that a rebase made again.
_MADE = re.compile(r"(commit|cherry-pick|revert|am)\b")
_REMADE = re.compile(r"[^:]*\((pick|reword|edit|squash|fixup|continue)\):")
# What a git folder has while a command is half way.
_UNDER_WAY = (
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "BISECT_LOG",
)
# By the kind of an entry in `git status --porcelain=v2`, how many words come before its path.
_WORDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


class Status(NamedTuple):
    # None if the branch has no commit yet.
    head: str | None
    branch: str | None
    uncommitted: list[str]
    ignored: list[str]


class Look(NamedTuple):
    status: Status
    moves: list[Move]
    # The branch that `add-worktree` made for it, and the one that it is on.
    branches: set[str]

    def work(self, refs: CloneRefs) -> dict[str, str]:
        """The commits that the base must have, each with a name for people."""
        made = [move.commit for move in self.moves if _MADE.match(move.message) or _REMADE.match(move.message)]
        work = {self.status.head: "its HEAD"} if self.status.head else {}
        for name, commit in refs.branches.items():
            if name in self.branches or commit in made:
                work[commit] = f"the branch {name}"
        if made:
            work.setdefault(made[0], "the last commit that was made there")
        return work


def look(context: Context, agent: Agent, made_branches: Collection[str], occupants: dict[Path, str]) -> Look | None:
    """The checks that need no base. None if an earlier run retired the agent and began to delete the folder."""
    use = context.use_of(agent.id)
    verdicts.require_unused(use["use"])
    if use["is_retired"] and not agent.root.exists():
        return None
    if not (agent.root / ".git").exists():
        raise Stays("missing", f"Its checkout is gone. If that is for good: beespace remove-worktree {agent.alias}")
    _require_left_alone(agent, occupants)
    status = _status(agent.root)
    if status.branch == context.base_work.base.name:
        raise Stays("base", "The base is checked out there.")
    if status.uncommitted:
        raise Stays("uncommitted", f"It has uncommitted changes: {verdicts.listed(status.uncommitted)}.")
    moves = clone_refs.moves_of_head(agent.root) if status.head else []
    # Its HEAD alone can't tell: one that has only pulled the base looks like one whose work was merged.
    if not (use["has_landed"] or any(_MADE.match(move.message) for move in moves)):
        raise Stays("no_work", "Nothing has been committed there yet.")
    return Look(status, moves, {*made_branches, *filter(None, [status.branch])})


def judge(context: Context, agent: Agent, seen: Look) -> None:
    _require_on_base(context, seen, context.refs)
    # These refs lie in the worktree's own git folder, and go with it.
    if own_ref := BACKGROUND.output(agent.root, "for-each-ref", "--count=1", "--format=%(refname)", "refs/worktree"):
        raise Stays("unsaved", f"{own_ref} would be lost.")
    verdicts.require_nothing_unsaved(reading.overlooked(agent.root) | nested.unsaved_work(agent.root))
    if not context.discards_ignored:
        ignored_files.require_replaceable(agent, [*seen.status.ignored, *reading.ignored_in_submodules(agent.root)])


def remove(context: Context, agent: Agent, seen: Look | None) -> None:
    """Anything may have changed since the look, so the checks are made again, the last once the folder is moved."""
    if seen is None:
        removing.delete(agent)
        enrolment.forget(agent.id)
        return

    def require_unchanged(folder: Path) -> None:
        status = _status(folder)
        if status._replace(ignored=[]) != seen.status._replace(ignored=[]):
            raise Stays("changed", "It changed meanwhile.")
        if not context.discards_ignored:
            ignored_files.require_replaceable(agent, status.ignored, moved_to=folder)

    try:
        removing.require_removable(agent)
        saving.save_before_deleting(context.store, agent)
    except Refused as refusal:
        raise Stays("unsaved", refusal.message) from None
    context.base_work.catch_up()
    _require_on_base(context, seen, CloneRefs(context.place.root))
    _require_left_alone(agent, find_occupants())
    require_unchanged(agent.root)
    verdicts.require_unused(context.hub.call(CleanRetire(agent_id=agent.id)))
    try:
        removing.delete(agent, last_check=require_unchanged)
    except Stays as stays:
        raise Stays("changed", f"{stays.reason} Its agent had just retired, so run `beespace init` there.") from None
    enrolment.forget(agent.id)


def find_occupants() -> dict[Path, str]:
    """By folder, a process that has it as its working directory. git is left out, as each snapshot runs one there."""
    running = {}
    names = {}
    for process in psutil.process_iter(["ppid", "cwd"]):
        name = processes.program_name(process)
        if process.is_running():  # One that has ended has no name, so a git would pass for another program.
            running[process.pid] = process
            names[process.pid] = name

    def is_of_git(pid: int) -> bool:
        ancestors = set()
        while pid in running and pid not in ancestors:
            if names[pid] == "git":
                return True
            ancestors.add(pid)
            pid = running[pid].info["ppid"]
        return False

    occupants = {
        Path(process.info["cwd"]): f"{names[pid]} (process {pid})"
        for pid, process in running.items()
        if process.info["cwd"] and not is_of_git(pid)
    }
    with suppress(FileNotFoundError):
        occupants[Path.cwd()] = "This command"
    return occupants


def _require_left_alone(agent: Agent, occupants: dict[Path, str]) -> None:
    git_dir = Path(agent.git_dir)
    if (git_dir / "locked").exists():
        raise Stays("locked", f"It is locked. To allow its removal: git worktree unlock {agent.path}")
    if any((git_dir / name).exists() for name in _UNDER_WAY):
        raise Stays("uncommitted", "A merge, a rebase or the like is under way there.")
    root = agent.root.resolve()
    for folder, occupant in occupants.items():
        if folder.is_relative_to(root):
            raise Stays("process", f"{occupant} runs there.")


def _require_on_base(context: Context, seen: Look, refs: CloneRefs) -> None:
    context.base_work.require(seen.work(refs))
    refs.require_no_stash(seen.branches, {move.commit for move in seen.moves})


def _status(root: Path) -> Status:
    # Submodules are looked into with the other repositories inside the folder.
    options = ["--untracked-files=normal", "--ignored=matching", "--ignore-submodules=dirty", "--no-renames"]
    listed = BACKGROUND.output(root, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", *options)
    headers = {}
    uncommitted = []
    ignored = []
    for entry in fields(listed):
        kind, _, rest = entry.partition(" ")
        if kind == "#":
            name, _, value = rest.partition(" ")
            headers[name] = value
        elif kind == "!":
            ignored.append(os.path.normpath(rest))
        else:
            uncommitted.append(entry.split(" ", _WORDS_BEFORE_PATH[kind])[-1])
    head = None if headers["branch.oid"] == "(initial)" else headers["branch.oid"]
    branch = None if headers["branch.head"] == "(detached)" else headers["branch.head"]
    return Status(head, branch, uncommitted, ignored)
