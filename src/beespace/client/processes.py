"""Knowing a process again later, though ids are reused and clocks are set."""

from contextlib import suppress

import psutil

from beespace import platforms

# What asking about another process may raise. On macOS, psutil 7.2.2 raises SystemError for the command line, the
# variables or the long name of one that is starting or ending.
ERRORS = (psutil.Error, SystemError)

_SHELLS_AND_WRAPPERS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "env", "timeout")


def running_this_hook() -> str | None:
    """The agent CLI: the nearest ancestor that is no shell."""
    with suppress(*ERRORS):
        for parent in psutil.Process().parents():
            if parent.name() not in _SHELLS_AND_WRAPPERS:
                return name(parent.pid) if parent.pid > 1 else None
    return None


def name(pid: int) -> str:
    return f"{platforms.process_namespace()} {pid} {_birth(psutil.Process(pid))}"


def program_name(process: psutil.Process) -> str:
    with suppress(*ERRORS):
        return process.name()
    return "A program"


def command_line(process: psutil.Process) -> list[str]:
    """Empty if it can't be read."""
    with suppress(*ERRORS):
        return process.cmdline()
    return []


def pid_of(process: str) -> int:
    return int(process.split()[1])


def is_alive(process: str) -> bool | None:
    """None if it can't be seen from here, as in another container."""
    namespace, pid, birth = process.split()
    if namespace != platforms.process_namespace():
        return None
    try:
        running = psutil.Process(int(pid))
        return abs(_birth(running) - float(birth)) < 2 and running.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return None


def descends_from(process: str, ancestor: str) -> bool:
    """Both must be alive."""
    with suppress(psutil.Error):
        if is_alive(process) and is_alive(ancestor):
            return any(parent.pid == pid_of(ancestor) for parent in psutil.Process(pid_of(process)).parents())
    return False


def _birth(process: psutil.Process) -> float:
    """The kernel's own record. The public `create_time` moves when the clock is set, on Linux and on macOS."""
    started: float = process._proc.create_time(monotonic=True)  # type: ignore[attr-defined]
    return round(started, 2)
