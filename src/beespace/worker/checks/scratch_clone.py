"""Making the clone that a check runs in. git may not run in a pod's folder, so the clone is made elsewhere."""

import os
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from beespace.client import project_file
from beespace.client.credentials import Agent
from beespace.git import conversions, steady, submodules, tags
from beespace.git.conversions import Conversions
from beespace.git.runner import COPYING, ONLY_WHAT_IS_NAMED, WRITING
from beespace.git.tags import Tag
from beespace.protocol.errors import Refused
from beespace.sandbox.interface import Backend
from beespace.worker.checks import build_cache, listing, mirror
from beespace.worker.checks.build_cache import BuildCache
from beespace.worker.checks.listing import Listing
from beespace.worker.snapshots.store import Store
from beespace.worker.tasks import checkout

# A rollback gives a file another inode and ctime, and git would then write it again, with a new mtime.
_BY_SIZE_AND_MTIME = {"core.checkstat": "minimal", "core.trustctime": "false"}


class Cloner:
    def __init__(self, source: Agent, base: str, workspaces: Sequence[Path], backend: Backend) -> None:
        self._source = source
        self._base = base
        self._workspaces = workspaces
        self._backend = backend
        self._store = Store(source.repo_id)

    @cached_property
    def tags(self) -> list[Tag]:
        """The user's tags that a checked commit could reach. Whatever is checked is in the store, with its history."""
        return tags.with_commit_in(self._store.run, tags.read(self._workspaces[0]))

    def make(self, commit: str, folder: Path, git_settings: Conversions) -> list[str]:
        """Make `folder`/work and `folder`/home. Returns the submodules that stay empty."""
        clone = self._clone_without_files(commit, folder, git_settings)
        (folder / "home").mkdir(0o700)
        checkout.write_files(clone, self._store, git_settings, self._backend)
        return self._complete(clone)

    def update(self, commit: str, wanted: Listing, cache: BuildCache, git_settings: Conversions) -> list[str]:
        """Turn a settled cache's files into a clone of the commit. Only files that differ get a new mtime."""
        clone = cache.live / "work"
        draft = cache.live.with_name("draft")
        (self._clone_without_files(commit, draft, git_settings) / ".git").rename(clone / ".git")
        conversions.add_settings(clone / ".git", _BY_SIZE_AND_MTIME)
        if cache.saved.tree:
            shutil.copy2(cache.saved_index, clone / ".git/index")
            self._clear_the_way(clone, listing.of_tree(self._store.path, cache.saved.tree), wanted)
            checkout.wait_for_next_second(cache.saved.checked_out_at)
        checkout.write_files(clone, self._store, git_settings, self._backend, has_files=bool(cache.saved.tree))
        shutil.copy2(clone / ".git/index", cache.last_index)
        return self._complete(clone)

    def _clone_without_files(self, commit: str, folder: Path, git_settings: Conversions) -> Path:
        history = self._store.history()
        mirror.remove(folder)
        folder.mkdir(0o700, parents=True)
        history.create(like=self._workspaces[0])
        if git_settings.lfs_filter or self._store.is_partial:
            with steady.settings():
                checkout.download(self._store, git_settings, project_file.base_of(self._source), self._base)
        checkout.serve(self._store, git_settings, self._base, "checked")
        clone = checkout.clone(history, "checked", folder)
        if commit != self._base:
            store = str(self._store.path)
            COPYING.output(clone, "fetch", *ONLY_WHAT_IS_NAMED, "--update-shallow", "--", store, commit)
        WRITING.output(clone, "update-ref", "--no-deref", "HEAD", commit)
        return clone

    def _clear_the_way(self, clone: Path, saved: Listing, wanted: Listing) -> None:
        """Remove what git would leave as it is, though the new tree has it otherwise."""
        moved = {path for path, entry in wanted.submodules.items() if saved.submodules.get(path) != entry}
        # The caches in a folder that the tree has deleted would keep it there, and Python would still import it.
        for path in sorted(moved | (saved.folders - wanted.folders)):
            build_cache.remove_inside(clone, path)
        attributes = [tree.digest(tree.named([".gitattributes"])) for tree in (saved, wanted)]
        if attributes[0] != attributes[1]:
            for path in saved.entries.keys() - saved.submodules.keys():
                if os.path.lexists(clone / path):
                    mirror.remove(clone / path)

    def _complete(self, clone: Path) -> list[str]:
        checkout.fill_submodules(clone, self._workspaces)
        tags.copy(self.tags, self._workspaces[0], clone)
        return submodules.unfilled(clone)


def copy_untracked(clone: Path, source: Path, patterns: Sequence[str]) -> None:
    """Give a clone the `copy` files of the user's checkout. `setup` may have run in it, and left links."""
    exclusions = clone / ".git/info/exclude"
    if os.path.realpath(exclusions.parent) != str(exclusions.parent) or not exclusions.parent.is_dir():
        raise Refused("`setup` damaged the .git folder of the check's clone. Have it leave that folder alone.")
    mirror.remove(exclusions)
    checkout.copy_untracked(clone, [source], patterns)
