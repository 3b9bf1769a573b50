"""A task's private clone: making it, bringing its work to the user's repository, and removing it."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from beespace import home
from beespace.agents import ledger
from beespace.client import git, preparing, project_file
from beespace.client.credentials import Agent
from beespace.client.git import GitError
from beespace.snapshots import taking
from beespace.snapshots.catalogue import Snapshot
from beespace.snapshots.store import IMPORT_SECONDS, Store, fields, output_of, run
from beespace.tasks.tickets import Ticket

_LOCALLY = ("-c", "protocol.file.allow=always", "-c", "protocol.version=2")


class Published(NamedTuple):
    snapshot: Snapshot
    commit: str
    # Set if the branch was left as it is.
    warning: str | None


def folder(task_id: str, ticket: Ticket) -> Path:
    """It holds `work`, the clone, and `home`."""
    return home.path("pods" if ticket.in_pod else "tasks", task_id).resolve()


def source_of(ticket: Ticket) -> Path:
    return ticket.source.root if ticket.source.root.is_dir() else Path(ticket.source.main_path)


def make(task_id: str, branch: str, ticket: Ticket) -> None:
    """In a draft folder, so that a crash leaves either all of it or none, and git never runs in a pod's."""
    if (final := folder(task_id, ticket)).exists():
        return
    source, base, store = source_of(ticket), ticket.source.base, Store(ticket.source.repo_id)
    history, draft = store.history(), home.path("tasks", f"{task_id}.new").resolve()
    store.create(like=source)
    history.create(like=source)
    with store.in_use():
        for name, commit in {base: git.tip(source, base) or ticket.start, branch: ticket.start}.items():
            store.bring(source, commit, f"refs/imported/tasks/{task_id}/{'start' if name == branch else 'base'}")
            history.bring(store.path, commit, f"refs/heads/{name}")
    shutil.rmtree(draft, ignore_errors=True)
    (draft / "home").mkdir(0o700, parents=True)
    work, common = draft / "work", git.checkout(source).common_dir
    options = ["--shared", "--single-branch", f"--branch={branch}", "--origin=origin", "--template="]
    _git(draft, "-c", f"lfs.storage={common}/lfs", "clone", *options, "--", str(history.path.resolve()), "work")
    _git(work, "branch", "--unset-upstream")
    _git(work, "update-ref", "-d", f"refs/remotes/origin/{branch}")
    _git(work, "remote", "set-branches", "origin", base)
    _git(work, "fetch", "origin")
    for name, value in (_author(source) | {"commit.gpgSign": "false", "remote.origin.pushurl": "/dev/null"}).items():
        _git(work, "config", name, value)
    _fill_submodules(source, work)
    wanted = project_file.load(ticket.source._replace(path=str(source)))
    roots = dict.fromkeys([source, Path(ticket.source.main_path)])
    copied = [name for root in roots for name in preparing.copy(root, work, wanted.copy, ledger.without_additions)]
    (work / ".git/info").mkdir(exist_ok=True)
    own = "".join(
        "/" + "".join(f"\\{letter}" if letter in "*?[\\ " else letter for letter in name) + "\n" for name in copied
    )
    (work / ".git/info/exclude").write_bytes(_excludes(source, common) + os.fsencode(own))
    final.parent.mkdir(0o700, exist_ok=True)
    draft.rename(final)


def publish(agent: Agent, title: str) -> Published:
    """Set the task's branch in the user's repository: its commits, and on them one with whatever is uncommitted."""
    store, repository = Store(agent.repo_id), agent.at_source().root
    snapshot = taking.take(store, agent)
    record, ref = f"refs/imported/tasks/{agent.task_id}/published", f"refs/heads/{agent.alias}"
    with store.in_use(), home.locked(f"{agent.id}-publish"):
        commit, last = _commit(store, snapshot, repository, title), store.refs(record).get(record)
        shape = "--format=%(objectname)%00%(worktreepath)"
        current, _, checkout = output_of(run(repository, "for-each-ref", shape, ref)).partition("\0")
        if commit in (last, current):
            return Published(snapshot, commit, None)
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]
        _git(repository, "fetch", *options, "--", str(store.path), commit)
        if current and (checkout or current != last):  # It has become the user's.
            _git(repository, "update-ref", spare := f"refs/beespace/{agent.alias}", commit)
            why = "is checked out" if checkout else "was changed by hand"
            return Published(snapshot, commit, f"{agent.alias} {why}, so the task's newer work is at {spare}.")
        _git(repository, "update-ref", "-m", "beespace task", ref, commit, current)
        store.git("update-ref", record, commit)
    return Published(snapshot, commit, None)


def remove(task_id: str, ticket: Ticket) -> None:
    if (place := folder(task_id, ticket)).exists():
        # A cache of packages can be read-only. Neither of these follows a link.
        subprocess.run(["/bin/chmod", "-R", "u+rwX", place], capture_output=True)
        shutil.rmtree(place)
    store = Store(ticket.source.repo_id)
    for own, prefix in ((store, f"refs/imported/tasks/{task_id}"), (store.history(), f"refs/heads/task-{task_id}")):
        if own.path.exists():
            own.delete_refs(list(own.refs(prefix)))


def _commit(store: Store, snapshot: Snapshot, repository: Path, title: str) -> str:
    """The same snapshot always gives the same commit."""
    if snapshot.head and not snapshot.files:
        return snapshot.head
    author = _author(repository)
    facts = {"NAME": author["user.name"], "EMAIL": author["user.email"], "DATE": f"{snapshot.taken_at // 10**6} +0000"}
    variables = {f"GIT_{who}_{what}": value for who in ("AUTHOR", "COMMITTER") for what, value in facts.items()}
    message = f"{title}\n\nWhat {snapshot.alias} left uncommitted.\n"
    parents = [f"-p{parent}" for parent in snapshot.parents]
    return store.git("commit-tree", "--no-gpg-sign", snapshot.tree, *parents, stdin=message, variables=variables)


def _author(repository: Path) -> dict[str, str]:
    return {name: git.ask(repository, "config", name) or "beespace" for name in ("user.name", "user.email")}


def _excludes(source: Path, common: Path) -> bytes:
    """What the user has told git to ignore, beyond the tracked files. A pod has none of their settings."""
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    files = [Path(git.ask(source, "config", "--path", "core.excludesFile") or usual), common / "info/exclude"]
    return b"".join(file.read_bytes() + b"\n" for file in files if file.is_file())


def _fill_submodules(source: Path, work: Path) -> None:
    """From the user's own, as a pod can't fetch them."""
    for entry in fields(output_of(run(work, "ls-files", "--stage", "-z"))) if (work / ".gitmodules").exists() else []:
        facts, _, path = entry.partition("\t")
        if facts.startswith("160000") and (source / path / ".git").exists():
            try:
                _git(work, "clone", "--no-checkout", "--no-hardlinks", "--template=", "--", str(source / path), path)
                _git(work / path, "checkout", "--detach", facts.split()[1])
                _git(work / path, "update-ref", "refs/remotes/origin/pinned", "HEAD")
            except GitError as error:
                raise GitError(f"The submodule {path} can't be copied. Update it first. {error}") from None
            _fill_submodules(source / path, work / path)


def _git(directory: Path, *arguments: str) -> str:
    return output_of(run(directory, *_LOCALLY, *arguments, seconds=IMPORT_SECONDS, umask=-1))
