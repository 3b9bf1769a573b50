"""Writing a tree's files into a repository that we have just made."""

import os
from pathlib import Path

from beespace.git import configuration
from beespace.git.configuration import Settings
from beespace.git.runner import BACKGROUND, COPYING, IMPORT_SECONDS, WRITING, fields, output_of


def write_files(work: Path, tree: str, settings: Settings, *, is_partial: bool) -> list[str]:
    """Check out a tree. Returns the paths that a partial clone never fetched, which are left out as if sparse."""
    options = configuration.as_options(settings)
    COPYING.output(work, "read-tree", tree)
    unfetched = _unfetched(work, tree) if is_partial else []
    if unfetched:
        paths = os.fsencode("".join(f"{path}\0" for path in unfetched))
        WRITING.output(work, *options, "update-index", "--skip-worktree", "-z", "--stdin", stdin=paths)
    COPYING.output(work, *options, "-c", "checkout.workers=0", "checkout-index", "--all", "--force", "--index")
    return unfetched


def update_files(work: Path, tree: str, settings: Settings) -> None:
    """Turn the files that the index describes into those of a tree. A file that is right already is not touched."""
    COPYING.output(work, *configuration.as_options(settings), "read-tree", "--reset", "-u", tree)


def _unfetched(work: Path, tree: str) -> list[str]:
    """The paths in the index, which holds `tree`, whose blobs the repository lacks."""
    listed = BACKGROUND.run(
        work, "rev-list", "--objects", "--missing=print", "--quiet", f"{tree}^{{tree}}", seconds=IMPORT_SECONDS
    )
    missing = {line.removeprefix("?") for line in output_of(listed).splitlines()}
    entries = (entry.partition("\t") for entry in fields(BACKGROUND.output(work, "ls-files", "--stage", "-z")))
    return [path for facts, _, path in entries if facts.split()[1] in missing]
