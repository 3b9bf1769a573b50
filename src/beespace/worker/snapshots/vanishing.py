"""A worktree that is being deleted must not be saved, or tried against others, as if its agent had deleted files."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from beespace.client import processes

# Well within the time after which a person hears that a snapshot is overdue.
_LONGEST_WAIT_SECONDS = 30


def wait_for_removal(root: Path) -> None:
    """Wait while `git worktree remove` or `rm` is deleting this folder."""
    removers = [process for process in psutil.process_iter() if _is_removing(process, root)]
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while any(_is_removing(process, root) for process in removers) and time.monotonic() < deadline:
        time.sleep(0.05)


def _is_removing(process: psutil.Process, root: Path) -> bool:
    with suppress(*processes.ERRORS):
        name = process.name()
        if name not in ("git", "rm"):
            return False
        arguments = process.cmdline()[1:]
        targets = [Path(os.path.realpath(Path(process.cwd(), word))) for word in arguments if not word.startswith("-")]
        if name == "rm":
            return any(root.is_relative_to(target) for target in targets)
        # git takes the end of a worktree's path for it too.
        return {"worktree", "remove"} <= set(arguments) and any(target.name == root.name for target in targets)
    return False
