"""All that Beespace does one way on Linux and another on macOS.

A hook loads this module, so each function imports what only it needs.
"""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import ssl

# `OPEN_MAX` of macOS, whose `setrlimit` may refuse more.
_MOST_OPEN_FILES = 10_240
_MACOS_AUTHORITIES = Path("/etc/ssl/cert.pem")


def is_linux() -> bool:
    """Only Linux has inotify, and the namespaces that a pod on this machine is made of."""
    return sys.platform == "linux"


def name() -> str:
    return {"linux": "Linux", "darwin": "macOS"}.get(sys.platform, sys.platform)


def users_data_folder(user_home: str) -> Path:
    return Path(user_home, "Library/Application Support" if sys.platform == "darwin" else ".local/share")


def administrators_settings_folder(*, name_on_linux: str, name_on_macos: str) -> Path:
    if sys.platform == "darwin":
        return Path("/Library/Application Support", name_on_macos)
    return Path("/etc", name_on_linux)


def flush_to_disk(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's cache, where a power cut loses it."""
    if sys.platform == "darwin":
        with suppress(OSError):  # Network volumes don't have it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def can_clone_files() -> bool:
    """Whether the usual file system can make a copy that shares the original's blocks until either is changed."""
    return sys.platform == "darwin"


def is_in_memory(folder: Path) -> bool:
    """Whether the folder is on a tmpfs."""
    if sys.platform != "linux":
        return False
    device = folder.stat().st_dev
    number = f"{os.major(device)}:{os.minor(device)}".encode()
    mounts = Path("/proc/self/mountinfo").read_bytes().splitlines()
    return any(line.split()[2] == number and b" - tmpfs " in line for line in mounts)


def remove_inherited_permissions(folder: str) -> None:
    """Remove a folder's default ACL, which decides who may read the files that are made there."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.removexattr(folder, "system.posix_acl_default")


def allow_many_open_files() -> None:
    """A process starts with room for 256 on macOS, and often for 1,024 on Linux. Each waiting client takes one."""
    import resource

    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_OPEN_FILES if ceiling == resource.RLIM_INFINITY else min(_MOST_OPEN_FILES, ceiling)
    if allowed != resource.RLIM_INFINITY and allowed < wanted:
        with suppress(OSError, ValueError):  # An administrator has set the whole system's limit lower.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, ceiling))


def limit_processes(pid: int, most: int) -> bool:
    """Limit how many processes another's user namespace may hold. Returns whether the system took the limit."""
    import resource

    if sys.platform != "linux":
        return False
    try:
        resource.prlimit(pid, resource.RLIMIT_NPROC, (most, most))
    except OSError:  # The user's own limit is lower already.
        return False
    return True


def memory_kills() -> int:
    """In a container: how many of its processes the kernel has killed for want of memory, in cgroup v2 or v1."""
    for name in ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"):
        with suppress(OSError, KeyError):
            return int(dict(line.split() for line in Path(name).read_text().splitlines())["oom_kill"])
    return 0


def lower_priority_to(niceness: int) -> None:
    """This holds for the thread on Linux and for the whole process on macOS, where calls of `nice` would add up."""
    if os.getpriority(os.PRIO_PROCESS, 0) < niceness:
        os.setpriority(os.PRIO_PROCESS, 0, niceness)


def signal_group(leader: int, signal_number: int) -> None:
    """It is no error if all of the group have ended. Until they are reaped, macOS calls that a lack of permission."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal_number)


def process_namespace() -> str:
    """Two processes mean the same by a process id only if they get the same answer here."""
    return os.readlink("/proc/self/ns/pid") if sys.platform == "linux" else "host"


def has_terminal(pid: int) -> bool:
    """`psutil.Process.terminal` can't tell: it lists the terminals once, and knows none that was opened later."""
    if sys.platform != "linux":
        import subprocess

        terminal_name = subprocess.run(["/bin/ps", "-o", "tty=", "-p", str(pid)], capture_output=True).stdout
        return bool(terminal_name.strip(b"?- \n"))
    try:
        status = Path(f"/proc/{pid}/stat").read_bytes()
    except OSError:  # The process has ended.
        return False
    _state, _parent, _group, _session, terminal, *_ = status.rpartition(b")")[2].split()
    return terminal != b"0"


def ephemeral_ports() -> range:
    """The ports that the system gives to outgoing connections. On some Linux machines they were set to begin lower."""
    if sys.platform == "linux":
        with suppress(OSError, ValueError):
            lowest, highest = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
            return range(lowest, highest + 1)
    return range(49_152, 65_536)


def tls_context(ca_file: str | None) -> "ssl.SSLContext":
    """For a client that trusts `ca_file` or, with none, the system's authorities.

    The Python for macOS from python.org knows no authority until its user runs a script. It gets those of macOS.
    """
    import ssl

    context = ssl.create_default_context(cafile=ca_file)
    if sys.platform == "darwin" and not context.cert_store_stats()["x509"] and _MACOS_AUTHORITIES.is_file():
        context.load_verify_locations(_MACOS_AUTHORITIES)
    return context
