"""Kingfisher's own rules, in a form that finds the same and takes 9 MB less.

The file is written once for each version of Kingfisher, by a process of its own: one that has loaded the whole rules
keeps their memory. That process's one argument names the folder.
"""

import json
import os
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from beespace import home

if TYPE_CHECKING:
    from kingfisher_sdk import Rules

# Rules whose validation is of any other type need it offline too, to judge whether a match is well formed.
_ONLINE_PROGRAM = "Betterleaks"
# No place is both a word's edge and not one, so this alternative matches nothing. But as it starts with no literal, the
# regex library builds no search table of its own for the pattern. Kingfisher has one table for all patterns, and uses a
# rule's regex only to confirm a hit.
NO_SEARCH_TABLE = r"|\b\B."
# Raise this when the file's rules change, so that it is written anew.
_FORM = 2
_WRITING_SECONDS = 120


def load(folder: Path) -> "Rules":
    """The whole rules stand in if the file can't be written or read, as on a full disk."""
    with suppress(OSError, RuntimeError, ValueError, subprocess.TimeoutExpired):
        if not is_written(folder):
            command = [sys.executable, "-P", "-m", "beespace.worker.secrets.rule_file", str(folder)]
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_WRITING_SECONDS)
        if _is_trusted(_file(folder)):
            return _from_file(folder)
    return whole(folder)


def is_written(folder: Path) -> bool:
    return _file(folder).exists()


def whole(folder: Path) -> "Rules":
    from kingfisher_sdk import Rules

    return Rules(confidence="low", cache_dir=folder)


def write(folder: Path) -> None:
    """Kingfisher keeps the compiled patterns in the same folder."""
    rules = whole(folder)
    # Kingfisher bypasses a folder that others could write to. No rules may be taken from one either.
    if rules.cache_status != "bypassed":
        definitions = [_for_scanning(rules, rule["id"]) for rule in rules.metadata()]
        home.replace(_file(folder), json.dumps({"rules": definitions}).encode())
        _from_file(folder)  # Compiling takes much memory, which the process that scans must not be left with.


def _from_file(folder: Path) -> "Rules":
    from kingfisher_sdk import Rules

    return Rules([_file(folder)], builtins=False, confidence="low", cache_dir=folder)


def _for_scanning(rules: "Rules", rule_id: str) -> dict[str, object]:
    definition = {name: part for name, part in rules.detail(rule_id).items() if part is not None}
    definition.pop("detection_regex", None)  # It is derived from the pattern, and is no field of a rule.
    if definition.get("validation", {}).get("type") == _ONLINE_PROGRAM:
        del definition["validation"]  # It would try a key at its provider, which is never done.
    definition["pattern"] += NO_SEARCH_TABLE
    return definition


def _file(folder: Path) -> Path:
    from kingfisher_sdk import __version__

    return folder / f"rules-{__version__}-{_FORM}.yml"  # JSON is YAML too.


def _is_trusted(file: Path) -> bool:
    """Whoever could replace the file could have any secret pass."""
    facts = file.stat()
    return facts.st_uid == os.getuid() and not facts.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
