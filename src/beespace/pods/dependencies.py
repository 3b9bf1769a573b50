"""Lending a pod the dependencies that are installed in the user's checkout.

An editable install names that checkout by its path. So in the pod that path shows the pod's own code, read-only, and
what is tested is never someone's workspace.
"""

import os
from pathlib import Path

from beespace.client import git
from beespace.pods.walls import Mount

_NAMES = ("node_modules", "vendor", ".bundle", "deps", ".yarn", ".pixi")


def installed(checkout: Path) -> list[str]:
    """The ignored folders that hold packages, from the checkout's root."""
    listed = git.ask(checkout, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") or ""
    # A virtual environment can ignore itself from within, and git then lists its files.
    names = {name.removesuffix("pyvenv.cfg").rstrip("/") for name in listed.split("\0")} - {""}
    found = sorted(name for name in names if _holds_packages(checkout / name))
    return [name for name in found if not any(name.startswith(f"{other}/") for other in found)]


def mounts(work: Path, checkout: Path, *, installs_its_own: bool) -> list[Mount]:
    """Call this only while no pod is running in `work`."""
    if work.is_relative_to(checkout):
        return []
    found = [Mount(work, checkout)]
    for name in installed(checkout):
        # A link that an earlier pod left could lead anywhere.
        if os.path.realpath(place := work / name) == str(place) and not place.is_file() and place.parent.is_dir():
            place.mkdir(exist_ok=True)
            found += [
                Mount(checkout / name, checkout / name),
                *[Mount(checkout / name, place)] * (not installs_its_own),
            ]
    return found


def _holds_packages(folder: Path) -> bool:
    return folder.is_dir() and (folder.name in _NAMES or (folder / "pyvenv.cfg").exists())
