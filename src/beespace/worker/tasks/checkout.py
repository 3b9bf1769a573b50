"""A clone for a task or a check, with files as the user's own checkout would have them."""

import os
import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from beespace import git
from beespace.client import preparing
from beespace.git import checkouts, configuration, conversions, large_files, submodules, variables
from beespace.git.bases import Base
from beespace.git.configuration import Settings
from beespace.git.conversions import Conversions
from beespace.git.errors import Unreachable
from beespace.git.runner import BACKGROUND, COPYING, IMPORT_SECONDS, WRITING, complaint_of
from beespace.sandbox.interface import Backend
from beespace.vendors import ledger
from beespace.worker.snapshots.store import Store

# A pod sees its files under another user's id, and git would take every one for changed.
_LOOSE_STAT = {"core.checkstat": "minimal"}
# About ten thousand files.
_LARGE_INDEX_BYTES = 1_000_000
_NANOSECONDS = 1_000_000_000


def download(store: Store, git_settings: Conversions, base: Base, commit: str, seconds: float = IMPORT_SECONDS) -> None:
    """Get the files of one of the user's commits that are still only on a server. Call this with the store in use."""
    source = Path(git_settings.checkout)
    store.download(source, commit, seconds)
    if not git_settings.lfs_filter:
        return
    pointed_to = large_files.pointed_to(store.run, f"{commit}^{{tree}}")
    lacking = large_files.share(pointed_to, [Path(git_settings.lfs_storage)], store.lfs)
    if not (lacking and base.upstream) or _skips_large_files(git_settings):
        return
    # Files that the user's own checkout lacks too are not fetched.
    if lacking - large_files.pointed_to(partial(BACKGROUND.run, source), "HEAD^{tree}"):
        fetching = WRITING.run(source, "lfs", "fetch", base.upstream.remote, commit, seconds=seconds)
        if fetching.returncode:
            raise Unreachable(f"The Git LFS files of {commit[:10]} can't be fetched: {complaint_of(fetching)}")
        large_files.share(lacking, [Path(git_settings.lfs_storage)], store.lfs)


def serve(store: Store, git_settings: Conversions, commit: str, branch: str) -> None:
    """Let clones fetch a commit, with its large files. Call this with the store in use."""
    history = store.history()
    history.bring(store.path, commit, f"refs/heads/{branch}")
    storages = [store.lfs, Path(git_settings.lfs_storage)]
    if git_settings.lfs_filter and any((storage / "objects").exists() for storage in storages):
        large_files.share(large_files.pointed_to(store.run, f"{commit}^{{tree}}"), storages, history.lfs)


def clone(history: Store, branch: str, folder: Path) -> Path:
    """Make `folder`/work, a clone of one branch that shares the history's objects and has no files yet."""
    options = ["--shared", "--no-checkout", "--single-branch", f"--branch={branch}", "--origin=origin", "--template="]
    COPYING.output(folder, "clone", "--no-reject-shallow", *options, "--", str(history.path.resolve()), "work")
    if history.is_partial:
        WRITING.output(folder / "work", "config", "remote.none.promisor", "true")
    return folder / "work"


def write_files(
    work: Path, store: Store, git_settings: Conversions, backend: Backend, *, has_files: bool = False
) -> None:
    """Check out the clone's HEAD. A pod is given the filters as it starts; any other clone has them in its settings.

    If the clone `has_files`, its index describes them, and only those that differ are written.
    """
    git_settings.install(work)
    filters = git_settings.filters_from_checkout()
    conversions.add_settings(work / ".git", _LOOSE_STAT if backend.confines else filters)
    if git_settings.lfs_filter:
        wanted = large_files.pointed_to(store.run, BACKGROUND.output(work, "rev-parse", "HEAD^{tree}"))
        large_files.share(wanted, [Path(git_settings.lfs_storage)], store.lfs)
    settings = filters | large_files.offline(store.lfs)
    if has_files:
        checkouts.update_files(work, "HEAD", settings)
    else:
        checkouts.write_files(work, "HEAD", settings, is_partial=store.is_partial)


def settle_index(work: Path) -> None:
    """git reads a file again at each look while the index is of the same second. In a large clone that is thousands."""
    written = (work / ".git/index").stat()
    if written.st_size > _LARGE_INDEX_BYTES:
        wait_for_next_second(written.st_mtime_ns)
        WRITING.run(work, "update-index", "-q", "--refresh", "--force-write-index")


def wait_for_next_second(nanoseconds: int) -> None:
    """Python and git know a file by its size and its mtime in whole seconds, so a changed one needs a later second."""
    next_second = nanoseconds // _NANOSECONDS + 1.02
    if 0 < (seconds := next_second - time.time()) <= 1.02:
        time.sleep(seconds)


def fill_submodules(work: Path, workspaces: Sequence[Path], settings: Settings | None = None) -> None:
    """Copy each submodule from whichever of the user's workspaces has its commit, and give it the `settings`."""
    submodules.fill(work, workspaces, settings={**_LOOSE_STAT, **(settings or {})})


def copy_untracked(work: Path, sources: Sequence[Path], patterns: Sequence[str]) -> None:
    """Give a clone the `copy` files of the user's checkouts. It ignores those, and what the first checkout ignores."""
    copied = [name for root in sources for name in preparing.copy(root, work, patterns, ledger.without_additions)]
    exclusions = "".join(f"/{_as_literal_pattern(name)}\n" for name in copied)
    (work / ".git/info/exclude").write_bytes(_excludes(sources[0]) + os.fsencode(exclusions))


def _as_literal_pattern(path: str) -> str:
    return re.sub(r"[*?[\\ ]", r"\\\g<0>", path)


def _skips_large_files(git_settings: Conversions) -> bool:
    filter_skips = any("--skip" in command.split() for command in git_settings.lfs_filter.values())
    return filter_skips or configuration.is_on(variables.current(), "GIT_LFS_SKIP_SMUDGE")


def _excludes(source: Path) -> bytes:
    """What the user has told git to ignore, beyond the tracked files. A pod has none of their settings."""
    everywhere = conversions.user_file(source, configuration.read(source), "core.excludesfile", "ignore")
    files = [everywhere, git.common_dir(source) / "info/exclude"]
    return b"".join(file.read_bytes() + b"\n" for file in files if file.is_file())
