"""The Codex processes that people have open in terminals. Their sessions and hooks run in one shared server."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from beespace import platforms
from beespace.client import processes, workspace
from beespace.vendors.vendor import NUDGE

# In a command line whose arguments are joined by NULs: the folder that Codex was told to work in.
_FOLDER_OPTION = re.compile(r"\0(?:-C\0?|--cd[\0=])([^\0]+)")


def open_in(root: Path) -> Iterator[psutil.Process]:
    """The processes in which a person has Codex open in this workspace."""
    for process in psutil.process_iter():
        with suppress(*processes.ERRORS):
            if process.name() == "codex" and _is_interactive_in(process, root):
                yield process


def session_process(root: Path) -> str | None:
    """From a hook: the process that ends with the session. The server would keep a closed terminal's for a minute."""
    hook_runner = processes.running_this_hook()
    with suppress(*processes.ERRORS):
        if hook_runner and "app-server" in psutil.Process(processes.pid_of(hook_runner)).cmdline():
            candidates = list(open_in(root))
            if len(candidates) == 1:
                return processes.name(candidates[0].pid)
    return hook_runner


def wake(root: Path, session: str) -> None:
    process = next(open_in(root), None)
    if process is None:
        return  # The server would run the turn with nobody watching.
    environment = dict(os.environ)
    if codex_home := process.environ().get("CODEX_HOME"):
        environment["CODEX_HOME"] = codex_home
    # The message arrives as the user's own words, so it never holds a peer's.
    subprocess.run(
        [process.exe(), "queue", f"--thread={session}", "--message", NUDGE],
        cwd=root,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        timeout=30,
        check=True,
    )


def _is_interactive_in(process: psutil.Process, root: Path) -> bool:
    arguments = process.cmdline()
    if "app-server" in arguments or "exec" in arguments:
        return False
    option = _FOLDER_OPTION.search("\0".join(arguments))
    folder = Path(process.cwd(), option[1] if option else "").resolve()
    return workspace.find_root(folder) == root and platforms.has_terminal(process.pid)
