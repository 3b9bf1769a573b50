"""What a pod for a project's code is given: its folders, the user's toolchain, and a few variables."""

import os
from collections.abc import Mapping
from pathlib import Path

from beespace import settings
from beespace.pods import dependencies, toolchain, walls
from beespace.pods.pod import PYTHON_VARIABLES
from beespace.pods.walls import Mount

_PASSED = ("PATH", "LANG", "TZ", "JAVA_HOME", "GOROOT", "VIRTUAL_ENV")


def mounts(
    work: Path, home: Path, checkout: Path, environment: Mapping[str, str], installs_its_own: bool
) -> list[Mount]:
    """`checkout` is the user's, whose installed dependencies are lent."""
    rustup = _rustup(environment)
    named = [Path(path).expanduser() for path in settings.load().pod_paths]
    wanted = {*toolchain.on_path(environment.get("PATH", "")), *toolchain.of_beespace(), *named}
    wanted |= {rustup / "toolchains", rustup / "settings.toml"}
    wanted |= toolchain.on_path(
        os.pathsep.join(f"{environment[name]}/bin" for name in ("JAVA_HOME", "GOROOT") if name in environment)
    )
    lent = dependencies.mounts(work, checkout, installs_its_own=installs_its_own)
    for mount in lent[1:]:  # A virtual environment's interpreter lies elsewhere.
        wanted |= toolchain.on_path(f"{mount.source}/bin")
    visible = [path for path in toolchain.fewest(wanted) if not path.is_relative_to(checkout)]
    return [Mount(work, work, True), Mount(home, home, True), *walls.readable(visible), *lent]


def variables(home: Path, environment: Mapping[str, str], proxy: str | None) -> dict[str, str]:
    given = {"LANG": "C.UTF-8", "PATH": os.defpath} | {
        name: environment[name] for name in _PASSED if name in environment
    }
    given |= {"HOME": str(home), "USER": "agent", "LOGNAME": "agent", "TERM": "dumb", **PYTHON_VARIABLES}
    given |= {
        "SHELL": "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh",
        "RUSTUP_HOME": str(_rustup(environment)),
    }
    ways = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1,localhost,::1"} if proxy else {}
    return given | ways | {name.upper(): value for name, value in ways.items()}


def _rustup(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("RUSTUP_HOME") or Path.home() / ".rustup")
