"""Deleting a folder that an agent, a task or a check has written."""

import shutil
import subprocess
from pathlib import Path


def delete(folder: Path) -> None:
    """It is no error if the folder does not exist."""
    if not folder.exists():
        return
    try:
        shutil.rmtree(folder)
    except PermissionError:  # A cache of packages can be read-only. Neither chmod nor rmtree follows a link.
        subprocess.run(["/bin/chmod", "-R", "u+rwX", folder], capture_output=True)
        shutil.rmtree(folder)
