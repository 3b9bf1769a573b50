"""A scratch user whose every command runs in one bubblewrap sandbox, with no network but loopback."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, bubblewrap, lacking, launcher
from tests.support.machines import SCRIPTS, Machine, Place

INSTALL = "run .ci/install-agent-clis"
DOORWAY = Path(__file__).with_name("doorway.py")
# Where the machine's programs also show.
TOOLS = "/.tools"
_PYTHON_PREFIX = "/.python"
# Where this Python also shows, wherever it is installed.
PYTHON = Path(_PYTHON_PREFIX, Path(sys.executable).resolve().relative_to(Path(sys.base_prefix).resolve()))
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs")
# What agents' shells and the CLIs themselves count on.
_TOOLS = "bash chmod cp cut find grep head id ls mkdir mv pgrep ps rm setsid sleep sort tail tee touch tr wc which"


class Sandbox(Machine):
    """The scratch folder has the same path inside and outside. Process ids and ports are the sandbox's own."""

    def __init__(self, folder, programs=(), readable=()):
        programs = {"bwrap": bubblewrap()} | {name: shutil.which(name) or lacking(name, INSTALL) for name in programs}
        super().__init__(folder)
        for name, path in ({name: shutil.which(name) for name in _TOOLS.split()} | programs).items():
            if path and not (self.bin / name).exists():
                (self.bin / name).symlink_to(Path(path).resolve())
        self.environment |= {"PATH": f"{self.bin}:{SCRIPTS}", "SHELL": str(self.bin / "bash")}
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [programs["bwrap"], *self._options(readable), sys.executable, *self.doorway("serve")],
                env={},
                stdin=theirs,
                stderr=subprocess.PIPE,
                text=True,
            )
        _, received, _, _ = socket.recv_fds(self._lifeline, 16, 1)
        if not received:
            self._lifeline.close()
            lacking("A working bubblewrap", self._process.communicate()[1].strip())
        self.listener = socket.socket(fileno=received[0])
        self.launcher_inside = launcher.Launcher([sys.executable, *self.doorway("enter"), sys.executable])
        if Machine.launcher:
            self.launcher = self.launcher_inside

    def __exit__(self, *_):
        self.listener.close()
        self._lifeline.close()
        self._process.communicate()
        self.launcher_inside.close()

    def at(self, path, **environment):
        return Inside(self, Path(path), environment)

    def doorway(self, action):
        return ["-I", "-S", DOORWAY, action, self.folder]

    def _options(self, readable):
        # Not root, whom the CLIs treat differently.
        options = ["--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"]
        options += ["--as-pid-1", "--new-session", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        # A pod can mount its own /proc only where the kernel knows of one with nothing laid over its parts.
        options += ["--bind", "/proc", "/.kernel/proc", "--tmpfs", "/.kernel"]
        for path in _SYSTEM:
            options += ["--symlink", os.readlink(path), path] if os.path.islink(path) else ["--ro-bind-try", path, path]
        python = [sys.prefix, sys.base_prefix, Path(sys._base_executable).parent]
        programs = [os.readlink(link) for link in self.bin.iterdir()]
        for path in dict.fromkeys(map(Path, [*python, *programs, ROOT / "src", DOORWAY, launcher.PROGRAM, *readable])):
            if not any(path.is_relative_to(system) for system in _SYSTEM):
                options += ["--ro-bind", path, path]
        etc = self.folder / ".etc"
        etc.mkdir()
        for name, line in {
            "passwd": f"tester:x:1000:1000::{self.folder}:/bin/bash",
            "group": "tester:x:1000:",
            "hosts": "127.0.0.1 localhost",
        }.items():
            (etc / name).write_text(line + "\n")
            options += ["--ro-bind", etc / name, f"/etc/{name}"]
        options += ["--ro-bind", self.bin, TOOLS, "--ro-bind", sys.base_prefix, _PYTHON_PREFIX]
        return [*options, "--bind", self.folder, self.folder, "--remount-ro", "/"]


class Inside(Place):
    """A folder to run commands in, within the sandbox. `program` is any on its PATH."""

    def at(self, path=".", **environment):
        return Inside(self.machine, self.path / path, self.environment | environment)

    def start(self, *arguments, program="beespace", **options):
        entering = self.machine.doorway("enter")
        return super().start(*entering, _installed(program), *arguments, program=sys.executable, **options)

    def git(self, *arguments):
        return self.run(*arguments, program="git").stdout.strip()

    def _complete(self, program, arguments, stdin):
        command = [_installed(program), *arguments]
        kind = "script" if self._can_fork(program, arguments) else "program"
        return self.machine.launcher_inside.run(kind, command, self.path, self.environment, stdin)


def _installed(program):
    return SCRIPTS / program if (SCRIPTS / program).exists() else program
