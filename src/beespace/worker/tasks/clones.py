"""A task's private clone: making it and removing it."""

from collections.abc import Sequence
from pathlib import Path

from beespace import home
from beespace.client import project_file, workspace, worktree_include
from beespace.git import committing, conversions, large_files, tags
from beespace.git.bases import Base
from beespace.git.runner import COPYING, WRITING
from beespace.worker import folders
from beespace.worker.snapshots import setup_output
from beespace.worker.snapshots.catalogue import Snapshot
from beespace.worker.snapshots.store import Store
from beespace.worker.tasks import checkout, commits, local_records, repair_record
from beespace.worker.tasks.local_records import TaskSpec


def folder(task_id: str, spec: TaskSpec) -> Path:
    """The task's folder. It holds the clone, as `work`, and the task's `home`."""
    return home.path("pods" if spec.backend.confines else "tasks", task_id).resolve()


def source_of(spec: TaskSpec) -> Path:
    """The workspace that the task was started from or, if that is gone, another of the repo's."""
    others = workspace.chosen_roots(spec.source.repo_id)
    candidates = (spec.source.root, Path(spec.source.main_path), *others)
    return next((root for root in candidates if root.is_dir()), spec.source.root)


def make(task_id: str, branch: str, spec: TaskSpec, taken_over: Snapshot | None = None) -> None:
    """Make the task's folder. It begins as a draft: a crash leaves all of it or none, and git never runs in a pod's.

    `taken_over` is another task's snapshot, whose commits and uncommitted changes the clone gets.
    """
    source = source_of(spec)
    base = project_file.base_of(spec.source._replace(path=str(source)))
    draft = home.path("tasks", f"{task_id}.new").resolve()
    local_records.note(task_id, is_set_up=False, session=None)
    folders.delete(draft)
    (draft / "home").mkdir(0o700, parents=True)

    first_tip = taken_over.commit if taken_over else spec.start
    work = _check_out(task_id, branch, spec, source, base, draft, first_tip)
    if taken_over:
        _undo_snapshot_commit(work, taken_over)
    _track_only_the_base(work, branch, spec.source.base)
    commit_settings = _commit_settings(source)
    conversions.add_settings(work / ".git", commit_settings | {"remote.origin.pushurl": "/dev/null"})
    workspaces = list(dict.fromkeys([source, spec.source.home_checkout()]))
    checkout.fill_submodules(work, workspaces, commit_settings)
    included = worktree_include.as_copy_patterns(spec.source._replace(path=str(source)), workspaces)
    checkout.copy_untracked(work, workspaces, [*project_file.read(source, base).copy, *included])
    tags.copy(tags.read(source), source, work)
    checkout.settle_index(work)

    final = folder(task_id, spec)
    final.parent.mkdir(0o700, exist_ok=True)
    draft.rename(final)


def _check_out(
    task_id: str, branch: str, spec: TaskSpec, source: Path, base: Base, draft: Path, first_tip: str
) -> Path:
    """Bring the task's commits into the history, clone that into the draft, and return the clone."""
    store = Store(spec.source.repo_id)
    store.create(like=source)
    store.history().create(like=source)
    base_commit = base.commit or spec.start
    git_settings = conversions.read(source, [base_commit, spec.start])
    with store.in_use():
        store.bring(source, base_commit, f"refs/imported/tasks/{task_id}/base")
        store.bring(source, spec.start, f"refs/imported/tasks/{task_id}/start")
        checkout.download(store, git_settings, base, spec.start)
        checkout.serve(store, git_settings, base_commit, spec.source.base)
        # A task whose clone is gone goes on from the commit that it last published.
        tip = store.refs(published_ref(task_id)).get(published_ref(task_id), first_tip)
        if tip != spec.start:
            store.download(source, tip)
        checkout.serve(store, git_settings, tip, branch)
        work = checkout.clone(store.history(), branch, draft)
        checkout.write_files(work, store, git_settings, spec.backend)
    return work


def _undo_snapshot_commit(work: Path, snapshot: Snapshot) -> None:
    """What was uncommitted is left staged, which needs no filter and keeps a file that git would ignore."""
    head, *merged = snapshot.parents
    WRITING.output(work, "reset", "--quiet", "--soft", head)
    if merged:
        (work / ".git/MERGE_HEAD").write_text("".join(f"{commit}\n" for commit in merged))


def _track_only_the_base(work: Path, branch: str, base_name: str) -> None:
    WRITING.output(work, "branch", "--unset-upstream")
    WRITING.output(work, "update-ref", "-d", f"refs/remotes/origin/{branch}")
    WRITING.output(work, "remote", "set-branches", "origin", base_name)
    COPYING.output(work, "fetch", "origin")


def _commit_settings(source: Path) -> dict[str, str]:
    """A task commits under the person's name, and signs nothing. Its commits are signed when they are published."""
    author, committer = committing.identities(source)
    settings = {"commit.gpgsign": "false", "tag.gpgsign": "false"}
    for section, person in (("user", author), ("author", author), ("committer", committer)):
        settings |= {f"{section}.name": person.name, f"{section}.email": person.email}
    return settings


def clear_placeholders(task_id: str, work: Path, *, expecting: Sequence[str] = ()) -> None:
    """Delete the empty files that an agent CLI's sandbox left in the last turn, and note those of the next turn."""
    progress = local_records.progress(task_id)
    for file in (work / name for name in progress.placeholders):
        if file.is_file() and not file.stat().st_size:
            file.unlink()
    if progress.placeholders or expecting:
        expected = [name for name in expecting if not (work / name).exists()]
        of_all_turns = sorted({*progress.all_placeholders, *expected})
        local_records.note(task_id, placeholders=expected, all_placeholders=of_all_turns)


def published_ref(task_id: str) -> str:
    """The store's ref for what the task's branch was last set to."""
    return f"refs/imported/tasks/{task_id}/published"


def set_aside(task_id: str, spec: TaskSpec) -> None:
    """Move the task's folder out of its place in one step, so that half of a clone never passes for the whole."""
    if folder(task_id, spec).exists():
        folder(task_id, spec).rename(_aside(task_id))


def delete_set_aside(task_id: str) -> None:
    folders.delete(_aside(task_id))


def remove(task_id: str, spec: TaskSpec) -> None:
    folders.delete(folder(task_id, spec))
    store = Store(spec.source.repo_id)
    forget(task_id, store)
    history = store.history()
    if large_files.held_by(history.lfs):  # Having the store alone means waiting for a running check.
        with store.in_use(alone=True):
            large_files.prune(history.run, history.lfs)


def forget(task_id: str, store: Store) -> None:
    """Drop what the task's clone could be made again from. The store's next thinning frees its Git LFS files."""
    prefixes = {store: f"refs/imported/tasks/{task_id}", store.history(): f"refs/heads/task-{task_id}"}
    with store.in_use():
        for repository, prefix in prefixes.items():
            if repository.path.exists():
                repository.delete_refs(list(repository.refs(prefix)))
    commits.forget(task_id)
    repair_record.forget(task_id)
    setup_output.forget(task_id)


def _aside(task_id: str) -> Path:
    return home.path("tasks", f"{task_id}.old").resolve()
