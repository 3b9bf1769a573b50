"""Limits that the kernel keeps, where this machine lets a user set them. They catch what is too fast for the watch."""

import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from beespace import platforms
from beespace.git import variables
from beespace.sandbox.limits import Limits, Resource

_CGROUPS = Path("/sys/fs/cgroup")
_LIMIT_FILES = {Resource.MEMORY: "memory.max", Resource.PROCESSES: "pids.max"}
_SYSTEMD_SECONDS = 2
# When the whole machine runs out of memory, the kernel is to end a pod's process before any of the user's.
_OOM_SCORE = "500"


class Backstops:
    def __init__(self, pid: int, limits: Limits) -> None:
        """`pid` is the process that will start all of the pod's commands."""
        self._cgroup = _join_scope(pid, limits)
        self.capped_by_cgroup = {
            limited for limited, name in _LIMIT_FILES.items() if self._read(name).strip().isdigit()
        }
        self.has_rlimit = _limit_processes(pid, limits.processes)
        with suppress(OSError):
            Path(f"/proc/{pid}/oom_score_adj").write_text(_OOM_SCORE)

    def reached(self) -> Resource | None:
        """What the cgroup has had to refuse the pod."""
        if re.search(r"(?m)^oom [1-9]", self._read("memory.events")):
            return Resource.MEMORY
        if re.search(r"(?m)^max [1-9]", self._read("pids.events")):
            return Resource.PROCESSES
        return None

    def _read(self, name: str) -> str:
        """A file of the cgroup's, or nothing if systemd lacks that controller or the pod has ended."""
        with suppress(OSError):
            if self._cgroup:
                return (self._cgroup / name).read_text()
        return ""


def _join_scope(pid: int, limits: Limits) -> Path | None:
    """Have the user's systemd move a process to a cgroup of its own. systemd removes that once it is empty."""
    shell = variables.current()
    busctl = shutil.which("busctl", path=shell.get("PATH"))
    if not (busctl and (_CGROUPS / "cgroup.controllers").exists()):
        return None
    unit = f"beespace-pod-{os.urandom(6).hex()}.scope"
    try:
        subprocess.run(
            [busctl, *_scope_request(unit, pid, limits)],
            env=shell,
            capture_output=True,
            check=True,
            timeout=_SYSTEMD_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    deadline = time.monotonic() + _SYSTEMD_SECONDS
    while time.monotonic() < deadline:  # systemd answers as soon as it has queued the job.
        cgroup = re.search(r"(?m)^0::/(.*)$", Path(f"/proc/{pid}/cgroup").read_text())
        if cgroup and cgroup[1].endswith(unit):
            return _CGROUPS / cgroup[1]
        time.sleep(0.01)
    return None


def _scope_request(unit: str, pid: int, limits: Limits) -> list[str]:
    """The arguments for busctl."""
    properties = [
        f"PIDs au 1 {pid}",
        f"MemoryMax t {limits.memory_bytes}",
        "MemorySwapMax t 0",
        f"TasksMax t {limits.processes}",
        # Otherwise systemd removes the cgroup when it runs out of memory, and with it the count that says so.
        "Delegate b true",
        "CollectMode s inactive-or-failed",
    ]
    manager = ["org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"]
    values = [unit, "fail", str(len(properties)), *" ".join(properties).split(), "0"]
    return ["--user", "call", *manager, "StartTransientUnit", "ssa(sv)a(sa(sv))", *values]


def _limit_processes(pid: int, most: int) -> bool:
    """Before Linux 5.14 this limit counts all of the user's processes, not just a pod's. It never holds for root."""
    release = [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]]
    if release < [5, 14] or os.getuid() == 0:
        return False
    return platforms.limit_processes(pid, most)
