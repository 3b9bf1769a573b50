"""Makes a Python on Linux behave as one on macOS, as far as it can. Each process of a `Mac` loads this as it starts.

It imports nothing of the tests.
"""

import errno
import fcntl
import os
import resource
import sys
from types import SimpleNamespace

import psutil

from beespace import platforms

_kill_group = os.killpg
_read_environment = psutil.Process.environ


def _kill_group_as_macos_does(leader, signal_number):
    try:
        _kill_group(leader, signal_number)
    except ProcessLookupError:
        raise PermissionError(errno.EPERM, "Operation not permitted") from None


def _read_environment_as_on_macos(process):
    """There it happens by chance, for a process that is starting or ending."""
    if process.pid == 1:
        raise SystemError("<built-in function proc_environ> returned a result with an exception set")
    return _read_environment(process)


if sys.platform == "linux":
    # Only Beespace is told, as the standard library would look for modules that Linux lacks.
    platforms.sys = SimpleNamespace(platform="darwin")
    sys.modules["inotify_simple"] = None
    fcntl.F_FULLFSYNC = 51  # Linux refuses it, as a network volume does.
    os.killpg = _kill_group_as_macos_does
    psutil.Process.environ = _read_environment_as_on_macos
    del os.removexattr, resource.prlimit
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
