"""The variables of a pod's processes. Of the user's, only a few that choose a toolchain get in."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from beespace.git import configuration
from beespace.git import variables as git_variables
from beespace.git.configuration import Settings
from beespace.sandbox import pod_variables
from beespace.sandbox.own_programs import PYTHON_VARIABLES

_PASSED = (
    "PATH",
    "LANG",
    "TZ",
    "JAVA_HOME",
    "GOROOT",
    "VIRTUAL_ENV",
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
    "RBENV_VERSION",
)


def for_commands(home: Path, shell: Mapping[str, str], proxy: str) -> dict[str, str]:
    return {
        "LANG": "C.UTF-8",
        "PATH": os.defpath,
        **{name: shell[name] for name in _PASSED if name in shell},
        "SHELL": "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh",
        "RUSTUP_HOME": str(rustup_home(shell)),
        **PYTHON_VARIABLES,
        **pod_variables.of_every_pod(home, proxy),
    }


def for_reader(programs: Sequence[str], git_settings: Settings) -> dict[str, str]:
    return {
        "PATH": os.pathsep.join([*map(os.path.dirname, programs), "/usr/bin", "/bin"]),
        "HOME": "/tmp",
        "BEESPACE_HOME": "/tmp/state",
        **PYTHON_VARIABLES,
        **configuration.as_variables(git_settings),
    }


def git_programs() -> tuple[str, ...]:
    """Where the person's git is, and their Git LFS if they have it."""
    path = git_variables.current().get("PATH")
    return tuple(program for name in ("git", "git-lfs") if (program := shutil.which(name, path=path)))


def rustup_home(shell: Mapping[str, str]) -> Path:
    return Path(shell.get("RUSTUP_HOME") or Path.home() / ".rustup")
