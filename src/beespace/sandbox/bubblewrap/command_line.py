"""The command line for bubblewrap: what every pod is cut off from, and what it sees of the system."""

import glob
import os
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from beespace import home, platforms
from beespace.git import variables as git_variables
from beespace.sandbox.bubblewrap import toolchain
from beespace.sandbox.limits import Limits

_USER_ID = "1000"
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--hostname", "pod", "--uid", _USER_ID, "--gid", _USER_ID),
    *("--cap-drop", "ALL", "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"),
)
# Of /etc, only what programs need in order to run. The rest can hold passwords, as a package index's settings do.
_ETC = (
    *("alternatives", "ld.so.*", "localtime", "os-release", "nsswitch.conf", "protocols", "services", "mime.types"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "ca-certificates", "crypto-policies"),
    *("fonts", "java*", "maven/m2.conf", "maven/logging", "perl", "php", "python3*", "R", "terminfo"),
)
# One landing asks for the obstacle several times, and each trial starts a sandbox.
_TRIAL_HOLDS_SECONDS = 60

# By the path of bubblewrap: until when its last good trial counts.
_works_until: dict[str, float] = {}


class Mount(NamedTuple):
    # None for an empty folder in memory.
    source: Path | None
    target: Path
    is_writable: bool = False


def obstacle() -> str | None:
    """Why there can be no pods here, if there can't."""
    if not platforms.is_linux():
        return f"pods need Linux, and this is {platforms.name()}"
    if not (program := _program()):
        return "pods need bubblewrap, and bwrap is not on PATH (Debian and Fedora call the package bubblewrap)"
    if time.monotonic() < _works_until.get(program, 0):
        return None
    trial = subprocess.run([*build([], {}, Path("/")), "/bin/sh", "-c", ":"], env={}, capture_output=True, text=True)
    if trial.returncode:
        return f"bubblewrap can't make a sandbox here, most often for want of user namespaces ({trial.stderr.strip()})"
    _works_until[program] = time.monotonic() + _TRIAL_HOLDS_SECONDS
    return None


def build(
    mounts: Iterable[Mount], variables: Mapping[str, str], directory: Path, limits: Limits | None = None
) -> list[str]:
    """The arguments before a pod's program. Start them with no variables, from a thread that outlives the pod."""
    in_memory = ["--tmpfs"]
    if limits and can_size_folders():
        in_memory = ["--size", str(limits.backstop().folder_bytes), "--tmpfs"]
    line = [_program() or "bwrap", *_ISOLATION, *_system_options(in_memory)]
    for mount in sorted(mounts, key=lambda mount: len(mount.target.parts)):  # An inner mount goes over an outer one.
        if mount.source is None:
            line += [*in_memory, str(mount.target)]
        else:
            line += ["--bind" if mount.is_writable else "--ro-bind", str(mount.source), str(mount.target)]
    for name, value in variables.items():
        line += ["--setenv", name, value]
    return [*line, "--remount-ro", "/", "--chdir", str(directory), "--"]


def _system_options(in_memory: list[str]) -> Iterator[str]:
    """`in_memory` are the options that put an empty folder at the path after them."""
    for path in ("/dev/shm", "/tmp", "/var/tmp"):
        yield from (*in_memory, path)
    for path in toolchain.SYSTEM:
        if os.path.islink(path):
            yield from ("--symlink", os.readlink(path), path)
        else:
            yield from ("--ro-bind-try", path, path)
    for path in toolchain.PRIVATE_IN_SYSTEM:
        if os.path.isdir(path) and not os.path.islink(path):
            yield from (*in_memory, path)
    for folder in ("/etc", "/usr/local/etc"):
        for path in (path for pattern in _ETC for path in glob.glob(f"{folder}/{pattern}")):
            yield from ("--ro-bind-try", path, path)
    for file in _account_files():
        yield from ("--ro-bind", str(file), f"/etc/{file.name}")
    # A home may lie in a system folder, as /usr/local/ci does.
    for private in sorted({Path.home().resolve(), home.folder().resolve()}):
        if private.is_dir() and any(Path(system) in private.parents for system in toolchain.SYSTEM):
            yield from (*in_memory, str(private))


def can_size_folders() -> bool:
    """Whether bubblewrap can cap a folder in memory, as it can from 0.7."""
    return "--size" in _help(_program() or "bwrap")


@cache
def _help(program: str) -> str:
    return subprocess.run([program, "--help"], env={}, capture_output=True, text=True).stdout


def _program() -> str | None:
    return shutil.which("bwrap", path=git_variables.current().get("PATH"))


def _account_files() -> Iterator[Path]:
    """The pod's own passwd, group and hosts."""
    lines = {
        "passwd": f"agent:x:{_USER_ID}:{_USER_ID}::/tmp:/bin/sh",
        "group": f"agent:x:{_USER_ID}:",
        "hosts": "127.0.0.1 localhost pod\n::1 localhost",
    }
    for name, text in lines.items():
        if not (file := home.path("etc", name)).exists():
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            home.replace(file, f"{text}\n".encode())
        yield file
